"""What a run is asked to do, from options and TOML files."""
