"""Integral histograms: built from pixels, stored as zarr, and queried."""
