"""The one way that kernels are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.core import caching
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])


@cache
def _digest(package: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(package.glob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"pipeline.compiled" in source)).digest()


def _compile(function: F, inline: str, **options: bool) -> F:
    # No fastmath: results must not depend on the processor's choice of instructions.
    dispatcher = numba.njit(error_model="numpy", inline=inline, no_cfunc_wrapper=True, **options)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher.enable_caching()
        # Numba checks only a kernel's own file, and would keep stale copies of the kernels it calls.
        store: caching.IndexDataCacheFile = dispatcher._cache._cache_file
        store._source_stamp = _digest(Path(inspect.getfile(function)).parent)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compiles a function on first use, and keeps it on disk until a kernel file in its package changes."""
    return _compile(function, "never")


def inlined(function: F) -> F:
    """A kernel that is copied into its callers, which saves passing its arrays but compiles slower."""
    return _compile(function, "always")


def borrowing(function: F) -> F:
    """A kernel that neither makes nor returns arrays, and so need not count references to any."""
    return _compile(function, "never", _nrt=False)


def fused(function: F) -> F:
    """A step of a `borrowing` kernel, which LLVM copies into it. Called from Python, it runs as Python."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(F, register_jitable(**options)(function))
