"""Seeded damage to bytes, JSON, arrays, models and image messages. `rng` is a random.Random."""

import array
import copy
import json
import struct
import zlib
from dataclasses import replace

import cv2
import numpy as np

from plor_ros.io.encodings import CAMERA_ENCODINGS
from plor_ros.io.model_file import encode_model

WHOLE_NUMBERS = [0, 1, 2, 3, 7, 8, 31, 33, 255, 256, 65535, 2**31 - 1, 2**32 - 1]
NUMBERS = [*WHOLE_NUMBERS, -1, -(2**31), 2**63, 0.5, -0.0, 1e-30, 1e30, float("nan"), float("inf")]
TEXTS = [
    "",
    " ",
    "unknown",
    "../x",
    "é",
    "a\nb",
    "x" * 300,
    "%s{0}",
    "16UC1",
    "bgr8; compressedDepth",
]
_VALUES = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [0], [[1, 2]], "\ud800", "a\0b", 10**400]


def damaged_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(content), rng.choice([64, 1024, len(content)])) + 1)
        removed = rng.choice([0, 1, 1, 1, 4, rng.randrange(64), len(content)])
        added = rng.choice([removed % 65, removed % 65, 0, 3])
        content[at : at + removed] = rng.choice(
            [rng.randbytes(added), b"\xff" * added, bytes(added)]
        )
    return bytes(content)


def damaged_json(value, rng):
    """Replace, nudge, drop or repeat one part."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.05:
        if type(value) in (int, float) and rng.random() < 0.6:
            return rng.choice([value + 1, value - 1, value * 2, value // 2, -value, value * 1000])
        if isinstance(value, str) and rng.random() < 0.5:
            return damaged_bytes(value.encode(errors="replace"), rng).decode("latin-1")
        return rng.choice(_VALUES)
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    luck = rng.random()
    if luck < 0.08:
        del value[key]
    elif luck < 0.16 and isinstance(value, list):
        value.insert(key, rng.choice(value))
    else:
        value[key] = damaged_json(value[key], rng)
    return value


def damaged_array(original, rng):
    values, luck = original.copy(), rng.random()
    if luck < 0.2 and values.ndim:
        axis = rng.randrange(values.ndim)
        length = max(values.shape[axis] + rng.choice([-8, -1, 1, 8, -(10**9)]), 0)
        return np.resize(values, (*values.shape[:axis], length, *values.shape[axis + 1 :]))
    if luck < 0.25 or not values.size:
        return rng.choice([values.ravel(), values[None], values.astype(np.float64), values.T])
    # Values at and just past the ends of the valid range are those that a check gets wrong.
    low, high = values.min().item(), values.max().item()
    value = rng.choice([low, high, low - 1, high + 1, high + 8, 2 * high, rng.choice(NUMBERS)])
    places = rng.choice(
        [rng.randrange(values.size), -1, slice(rng.randrange(6), None, 6), slice(None)]
    )
    with np.errstate(all="ignore"):
        values.reshape(-1)[places] = np.array(float(value)).astype(values.dtype)
    return values


def damaged_model(model, rng):
    """Most keep a true checksum, so that the damage reaches the checks behind it."""
    luck, arrays = rng.random(), dict(model.arrays)
    if luck < 0.55:
        name = rng.choice(sorted(arrays))
        arrays[name] = damaged_array(arrays[name], rng)
    content = encode_model(replace(model, arrays=arrays), compression=0)
    if luck < 0.55:
        return content
    if luck < 0.6:
        return damaged_bytes(content, rng)
    body = 16 + struct.unpack_from("<I", content, 12)[0]
    header = json.loads(content[16:body])
    if luck < 0.85:
        header["settings"] = damaged_json(header["settings"], rng)
    else:
        header = damaged_json(header, rng)
    text = json.dumps(header).encode()
    checked = struct.pack("<I", len(text)) + text + content[body:]
    return content[:8] + struct.pack("<I", zlib.crc32(checked)) + checked


def damaged_png(content, rng):
    """Damage a chunk, or the pixels inside one, and keep the checksums true."""
    chunks, at = [], 8
    while at < len(content):
        length = struct.unpack_from(">I", content, at)[0]
        chunks.append([content[at + 4 : at + 8], content[at + 8 : at + 8 + length]])
        at += length + 12
    chunk = rng.choice(chunks)
    if chunk[0] == b"IDAT":
        chunk[1] = zlib.compress(damaged_bytes(zlib.decompressobj().decompress(chunk[1]), rng))
    else:
        chunk[1] = damaged_bytes(chunk[1], rng)
    return content[:8] + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )


def odd_image_fields(rng):
    """Return an Image's fields. Many are consistent, in a shape that no camera has."""
    encoding = rng.choice(sorted(CAMERA_ENCODINGS))
    width, height = (rng.choice([1, 2, 3, 4, 17, 40, 64, rng.randrange(1, 200)]) for _ in "wh")
    step = width * rng.choice([1, 2, 3, 4, 6, 8, 8]) + rng.choice([0, 0, 1, 3])
    rows = int(height * {"nv12": 1.5, "nv21": 1.5, "nv24": 3}.get(encoding, 1))
    data = rng.choice([rng.randbytes(rows * step), bytes([rng.randrange(256)]) * (rows * step)])
    fields = {"width": width, "height": height, "step": step, "encoding": encoding, "data": data}
    fields["is_bigendian"] = rng.choice([0, 1, 255])
    wrong = rng.choice(["width", "height", "step", "encoding", "data", None, None])
    if wrong == "data":
        fields["data"] = damaged_bytes(data, rng)
    elif wrong:
        fields[wrong] = rng.choice(TEXTS if wrong == "encoding" else WHOLE_NUMBERS)
    return fields | {"data": array.array("B", fields["data"])}


def odd_compressed_fields(picture, rng):
    suffix = rng.choice([".jpg", ".png", ".tiff"])
    content = cv2.imencode(suffix, rng.choice([picture, picture[..., 0]]))[1].tobytes()
    damage = damaged_png if suffix == ".png" and rng.random() < 0.7 else damaged_bytes
    names = [*TEXTS, "jpeg", "png", "rgb8; jpeg compressed rgb8", "bayer_rggb8; png compressed "]
    return {"format": rng.choice(names), "data": array.array("B", damage(content, rng))}
