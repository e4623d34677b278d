"""Results that can be looked at: videos with masks, clips of events and previews of settings."""
