"""The stages of a run: index, plan, compute and publish."""
