"""The Zarr store of results."""
