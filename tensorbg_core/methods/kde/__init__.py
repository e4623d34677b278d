"""Kernel density estimation on each pixel's last values (after Elgammal et al. 2000)."""
