"""Draw the paper's Figures 2 to 4."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench.paper import CATEGORIES, load_pipeline
from plor_ros.cli.example import camera_views, stroked_photos, write_labelled_folder
from plor_ros.io.labelled import open_labelled
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.vision.paper.descriptors import orientation_sums
from plor_ros.vision.paper.pipeline import PaperPipeline
from plor_ros.vision.workers import Workers

_COLORS = {"ERF": "#0072b2", "HKM": "#d55e00"}
_STYLES = {"Single": "-", "Multi": "--"}


def free_weight_image(path: Path) -> None:
    """Draw Figure 2 from the demo's photographs, which unlike Graz-02 may be published."""
    examples = stroked_photos()
    with tempfile.TemporaryDirectory() as folder:
        write_labelled_folder(examples, Path(folder))
        model = train(open_labelled(folder), TrainingOptions("paper"))
    view = next(camera_views(next(e.image for e in examples if e.name == "coffee")))
    weight_image(path, load_pipeline(model), view, model.classes, "cup")


def weight_image(
    path: Path, pipeline: PaperPipeline, frame: np.ndarray, classes: Sequence[str], name: str
) -> None:
    """Draw a frame, a class's image L, and the window scores that its integral gives."""
    words, class_id = pipeline.words(orientation_sums(frame, Workers(1))), classes.index(name)
    votes = pipeline.votes(words)
    weights = np.ma.masked_where(votes.counts == 0, votes.sums[..., class_id])
    low, high = np.percentile(weights.compressed(), (1, 99))
    figure = Figure(figsize=(10.5, 2.95), layout="constrained")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
    panels[0].imshow(frame[..., ::-1])
    panels[1].imshow(weights, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
    panels[1].set_facecolor("#1d3557")
    scores = panels[2].imshow(
        pipeline.cell_scores(words)[..., class_id], cmap="RdBu_r", vmin=-6, vmax=6
    )
    figure.colorbar(scores, label="log-odds", shrink=0.8)
    titles = "Frame", f'Weight image for "{name}"', "Score of each 80 px window"
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
    figure.savefig(path)


def trees_against_s_min(
    path: Path,
    tree_counts: Sequence[int],
    ours: Mapping[float, Sequence[float]],
    published: Mapping[float, Sequence[float]],
) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, title, rows in zip(
        panels, ("plor_ros", "Published"), (ours, published), strict=True
    ):
        for min_score, precisions in rows.items():
            panel.plot(tree_counts, precisions, "o-", markersize=4, label=f"{min_score}")
        panel.set(title=title, xlabel="Trees", xticks=tree_counts)
        panel.grid(color="#e6e6e6")
    panels[0].set_ylabel("Precision at equal error rate, %")
    panels[1].legend(title="$S_{min}$", ncols=2)
    figure.savefig(path)


def curves_and_times(
    path: Path,
    recalls: np.ndarray,
    curves: Mapping[tuple[str, str], Mapping[str, np.ndarray]],
    published: Mapping[tuple[str, str], Sequence[float]],
    times: Mapping[str, Mapping[str, float]],
) -> None:
    """Curves and their published equal-error points are by method and test."""
    figure = Figure(figsize=(9, 7.4), layout="constrained")
    *panels, bars = figure.subplots(2, 2).flat
    for index, (panel, name) in enumerate(zip(panels, CATEGORIES, strict=True)):
        for (method, test), precisions in curves.items():
            color, point = _COLORS[method], published[method, test][index] / 100
            label = f"{method}, {test}"
            panel.plot(recalls, precisions[name], _STYLES[test], color=color, label=label)
            fill = color if test == "Single" else "white"
            panel.plot(point, point, "o", color=color, markerfacecolor=fill)
        panel.set(title=name, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1))
        panel.grid(color="#e6e6e6")
    panels[0].plot([], "o", color="grey", label="Published, Single")
    panels[0].plot([], "o", color="grey", markerfacecolor="white", label="Published, Multi")
    panels[0].legend(loc="lower left")

    below = np.zeros(len(times))
    for stage in next(iter(times.values())):
        heights = [parts[stage] for parts in times.values()]
        bars.bar(list(times), heights, bottom=below, label=stage)
        below += heights
    bars.set(title="A 640x480 frame, one thread", xlabel="Codebook and trees", ylabel="ms")
    bars.set_ylim(0, 1.25 * below.max())
    bars.legend(loc="upper left")
    figure.savefig(path)
