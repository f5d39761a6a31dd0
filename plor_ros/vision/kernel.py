"""The decorators that compile every kernel, and the cache that they share.

Pass kernels writable, C-contiguous arrays: any other kind compiles a second copy in mid-stream.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

_PROJECT_IMPORT = re.compile(r"^from (plor_ros\.[\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    compiled: Any = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    folder = cache_folder(function.__module__)
    if folder is not None:
        # numba reads this setting only here, so other users of numba keep their own.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous
        lock = folder / f"{function.__name__}.lock"
        compiled.compile = functools.partial(_compile_in_turn, compiled.compile, lock)
    return cast(Function, compiled)


def _compile_in_turn(build: Callable[[Any], Any], lock: Path, signature: Any) -> Any:
    """Of nodes that start together, one compiles a kernel, and the others then find it cached."""
    with global_compiler_lock, contextlib.ExitStack() as turn:  # in this order, or threads deadlock
        with contextlib.suppress(OSError):
            fcntl.flock(turn.enter_context(lock.open("a")), fcntl.LOCK_EX)
        return build(signature)


def inline(function: Function) -> Function:
    """Compile into the kernels that call it. It cannot be called from Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(fastmath=True, error_model="numpy", **options)(function))


@functools.cache
def cache_folder(module: str) -> Path | None:
    """Return where a module's kernels are kept, or None if nothing can be written there."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home) / "plor"
    compiler = f"{sys.implementation.cache_tag}-{numba.__version__}"
    folder = root / f"{module}-{compiler}-{_source_digest(module)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a module with all that it imports, as numba misses changes to a callee elsewhere."""
    path = Path(str(sys.modules[module].__file__))
    source = path.read_text(encoding="utf-8")
    imported = [name for name in _PROJECT_IMPORT.findall(source) if name in sys.modules]
    text = source + "".join(map(_source_digest, imported))
    # numba keeps installs apart, so they must not wait for each other's locks.
    return hashlib.sha256(bytes(path) + text.encode()).hexdigest()[:12]
