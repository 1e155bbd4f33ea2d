"""What goes wrong for reasons that a user can fix. Each message is one line: the file, the cause, the next step."""


class GigactfError(Exception):
    """The base class, also raised for a setting that cannot work."""


class ImageError(GigactfError):
    """An image is missing, damaged or of a kind that we cannot read."""


class LabelError(GigactfError):
    """Labels are unreadable, or do not fit their image."""


class ModelError(GigactfError):
    """A model file is unreadable, or the model does not fit the image."""


class StoreError(GigactfError):
    """A result or an index cannot be read or written."""


class ClusterError(GigactfError):
    """A Dask cluster is unreachable or unfit for the job."""
