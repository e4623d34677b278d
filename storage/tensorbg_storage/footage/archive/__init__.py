"""Folders of recordings: finding the files, reading their times and joining them into one timeline."""
