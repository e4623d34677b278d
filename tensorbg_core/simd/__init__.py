"""What makes numba vectorise, kept here so that the kernels elsewhere read as mathematics."""
