import dataclasses
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from on_disk import figures, plor, refusal, snapshot, succeeds, write_bag, write_folder
from rosbags.highlevel import AnyReader
from synthetic import CLASSES, scene, scenes

from plor_ros import Segmenter
from plor_ros.cli.main import COMMANDS
from plor_ros.io.frames import open_frames
from plor_ros.io.model_file import save_model

ACCURACY = ("frames", "miou", "pixel_accuracy", "class_accuracy", "classes", "confusion")


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "set")


@pytest.fixture
def recording(tmp_path):
    """A bag with no truth, whose stamps end in their scene's seed."""
    frames = [("/camera", 10**18 + seed, scene(seed)[0]) for seed in range(100, 106)]
    return write_bag(tmp_path / "recording", frames)


def accuracy(*arguments):
    found = figures(*arguments)
    return {key: found[key] for key in ACCURACY}


def renamed(model, classes, path):
    save_model(dataclasses.replace(Segmenter.load(model).model, classes=classes), path)
    return path


def test_help_imports_nothing_heavy():
    script = (
        "import contextlib, sys; from plor_ros.cli.main import main, COMMANDS\n"
        "for name in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([name, '--help'])\n"
        "sys.exit(' '.join({'numpy', 'cv2', 'numba'} & set(sys.modules)) or 0)"
    )
    root = Path(__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("usage: plor") == len(COMMANDS)


def test_training_gives_one_file_from_a_folder_and_its_bag(folder, tmp_path):
    succeeds("pack", folder, "-o", tmp_path / "bag")
    for data, threads in ((folder, 1), (tmp_path / "bag", 2)):
        options = "--preset", "paper", "--trees", 2, "--seed", 5, "--threads", threads
        succeeds("train", data, "-o", tmp_path / f"new/{threads}.plor", *options)
    assert (tmp_path / "new/1.plor").read_bytes() == (tmp_path / "new/2.plor").read_bytes()
    described = succeeds("info", tmp_path / "new/1.plor").out
    assert all(text in described for text in ("paper", "seed: 5", *CLASSES))


def test_segment_writes_the_librarys_masks(paper_model, folder, tmp_path):
    segmenter = Segmenter.load(paper_model)
    for least in (0, 0.99):  # the second run replaces the first
        succeeds("segment", paper_model, folder, "-o", tmp_path / "out", "--min-confidence", least)
        for name, image, _ in scenes(4, first_seed=100):
            mask = cv2.imread(str(tmp_path / f"out/masks/{name}.png"), cv2.IMREAD_UNCHANGED)
            assert np.array_equal(mask, segmenter.segment(image, least).labels)
            assert cv2.imread(str(tmp_path / f"out/overlays/{name}.jpg")).shape == image.shape


@pytest.mark.parametrize("name", ["out.mp4", "out 100%d.AVI"])
def test_segment_writes_a_video_and_reads_one(paper_model, recording, tmp_path, name):
    succeeds("segment", paper_model, recording, "-o", tmp_path / name)
    assert [frame.image.shape for frame in open_frames(tmp_path / name)] == [(180, 240, 3)] * 6
    succeeds("segment", paper_model, tmp_path / name, "-o", tmp_path / "out", "--no-overlays")
    assert sorted(path.name for path in tmp_path.glob("out/*/*")) == [
        f"00000{i}.png" for i in range(6)
    ]


@pytest.mark.parametrize("output", [["out.mcap"], ["out.bag"], ["out", "--format", "bag"]])
def test_segment_writes_a_bag_at_the_original_stamps(paper_model, recording, tmp_path, output):
    succeeds("segment", paper_model, recording, "-o", tmp_path / output[0], *output[1:])
    with AnyReader([tmp_path / output[0]]) as reader:
        read = [(c.topic, t, reader.deserialize(raw, c.msgtype)) for c, t, raw in reader.messages()]
    masks = [(time, message) for topic, time, message in read if topic == "/segmentation/mask"]
    segmenter = Segmenter.load(paper_model)
    for (time, mask), frame in zip(masks, open_frames(recording), strict=True):
        stamp = mask.header.stamp.sec * 10**9 + mask.header.stamp.nanosec
        assert (time, stamp, mask.header.frame_id) == (frame.time, frame.stamp, "lens")
        assert np.array_equal(mask.data, segmenter.segment(frame.image).labels.ravel())
    (info,) = [message for topic, _, message in read if topic == "/segmentation/label_info"]
    assert [entry.class_name for entry in info.class_map] == [*CLASSES, "unknown"]


def test_evaluate_counts_unknown_as_a_miss(paper_model, folder):
    segmenter, examples = Segmenter.load(paper_model), scenes(4, first_seed=100)
    labels = np.array([segmenter.segment(example.image, 0.99).labels for example in examples])
    found = figures(paper_model, folder, "--min-confidence", 0.99)
    assert found["pixel_accuracy"] == np.mean(labels == [example.mask for example in examples])
    assert found["unknown_share"] == np.mean(labels == 255) > 0
    assert all(entry["eer_multi"] > 0.7 for entry in found["classes"].values())
    assert "EER Single" in succeeds("evaluate", paper_model, folder).out


@pytest.mark.parametrize("name", ["a #1/bag", "a.mcap", "a.db3", "a.bag"])
def test_a_packed_bag_scores_as_its_folder(paper_model, folder, tmp_path, name):
    succeeds("pack", folder, "-o", tmp_path / name)
    expected = accuracy(paper_model, folder, "--threads", 1)
    assert accuracy(paper_model, tmp_path / name, "--threads", 3) == expected
    assert "never overwritten" in refusal("pack", folder, "-o", tmp_path / name)


def test_the_order_of_classes_does_not_matter(paper_model, folder, tmp_path):
    data = scenes(4, first_seed=100)
    data.classes, data.examples = CLASSES[::-1], [x._replace(mask=2 - x.mask) for x in data]
    reordered = write_folder(tmp_path / "reordered", data)
    assert figures(paper_model, reordered)["classes"] == figures(paper_model, folder)["classes"]


def test_extracted_frames_pair_with_their_bag_again(paper_model, recording, tmp_path):
    labels = tmp_path / "labels"
    succeeds("extract", recording, "-o", labels, "--count", 3)
    (labels / "masks").mkdir()
    (labels / "classes.txt").write_text("\n".join(CLASSES))
    for image in (labels / "images").iterdir():
        cv2.imwrite(str(labels / "masks" / image.name), scene(int(image.stem) % 1000)[1])
    expected = accuracy(paper_model, labels)
    assert expected["frames"] == 3 and expected["miou"] > 0.6
    shutil.rmtree(labels / "images")
    for mask in list((labels / "masks").iterdir()):
        mask.rename(mask.with_name(f"8f3a-{mask.stem}_png.rf.77.png"))
    assert accuracy(paper_model, recording, "--labels", labels) == expected
    assert figures(paper_model, recording, "--labels", labels)["unpaired"] == {
        "images": 3,
        "labels": 0,
    }


def test_with_no_truth_it_reports_flicker_and_disagreement(paper_model, recording, tmp_path):
    segmenter = Segmenter.load(paper_model)
    labels = np.array([segmenter.segment(frame.image).labels for frame in open_frames(recording)])
    swapped = renamed(paper_model, ("bars", "stripes", "checks"), tmp_path / "swapped.plor")
    found = figures(paper_model, recording, "--compare", swapped, "-o", tmp_path / "report")
    assert found["flicker"] == np.mean(labels[1:] != labels[:-1])
    assert found["disagreement"] == pytest.approx(np.mean(labels < 2))
    assert "miou" not in found and "no labels found" in found["notes"][0]
    assert "in dispute" in (tmp_path / "report/report.html").read_text()
    assert "no labels" in refusal("evaluate", paper_model, recording, "--min-miou", 0.5)


def test_min_miou_sets_the_exit_status(paper_model, folder):
    assert plor("evaluate", paper_model, folder, "--min-miou", 0.5).status == 0
    assert plor("evaluate", paper_model, folder, "--min-miou", 0.999).status == 1
    assert "from 0.0 to 1.0" in refusal("evaluate", paper_model, folder, "--min-miou", 50)


def test_the_report_stands_alone_and_keeps_names_as_text(paper_model, folder, tmp_path):
    names = ("<script>alert(1)</script>", '"><img src=x>', "$\\frac$ 道")
    (folder / "classes.txt").write_text("\n".join(names))
    model = renamed(paper_model, names, tmp_path / "<b>.plor")
    succeeds("evaluate", model, folder, "--compare", model, "-o", tmp_path / "report")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report/report.html").read_text())
    assert not {"script", "link", "b"} & {tag for tag, _ in tags}
    addresses = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert len(addresses) == 3 + 1 + 4 * 4  # curves, latency, and four frames four ways
    assert all(address.startswith("data:image/") for address in addresses)
    assert {*names, "Confusion matrix", "change"} <= set(texts)


@pytest.mark.parametrize(
    "command",
    [
        "train {data} --preset paper -o {out}/m.plor",
        "segment {model} {data} -o {out}",
        "segment {model} {data} -o {out}.mp4",
        "segment {model} {data} -o {out}.mcap",
        "evaluate {model} {data} -o {out}",
        "pack {data} -o {out}/bag",
        "extract {data} -o {out}",
    ],
)
def test_an_unreadable_image_leaves_no_output(paper_model, folder, tmp_path, command):
    (folder / "images/scene103.png").write_text("not a picture")
    before = snapshot(tmp_path)
    words = [
        w.format(model=paper_model, data=folder, out=tmp_path / "out") for w in command.split()
    ]
    assert "scene103.png: not a readable" in refusal(*words)
    assert snapshot(tmp_path) == before


def test_no_output_overwrites_an_input(paper_model, folder, recording, tmp_path):
    video, out = tmp_path / "run.avi", tmp_path / "out"
    succeeds("segment", paper_model, folder, "-o", video)
    succeeds("segment", paper_model, folder, "-o", out)
    (tmp_path / "link.avi").symlink_to(video)
    before = snapshot(tmp_path)
    for command in [
        ("segment", paper_model, folder, "-o", folder),
        ("segment", paper_model, folder / "images", "-o", folder),
        ("segment", paper_model, out / "overlays", "-o", out),
        ("segment", paper_model, tmp_path / "link.avi", "-o", video),
        ("segment", paper_model, recording, "-o", recording, "--format", "bag"),
        ("train", folder, "-o", folder / "classes.txt"),
        ("pack", folder, "-o", folder),
    ]:
        assert "overwrit" in refusal(*command)
    assert snapshot(tmp_path) == before


def test_segment_keeps_masks_that_somebody_corrected(paper_model, folder, tmp_path):
    out = tmp_path / "out"
    succeeds("segment", paper_model, folder, "-o", out)
    shutil.copy(folder / "masks/scene101.png", out / "masks")
    before = snapshot(out)
    assert "scene101.png: the output would" in refusal("segment", paper_model, folder, "-o", out)
    assert snapshot(out) == before


def test_segment_never_renames_the_ids_of_earlier_masks(paper_model, folder, tmp_path):
    other, out = renamed(paper_model, CLASSES[::-1], tmp_path / "other.plor"), tmp_path / "out"
    succeeds("segment", paper_model, folder, "-o", out)
    assert "misname" in refusal("segment", other, folder / "images/scene100.png", "-o", out)
    succeeds("segment", other, folder, "-o", out)
    assert (out / "classes.txt").read_text().split() == list(CLASSES[::-1])


def test_extract_saves_accented_names_and_no_second_copy(tmp_path):
    name = "cafe\N{COMBINING ACUTE ACCENT}"  # as macOS spells it
    (tmp_path / "images").mkdir()
    cv2.imwrite(str(tmp_path / f"images/{name}.jpg"), scene(0)[0])
    assert "of that name is there" in refusal("extract", tmp_path, "-o", tmp_path)
    succeeds("extract", tmp_path, "-o", tmp_path / "out")
    assert [path.stem for path in tmp_path.glob("out/images/*")] == [name]


def test_bad_input_gets_one_line(paper_model, folder, tmp_path):
    cut, empty = tmp_path / "cut.plor", tmp_path / "empty"
    cut.write_bytes(paper_model.read_bytes()[:999])
    empty.mkdir()
    assert "cut.plor: the model is truncated" in refusal("evaluate", cut, folder)
    assert "cut.plor: the model is truncated" in refusal("info", cut)
    assert "empty: the folder holds no" in refusal("train", empty, "-o", tmp_path / "m")
    assert "empty: the folder holds no" in refusal("segment", paper_model, empty, "-o", empty)
    assert "absent: No such file" in refusal("evaluate", paper_model, tmp_path / "absent")
    assert "cut.plor: not a folder" in refusal("segment", paper_model, folder, "-o", cut)
    assert "pass a folder" in refusal("segment", paper_model, folder, "-o", tmp_path / "a.png")
    assert "pass a folder" in refusal("segment", paper_model, folder, "-o", tmp_path / "a.webm")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(empty)
        assert "a name of its own" in refusal("pack", folder, "-o", ".")
    assert "required: -o" in refusal("train", folder)
    for mask in (folder / "masks").iterdir():
        cv2.imwrite(str(mask), np.ones((180, 240), np.uint8))
    assert "only 'bars'" in refusal("train", folder, "--preset", "paper", "-o", tmp_path / "m")
    (folder / "classes.txt").write_text("cat\ndog")
    assert "matched by name" in refusal("evaluate", paper_model, folder)
