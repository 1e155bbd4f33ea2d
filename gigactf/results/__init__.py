"""What labelling leaves on disk, and the objects that read it."""
