"""Showing a run in Prefect, and starting a Prefect server."""
