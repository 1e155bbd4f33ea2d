"""Label gigapixel images, coarse to fine."""
