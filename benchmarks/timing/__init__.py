"""How fast commands and kernels are, against their peers."""
