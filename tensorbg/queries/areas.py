from tensorbg.queries.questions.area import bounding_box as box_of  # noqa: F401
from tensorbg.queries.threads import thread_map as side_by_side  # noqa: F401
