"""The public functions and classes, which `gigactf` itself offers by name."""
