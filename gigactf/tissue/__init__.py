"""Tissue, glass and pen on any slide, by a model that comes with the package."""
