"""The stored form of a model: a flat dict of arrays and JSON values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gigactf.errors import GigactfError, ModelError


def nest(name: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in stored.items()}


def unnest(name: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(f"{name}."): value for key, value in stored.items() if key.startswith(f"{name}.")}


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report a missing or malformed entry as a `ModelError`."""
    try:
        yield
    except ModelError:
        raise
    except (AttributeError, GigactfError, KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"the stored {what} is damaged ({cause}); train the model again") from error
