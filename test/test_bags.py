import os
import shutil
import sqlite3
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from on_disk import refusal, succeeds, write_bag

from plor_ros.errors import InputError
from plor_ros.io.bags.writer import new_bag
from plor_ros.io.frames import open_frames
from plor_ros.io.images import encode_png
from plor_ros.io.labelled import DataOptions, open_labelled
from plor_ros.io.sources import Frame

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 200, 301, 3), dtype=np.uint8)
STAMPS = [1_700_000_000_000_000_001 + index * 10**8 for index in range(12)]
CAMERA = [("/cam/image_raw", stamp, image) for stamp, image in zip(STAMPS, IMAGES, strict=True)]
NAMES = ("/ground_truth/classes", 0, "\n".join(f"class {index}" for index in range(250)))
KINDS = [
    ("run", "SQLITE3", None),
    ("run", "SQLITE3", "FILE"),
    ("run", "SQLITE3", "MESSAGE"),
    ("run", "MCAP", None),
    ("run", "MCAP", "FILE"),
    ("run", "MCAP", "MESSAGE"),
    ("run", "MCAP", "STORAGE"),
    ("run.bag", None, None),
    ("run.bag", None, "LZ4"),
]


def storage_file(bag):
    return bag if bag.is_file() else next(bag.glob("run*"))


def check_frames(source, count):
    frames = list(source)
    assert [frame.stamp for frame in frames] == STAMPS[:count]
    assert np.array_equal([frame.image for frame in frames], IMAGES[:count])


def numbered(topic, number, side=4):
    shape = (side, side, 3) if topic == "/image" else (side, side)
    return topic, number * 10**8, np.full(shape, number, np.uint8)


def paired_numbers(data):
    examples = list(data)
    assert all(example.image[0, 0, 0] == example.mask[0, 0] for example in examples)
    return sorted(int(example.mask[0, 0]) for example in examples)


@pytest.mark.parametrize("name, storage, compression", [*KINDS, ("run.bag", None, "BZ2")])
def test_every_kind_of_bag_and_its_lone_file(tmp_path, name, storage, compression):
    bag = write_bag(tmp_path / name, CAMERA[:3], storage, compression)
    file = storage_file(bag)
    lone = shutil.copy(file, tmp_path / f"été #1 50%25?{''.join(file.suffixes).upper()}")
    for path in (bag, lone):
        source = open_frames(path)
        check_frames(source, 3)
        assert source.notes() == []


@pytest.mark.parametrize("name, storage, compression", KINDS)
@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_cut_bag_gives_what_can_be_read(tmp_path, name, storage, compression, zeros):
    bag = write_bag(tmp_path / name, CAMERA, storage, compression)
    file = storage_file(bag)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * 0.72)] + bytes(zeros))
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
    source = open_frames(bag)
    assert source.count in (7, 8)
    check_frames(source, source.count)
    assert "cut off" in source.notes()[0]


def test_a_cut_sqlite_bag_whose_upper_pages_are_gone(tmp_path):
    messages = [
        ("/image", stamp, np.full((30, 40, 3), stamp % 256, np.uint8)) for stamp in range(700)
    ]
    file = storage_file(write_bag(tmp_path / "run", messages))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    frames = [(frame.stamp, frame.image.mean()) for frame in open_frames(tmp_path / "run")]
    assert len(frames) > 330
    assert frames == [(stamp, stamp % 256) for stamp in range(len(frames))]


def test_messages_left_in_sqlites_log_are_read(tmp_path):
    file = storage_file(write_bag(tmp_path / "run", CAMERA[:4]))
    recorder = sqlite3.connect(file, isolation_level=None)
    last = recorder.execute("SELECT * FROM messages WHERE id = 4").fetchone()
    recorder.execute("DELETE FROM messages WHERE id = 4")
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
    shutil.copytree(tmp_path / "run", tmp_path / "crashed")
    recorder.close()
    check_frames(open_frames(tmp_path / "crashed"), 4)


def test_a_converted_copy_in_a_bags_folder_is_left_out(tmp_path):
    bag = write_bag(tmp_path / "run", CAMERA[:3])
    storage_file(write_bag(tmp_path / "run2", CAMERA[:3], "MCAP")).rename(bag / "copy.mcap")
    source = open_frames(bag)
    check_frames(source, 3)
    assert source.notes() == [f"{bag}: left out what metadata.yaml does not list (copy.mcap)"]


def test_a_split_bag_plays_in_order_past_an_empty_last_file(tmp_path):
    (tmp_path / "split").mkdir()
    for index, message in enumerate(CAMERA):
        part = write_bag(tmp_path / f"run{index}", [message], "MCAP")
        storage_file(part).rename(tmp_path / f"split/run_{index}.mcap")
    (tmp_path / "split/run_12.mcap").touch()
    source = open_frames(tmp_path / "split")
    check_frames(source, 12)
    assert "run_12.mcap" in source.notes()[0]


def test_what_is_no_bag_is_refused(tmp_path):
    (tmp_path / "run.mcap").write_text("hello")
    assert "run.mcap: not a bag" in refusal("info", tmp_path / "run.mcap")
    assert "absent.db3: No such file" in refusal("info", tmp_path / "absent.db3")


def test_the_camera_is_told_from_depth_and_masks(tmp_path):
    others = [
        ("/depth", 1, np.ones((4, 4), np.uint16)),
        numbered("/ground_truth", 1),
        numbered("/segmentation/mask", 1),
    ]
    bag = write_bag(tmp_path / "one", [*others, CAMERA[0]])
    check_frames(open_frames(bag), 1)
    assert "/depth" in succeeds("info", bag).out
    with pytest.raises(InputError, match="depth images"):
        open_frames(bag, "/depth")
    with pytest.raises(InputError, match="/depth is depth"):
        open_frames(write_bag(tmp_path / "none", others))


