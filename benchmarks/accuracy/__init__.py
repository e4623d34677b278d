"""How right the masks and tracks are."""
