from tensorbg.queries.reader import StoreReader as Reading  # noqa: F401
from tensorbg.queries.reader import chunks_of  # noqa: F401