def test_several_cameras_are_listed_and_one_can_be_chosen(tmp_path):
    rear = [("/rear/compressed", stamp, encode_png(image)) for _, stamp, image in CAMERA[:2]]
    bag = write_bag(tmp_path / "run", [CAMERA[5], *rear])
    with pytest.raises(InputError, match="--topic: /cam/image_raw, /rear/compressed"):
        open_frames(bag)
    check_frames(open_frames(bag, "rear/compressed"), 2)


def test_a_malformed_frame_is_skipped_and_repeated_stamps_get_names(tmp_path):
    good = encode_png(IMAGES[0])
    source = open_frames(
        write_bag(tmp_path / "run", [("/c", 0, x) for x in (good, good[:99], good)])
    )
    assert [frame.name for frame in source] == ["0" * 19, "0" * 19 + "-3"]
    assert "skipped 1 malformed frame" in source.notes()[0]
    with pytest.raises(InputError, match="no frame of /c can be read"):
        list(open_frames(write_bag(tmp_path / "bad", [("/c", 0, good[:99])])))


@pytest.mark.parametrize("name", ["run", "run.bag"])
@pytest.mark.parametrize("order", ["in step", "truth last", "shuffled"])
def test_frames_pair_by_stamp_in_any_order(tmp_path, name, order):
    messages = [numbered("/image", number) for number in range(60) if number != 9]
    messages += [numbered("/ground_truth", number) for number in range(0, 66, 3)]
    if order == "in step":
        messages.sort(key=lambda message: message[1])
    elif order == "shuffled":
        messages = [messages[i] for i in np.random.default_rng(0).permutation(len(messages))]
    data = open_labelled(write_bag(tmp_path / name, [NAMES, *messages]))
    assert paired_numbers(data) == [number for number in range(0, 60, 3) if number != 9]
    assert (len(data), data.unpaired_images, data.unpaired_labels) == (19, 40, 3)


def test_an_mcap_with_no_index_can_be_counted_while_it_is_read(tmp_path):
    messages = [numbered(topic, n, 300) for n in range(9) for topic in ("/image", "/ground_truth")]
    file = storage_file(write_bag(tmp_path / "run", [NAMES, *messages], "MCAP"))
    content = file.read_bytes()
    file.write_bytes(content[:-28] + bytes(16) + content[-12:])  # the footer's offsets
    data = open_labelled(file)
    assert [len(data) for _ in data] == [9] * 9
    assert data.notes() == []


def test_pairing_takes_no_more_memory_for_a_longer_bag(tmp_path):
    peaks = []
    for count in (20, 200):
        messages = [numbered(t, n, 200) for t in ("/image", "/ground_truth") for n in range(count)]
        data = open_labelled(write_bag(tmp_path / f"run{count}", [NAMES, *messages]))
        tracemalloc.start()
        assert len(data) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_segmenters_masks_serve_as_truth_by_their_label_info(tmp_path):
    frame = Frame("", IMAGES[0], stamp=5, time=6)
    with new_bag(tmp_path / "run") as bag:
        bag.write_label_info("/segmentation/label_info", frame, ("road", "verge"), 0.0)
        bag.write_image("/camera", frame, frame.image)
        bag.write_image("/segmentation/mask", frame, frame.image[..., 0] % 2)
    data = open_labelled(tmp_path / "run", DataOptions(truth_topic="/segmentation/mask"))
    assert (data.classes, len(data)) == (("road", "verge"), 1)


def test_named_topics_need_class_names(tmp_path):
    bag = write_bag(tmp_path / "run", [numbered("/image", 1), numbered("/sim/labels", 1)])
    with pytest.raises(InputError, match="--classes"):
        open_labelled(bag, DataOptions(truth_topic="/sim/labels"))
    (tmp_path / "names.txt").write_text("a\nb")
    options = DataOptions(truth_topic="/sim/labels", classes=tmp_path / "names.txt")
    assert paired_numbers(open_labelled(bag, options)) == [1]


@pytest.mark.parametrize(
    "messages, cause",
    [
        ([numbered("/image", 1), numbered("/ground_truth", 2)], "no header stamp in common"),
        ([numbered("/image", 0)] * 2 + [numbered("/ground_truth", 0)], "no header stamps"),
        ([numbered("/image", 1), numbered("/ground_truth", 1, side=5)], "5x5"),
        ([numbered("/image", 251), numbered("/ground_truth", 251)], "id 251"),
    ],
)
def test_bad_truth_is_refused(tmp_path, messages, cause):
    with pytest.raises(InputError, match=cause):
        list(open_labelled(write_bag(tmp_path / "run", [NAMES, *messages])))


@pytest.mark.skipif("PLOR_DATA" not in os.environ, reason="PLOR_DATA is not set")
def test_real_recordings():
    bags, topic = Path(os.environ["PLOR_DATA"], "bags"), "/spot/camera/hand_color/image"
    (raw,) = open_frames(bags / "ros1_spot_raw.bag", topic)
    (compressed,) = open_frames(bags / "ros1_spot_compressed.bag", f"{topic}/compressed")
    assert np.abs(raw.image.astype(int) - compressed.image).mean() < 8
    assert len(list(open_frames(bags / "ros1_jpg_format.bag"))) == 1
    assert [f.image.shape for f in open_frames(bags / "ros2_tiny_images")] == [(2, 2, 3)] * 3
    for name in ("ros1_spot_depth.bag", "ros2_zstd_no_images"):
        with pytest.raises(InputError, match="no camera topic"):
            open_frames(bags / name)
