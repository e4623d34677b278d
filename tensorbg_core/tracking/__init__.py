"""From masks to tracks. `docs/tracking.md` walks through the steps."""
