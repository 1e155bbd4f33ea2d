"""Rebuilds the model of `gigactf tissue`."""
