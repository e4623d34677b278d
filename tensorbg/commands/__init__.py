"""The commands that ask questions of stores. Each imports what it needs when it is called."""
