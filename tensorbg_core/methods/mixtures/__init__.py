"""Online Gaussian mixtures of colours or of structure tensors (Caseiro et al. 2010)."""
