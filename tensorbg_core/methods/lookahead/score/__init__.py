"""The learned scorer: planes of evidence for each cell, and the network that turns them into scores."""
