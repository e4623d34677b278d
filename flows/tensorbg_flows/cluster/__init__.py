"""Running the units of a plan on Dask workers."""
