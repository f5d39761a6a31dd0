"""The container that every kind of model is kept in."""

import dataclasses
import json
import resource
import struct
import zlib

import numpy as np
import pytest

from plor_ros import InputError, Segmenter
from plor_ros.io.model_file import Model, decode_model, encode_model, save_model

MODEL = Model(
    "segmentation",
    "robot",
    ("Straße", "<b>flower bed</b>"),
    ((1, 2, 3), (255, 0, 9)),
    {"depth": 3, "nested": [{"unit": 0.25}]},
    {"weights": np.arange(-6, 6, dtype=np.int8).reshape(3, 4).T, "none": np.zeros((0, 2), "f4")},
)
CONTENT = encode_model(MODEL)


def with_header(**changes):
    """The file with a changed header, and a checksum that matches it."""
    end = 16 + struct.unpack_from("<I", CONTENT, 12)[0]
    text = json.dumps(json.loads(CONTENT[16:end]) | changes).encode()
    rest = struct.pack("<I", len(text)) + text + CONTENT[end:]
    return CONTENT[:8] + struct.pack("<I", zlib.crc32(rest)) + rest


def test_a_model_comes_back_whole():
    model = decode_model(CONTENT)
    assert dataclasses.astuple(model)[:5] == dataclasses.astuple(MODEL)[:5]
    for name, array in MODEL.arrays.items():
        assert model.arrays[name].dtype == array.dtype
        assert np.array_equal(model.arrays[name], array)
    assert encode_model(model) == CONTENT


def test_every_cut_and_every_changed_byte_is_noticed():
    for place, byte in enumerate(CONTENT):
        for damaged in (
            CONTENT[:place],
            CONTENT[:place] + bytes([byte ^ 1]) + CONTENT[place + 1 :],
        ):
            with pytest.raises(InputError):
                decode_model(damaged)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a model file"),
        (CONTENT[:-9], "truncated or corrupt"),
        (CONTENT[:4] + struct.pack("<I", 2) + CONTENT[8:], "newer.*upgrade"),
        (with_header(preset="later"), "no preset 'later'"),
        (with_header(task="categorization"), "this is a categorization model"),
        (with_header(classes=["a", "a"]), "named 2 times"),
        (with_header(classes=["a", "b\nc"]), "control character"),
        (with_header(colors=[[1, 2, 3]]), "colour for each class"),
        (with_header(arrays=[["weights", "object", [12]]]), "bad name, type or shape"),
        (with_header(arrays=[["weights", "int8", [13]]]), "not of the stated size"),
        (with_header(arrays=[["weights", "int8", [1 << 40]]]), "past the limit"),
        (CONTENT, "'width' must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, message):
    path = tmp_path / "bad model.plor"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"bad model.plor: .*{message}"):
        Segmenter.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.plor"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        with pytest.raises(OSError, match=r"model\.plor"):
            save_model(MODEL, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
