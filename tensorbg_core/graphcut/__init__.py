"""Total-variation smoothing of masks as an exact minimum cut, of whole frames or of tiles."""
