"""Training copies: short clips of real or drawn scenes, with objects, weather and a camera's faults added.

Any frame of a clip can be drawn on its own, so a clip costs only the frames that the method reads. Pictures are
(rows, columns, 3) of float32 RGB from 0 to 255, with one pixel for each of the method's cells. Times are in seconds.
"""
