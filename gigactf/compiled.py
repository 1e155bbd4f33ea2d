"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile `function` to run without the GIL, cached on disk where a folder is writable.

    numba checks a cache against the kernel's own file alone, so a kernel calls only kernels,
    and reads only constants, of that file.
    """
    options = {"nogil": nogil, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable folder
        return cast(Function, numba.njit(**options)(function))


def brief_kernel(function: Function) -> Function:
    """A kernel of a few microseconds. It keeps the GIL, which would take longer than that to win back."""
    return kernel(function, nogil=False)
