import json

import pytest
from on_disk import refusal, succeeds


def test_it_needs_no_model():
    figures = json.loads(succeeds("bench", "--size", "64x48", "--json").out)
    (timing,) = figures["sizes"]
    assert (figures["preset"], timing["width"], timing["height"]) == ("robot", 64, 48)
    assert 0 < timing["median_ms"] <= timing["worst_ms"]


def test_it_times_the_given_model(paper_model):
    table = succeeds("bench", paper_model, "--size", "160x120").out
    assert "preset: paper, classes: 3" in table and "160x120" in table


@pytest.mark.parametrize(
    ("size", "cause"), [("640", "invalid size"), ("0x9", "empty"), ("9000x9000", "64 megapixels")]
)
def test_a_bad_size_is_refused(size, cause):
    assert cause in refusal("bench", "--size", size)
