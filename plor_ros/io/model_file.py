"""The model file: a checksummed container of names, settings and plain arrays.

    "PLOR", format version (uint32), CRC-32 of the rest (uint32), header length (uint32)
    the header: UTF-8 JSON
    one zlib stream of all arrays, in the header's order

Numbers are little-endian. This module checks the container; the pipeline that a preset names checks
what the arrays mean.
"""

import json
import math
import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.atomic import write_atomically
from plor_ros.io.classes import Color, check_class_names

Built = TypeVar("Built")

FORMAT_VERSION = 1
MAGIC = b"PLOR"
MAX_MODEL_BYTES = 1 << 30  # packed or unpacked
SEGMENTATION = "segmentation"
CATEGORIZATION = "categorization"

_PREAMBLE = struct.Struct("<4sIII")
_CHECKED_FROM = 12  # the checksum covers every byte after itself
_DTYPES = {"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float64"}


@dataclass(frozen=True, eq=False)
class Model:
    task: str  # SEGMENTATION or CATEGORIZATION
    preset: str
    classes: tuple[str, ...]
    colors: tuple[Color, ...]
    settings: Mapping[str, Any]  # JSON values
    arrays: Mapping[str, np.ndarray]

    def check_task(self, task: str) -> None:
        if self.task != task:
            raise InputError(f"this is a {self.task} model, and a {task} model is needed")


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, encode_model(model))


def load_model(path: Path, build: Callable[[Model], Built]) -> Built:
    """Return `build(model)`. Any fault that either step finds is reported with the path."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("not a model file")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"a model file is at most {MAX_MODEL_BYTES >> 20} MiB")
        return build(decode_model(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def encode_model(model: Model, compression: int = 6) -> bytes:
    """Return the file's bytes. `compression` is zlib's level: 0 is quickest."""
    names = sorted(model.arrays)
    arrays = [model.arrays[name] for name in names]
    if sum(array.nbytes for array in arrays) > MAX_MODEL_BYTES:
        raise InputError(f"the model would be past the limit of {MAX_MODEL_BYTES >> 20} MiB")
    header = {
        "task": model.task,
        "preset": model.preset,
        "classes": model.classes,
        "colors": model.colors,
        "settings": dict(model.settings),
        "arrays": [[name, a.dtype.name, a.shape] for name, a in zip(names, arrays, strict=True)],
    }
    text = json.dumps(header, sort_keys=True, allow_nan=False).encode()
    body = zlib.compress(b"".join(array.tobytes() for array in arrays), compression)
    checked = struct.pack("<I", len(text)) + text + body
    return MAGIC + struct.pack("<II", FORMAT_VERSION, zlib.crc32(checked)) + checked


def decode_model(content: bytes) -> Model:
    if content[: len(MAGIC)] != MAGIC:
        raise InputError("not a model file")
    if len(content) < _PREAMBLE.size:
        raise InputError("the model is truncated")
    _, version, checksum, header_length = _PREAMBLE.unpack_from(content)
    if version > FORMAT_VERSION:
        raise InputError(
            f"the model has format {version}, newer than this release reads ({FORMAT_VERSION}): "
            "upgrade plor_ros"
        )
    if version < 1 or zlib.crc32(memoryview(content)[_CHECKED_FROM:]) != checksum:
        raise InputError("the model is truncated or corrupt (its checksum does not match)")
    body_start = _PREAMBLE.size + header_length
    try:
        return _unpack(json.loads(content[_PREAMBLE.size : body_start]), content[body_start:])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, zlib.error) as error:
        raise InputError(f"the model is corrupt: {error}") from error


def _unpack(header: dict[str, Any], body: bytes) -> Model:
    kinds = {"task": str, "preset": str, "classes": list, "colors": list, "settings": dict}
    for key, kind in kinds.items():
        if not isinstance(header[key], kind):
            raise ValueError(f"its {key} must be a {kind.__name__}")
    if header["task"] not in (SEGMENTATION, CATEGORIZATION):
        raise ValueError(f"no task is called {header['task']!r}")
    classes = tuple(header["classes"])
    check_class_names(classes)
    if len(classes) < 2:
        raise ValueError("it has fewer than two classes")
    colors = tuple((red, green, blue) for red, green, blue in header["colors"])
    if len(colors) != len(classes) or not all(
        type(value) is int and 0 <= value <= 255 for color in colors for value in color
    ):
        raise ValueError("it needs one 8-bit colour for each class")
    arrays = _unpack_arrays(header["arrays"], body)
    return Model(header["task"], header["preset"], classes, colors, header["settings"], arrays)


def _unpack_arrays(table: list[Any], body: bytes) -> dict[str, np.ndarray]:
    sizes = []
    for name, dtype, shape in table:
        whole_numbers = all(type(side) is int and side >= 0 for side in shape)
        if not isinstance(name, str) or dtype not in _DTYPES or not whole_numbers:
            raise ValueError(f"the array {name!r} has a bad name, type or shape")
        sizes.append(math.prod(shape) * np.dtype(dtype).itemsize)
    if sum(sizes) > MAX_MODEL_BYTES:
        raise ValueError(f"its arrays are past the limit of {MAX_MODEL_BYTES >> 20} MiB")
    stream = zlib.decompressobj()
    data = memoryview(stream.decompress(body, sum(sizes) + 1))
    if len(data) != sum(sizes) or not stream.eof or stream.unused_data:
        raise ValueError("its arrays are not of the stated size")
    arrays = {}
    for (name, dtype, shape), size in zip(table, sizes, strict=True):
        arrays[name] = np.frombuffer(data[:size], dtype).reshape(shape).copy()
        data = data[size:]
    return arrays
