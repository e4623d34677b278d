"""Fitting the background to the sample frames of a window."""
