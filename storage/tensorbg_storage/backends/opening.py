"""Choosing the backend for a location."""

from tensorbg_storage.backends.bucket import Bucket
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.backends.paths import Location, S3Path, parse_path


def folder_at(location: Location) -> Folder:
    """Return the folder at a path or an s3:// address. It need not exist yet."""
    path = parse_path(location).resolve()
    return Bucket(path) if isinstance(path, S3Path) else Disk(path)
