"""The commands that read stores. Each imports what it needs when it is called."""
