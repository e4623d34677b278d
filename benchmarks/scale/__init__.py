"""How time, memory and size grow with the footage and the cluster."""
