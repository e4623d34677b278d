"""Undoing camera shake and changes of light, so that a frame can be compared with the background."""
