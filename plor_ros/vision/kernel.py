"""The decorators that compile every kernel, and the cache that they share.

Pass kernels writable, C-contiguous arrays: any other kind compiles a second copy in mid-stream.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PROJECT_IMPORT = re.compile(r"^from (plor_ros\.[\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    folder = _cache_folder(function.__module__)
    if folder is not None:
        # numba reads this setting only here, so other users of numba keep their own.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile into the kernels that call it. It cannot be called from Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(fastmath=True, error_model="numpy", **options)(function))


@functools.cache
def _cache_folder(module: str) -> Path | None:
    """Return where a module's kernels are kept, or None if nothing can be written there."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home) / "plor"
    folder = root / f"{module}-{numba.__version__}-{_source_digest(module)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a module with all that it imports, as numba misses changes to a callee elsewhere."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = [name for name in _PROJECT_IMPORT.findall(source) if name in sys.modules]
    text = source + "".join(map(_source_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
