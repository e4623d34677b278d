"""Bringing an existing store up to date with its footage, without losing any result."""
