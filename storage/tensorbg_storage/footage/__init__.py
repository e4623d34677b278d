"""Reading footage: video files, folders of them, folders of images and arrays, as one numbered timeline.

`Source.frames` finds the file that holds each frame. `video/decoding.py` decodes the frames of a video, and `images.py`
those of a folder of images. `frames.py` converts them to RGB or YUV when a method asks for their pixels.
"""

from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.timeline import open_footage
from tensorbg_storage.footage.arrays import ArrayFootage
from tensorbg_storage.footage.images import read_grey, write_image
from tensorbg_storage.footage.source import Source

__all__ = ["ArrayFootage", "Clock", "Source", "open_footage", "read_grey", "write_image"]
