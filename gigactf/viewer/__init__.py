"""A deep-zoom page of results over their images, served on loopback."""
