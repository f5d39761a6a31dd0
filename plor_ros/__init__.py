"""Label every pixel of a camera frame in a few milliseconds on one CPU core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plor_ros.categorize.categorizer import Categorizer, Category
    from plor_ros.errors import InputError
    from plor_ros.segmenter import Result, Segmenter

__version__ = "0.1.0"
__all__ = ["Categorizer", "Category", "InputError", "Result", "Segmenter"]

# Exports load on first use, so that `plor --help` does not wait for numba.
_HOMES = {
    "Categorizer": "categorize.categorizer",
    "Category": "categorize.categorizer",
    "InputError": "errors",
    "Result": "segmenter",
    "Segmenter": "segmenter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
