"""The default method, which fits the background to frames from before and after."""
