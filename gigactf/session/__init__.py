"""An annotation session: a project's marks, the live preview that learns from them, and full runs."""
