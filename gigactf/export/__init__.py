"""Results out: shapes and rasters for other tools, and measurements."""
