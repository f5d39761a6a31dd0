import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn import metrics as oracle

from plor_ros.errors import InputError
from plor_ros.evaluation.curves import ScorePool
from plor_ros.evaluation.metrics import Confusion, match_classes
from plor_ros.vision.robot.log_odds import log_odds

NAMES = ("a", "b", "c")


def blotches(rng, shape, ids):
    """Return labels with both long runs and specks."""
    coarse = rng.choice(ids, (shape[0] // 9 + 1, shape[1] // 50 + 1))
    labels = np.kron(coarse, np.ones((9, 50), int))[: shape[0], : shape[1]]
    return np.where(rng.random(shape) < 0.01, rng.choice(ids, shape), labels).astype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    confusion, truths, answers = Confusion(NAMES, NAMES), [], []
    for shape in [(1, 1), (37, 131), (64, 256)]:
        truth, labels = (blotches(rng, shape, [0, 1, 2, 255]) for _ in range(2))
        confusion.add(truth, labels)
        truths += truth[truth != 255].tolist()
        answers += labels[truth != 255].tolist()
    ours, macro = confusion.metrics(), {"labels": [0, 1, 2], "average": "macro"}
    expected = oracle.confusion_matrix(truths, answers, labels=[0, 1, 2, 255])[:3]
    assert np.array_equal(ours.confusion, expected)
    assert ours.miou == pytest.approx(oracle.jaccard_score(truths, answers, **macro))
    assert ours.class_accuracy == pytest.approx(oracle.recall_score(truths, answers, **macro))
    assert ours.pixel_accuracy == pytest.approx(oracle.accuracy_score(truths, answers))


def test_classes_are_matched_by_name():
    confusion = Confusion(("Road", "cow", "sky", "unseen"), ("sky", "tree", "road"))
    confusion.add(np.array([[0, 0, 1, 2]], np.uint8), np.array([[2, 1, 1, 0]], np.uint8))
    metrics = confusion.metrics()
    assert metrics.answers == ("Road", "cow", "sky", "unseen", "tree", "unknown")
    assert [entry["iou"] for entry in metrics.as_json()["classes"].values()] == [0.5, 0, 1, None]
    assert metrics.miou == 0.5
    with pytest.raises(InputError, match="matched by name"):
        match_classes(["x", "y"], NAMES)


@pytest.mark.parametrize(
    "shape, grid", [((48, 200), (12, 50)), ((45, 131), (7, 33)), ((9, 60), (14, 75))]
)
def test_equal_error_precision_equals_sorting_every_pixel(shape, grid):
    rng = np.random.default_rng(1)
    rows, columns = (
        ((np.arange(n) + 0.5) * cells / n).astype(int) for n, cells in zip(shape, grid, strict=True)
    )
    pool, frames = ScorePool(NAMES, NAMES[::-1]), []
    for ids in ([0, 1, 255], [0, 2], [0, 1, 2], [0]):
        truth = blotches(rng, shape, ids)
        cells = rng.normal(0, 2, (*grid, 3)).astype(np.float32)
        cells[rows[:, None], columns, 2 - truth.clip(0, 2)] += 3
        cells = np.round(cells * 16) / 16  # no two values share a bin
        pool.add(truth, cells)
        frames.append((truth[truth != 255], cells[rows[:, None], columns][truth != 255]))
    for single in (True, False):
        for class_id, name in enumerate(NAMES):
            used = [frame for frame in frames if class_id in frame[0] or not single]
            own = np.concatenate([truth == class_id for truth, _ in used])
            scores = np.concatenate([scores[:, 2 - class_id] for _, scores in used])
            threshold = np.sort(scores)[-own.sum()]
            above, tied = scores > threshold, scores == threshold
            hits = own[above].sum() + own[tied].mean() * (own.sum() - above.sum())
            assert pool.curves(single)[name].equal_error_precision == pytest.approx(
                hits / own.sum()
            )


@pytest.mark.parametrize("classes, spread", [(2, 1), (3, 30), (11, 3), (40, 1)])
def test_log_odds_equal_their_definition(classes, spread):
    rng = np.random.default_rng(0)
    scores = np.round(rng.normal(0, spread, (classes, 3, 32))).astype(np.float32)  # with ties
    sharp = scores[..., :21]
    exact = [own - logsumexp(np.delete(sharp, index, 0), 0) for index, own in enumerate(sharp)]
    assert np.abs(log_odds(scores, 21) - np.dstack(exact).clip(-30, 30)).max() < 0.02
