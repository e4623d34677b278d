"""Methods that fit each grey frame with some past ones (Xue et al. 2013)."""
