"""Tile classification on files and large images. The method itself is in `gigactf.parts`."""
