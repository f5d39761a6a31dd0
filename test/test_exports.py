import base64
import json
import os
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from on_disk import refusal, succeeds, write_folder
from PIL import Image, ImageOps
from pycocotools import mask as rle
from synthetic import CLASSES, scene, scenes

from plor_ros.errors import InputError
from plor_ros.io.images import encode_png
from plor_ros.io.labelled import open_labelled

IMAGE, MASK = scene(0, 60, 40)
VOC_COLORS = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0)], np.uint8)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "set", scenes(1, width=60, height=40))


def only_mask(path):
    (example,) = open_labelled(path)
    return example.mask


def named_pixels(path):
    """Return the only mask as an array of class names."""
    data = open_labelled(path)
    return np.array([*data.classes, *["-"] * 256])[only_mask(path)]


def with_palette(indices, colors):
    picture = Image.fromarray(indices)
    picture.putpalette(np.ravel(colors).tolist())
    return picture


def test_a_folder_as_windows_and_macos_save_it(folder):
    (folder / "classes.txt").write_bytes("\ufeffstripes \r\n\r\nbars\r\nchecks\r\n\r\n".encode())
    (folder / "images/scene0.png").rename(folder / "images/café 1.PNG")
    (folder / "masks/scene0.png").rename(folder / unicodedata.normalize("NFD", "masks/café 1.Png"))
    for stray in [".DS_Store", "masks/._café 1.png", "images/Thumbs.db"]:
        (folder / stray).write_bytes(b"\0")
    (folder / "masks").rename(folder / "Masks")
    data = open_labelled(folder)
    assert (data.classes, data.notes()) == (CLASSES, [])
    assert np.array_equal(only_mask(folder), MASK)


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray(MASK.astype(np.uint16)),
        Image.fromarray(MASK).convert("RGB"),
        Image.fromarray(MASK).convert("LA"),
        Image.fromarray(VOC_COLORS[MASK]),
        with_palette(MASK, [(9, 200, 3), (1, 2, 3), (250, 0, 0)]),
        with_palette(2 - MASK, [(2, 2, 2), (1, 1, 1), (0, 0, 0)]),
    ],
    ids=["16 bits", "grey as RGB", "alpha", "VOC's colours", "palette", "optimised grey"],
)
def test_every_kind_of_png_gives_the_same_ids(folder, picture):
    picture.save(folder / "masks/scene0.png")
    assert np.array_equal(only_mask(folder), MASK)


def test_clear_pixels_are_unlabelled(folder):
    alpha = np.where(MASK == 1, 0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([VOC_COLORS[MASK], alpha])).save(folder / "masks/scene0.png")
    assert np.array_equal(only_mask(folder), np.where(MASK == 1, 255, MASK))


@pytest.mark.parametrize("inside", [np.uint8(255), np.uint8(1), True])
def test_binary_masks_need_no_classes(folder, inside):
    (folder / "classes.txt").unlink()
    Image.fromarray((MASK == 1) * inside).save(folder / "masks/scene0.png")
    assert open_labelled(folder).classes == ("background", "object")
    assert np.array_equal(only_mask(folder), MASK == 1)


def test_a_set_of_only_background_is_fine_where_it_cannot_be_a_misreading(folder):
    (folder / "classes.txt").unlink()
    Image.fromarray(0 * MASK).save(folder / "masks/scene0.png")
    assert "2400 100.0" in " ".join(succeeds("info", folder).out.split())


def test_binary_masks_with_classes_are_named_as_such(folder):
    Image.fromarray((MASK == 1) * np.uint8(255)).save(folder / "masks/scene0.png")
    assert "binary" in refusal("info", folder)


@pytest.mark.parametrize(
    "pixels, file_format, cause",
    [
        (MASK, "JPEG", "JPEG"),
        (MASK, "WEBP", "lossy WebP"),
        (MASK[:, :30], "PNG", "30x40"),
        (MASK + 1, "PNG", "id 3"),
        (MASK.astype(np.uint16) + 256, "PNG", "258"),
        (np.full((40, 60, 3), (1, 2, 3), np.uint8), "PNG", "colour (1, 2, 3)"),
    ],
)
def test_a_bad_mask_is_named_with_its_cause(folder, pixels, file_format, cause):
    Image.fromarray(pixels).save(folder / "masks/scene0.png", file_format)
    message = refusal("info", folder)
    assert "masks/scene0.png" in message and cause in message


def test_a_lossless_webp_is_a_mask_and_a_tiff_of_jpeg_is_not(folder):
    Image.fromarray(MASK).save(folder / "masks/scene0.png", "WEBP", lossless=True)
    assert np.array_equal(only_mask(folder), MASK)
    Image.fromarray(MASK).save(folder / "masks/scene0.png", "TIFF", compression="jpeg")
    assert "is a JPEG" in refusal("info", folder)


def test_palettes_that_number_their_colours_differently_need_a_labelmap(tmp_path):
    root = write_folder(tmp_path, scenes(2, width=60, height=40))
    with_palette(MASK, VOC_COLORS).save(root / "masks/scene0.png")
    with_palette(2 - MASK, VOC_COLORS[::-1]).save(root / "masks/scene1.png")
    assert "scene1.png: the colour (0, 128, 0) is id 0 here, and 2" in refusal("info", root)
    (root / "classes.txt").write_text("a:0,0,0\nb:128,0,0\nc:0,128,0")
    data = open_labelled(root)
    assert data.classes == ("a", "b", "c")
    assert np.array_equal([example.mask for example in data], [MASK, MASK])


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_white_is_a_class_where_the_labelmap_says_so(folder, mode):
    (folder / "labelmap.txt").write_text("soil:0,0,0::\nweed:255,0,0::\ncrop:255,255,255::")
    Image.fromarray(MASK == 1).convert(mode).save(folder / "masks/scene0.png")
    assert np.array_equal(only_mask(folder), 2 * (MASK == 1))


def test_ids_need_names(folder):
    (folder / "classes.txt").unlink()
    assert "add a classes.txt" in refusal("info", folder)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool_turns_photos", [True, False])
def test_a_mask_follows_its_photos_exif_rotation(folder, orientation, tool_turns_photos):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (folder / "images/scene0.png").unlink()
    Image.fromarray(MASK * 100).save(folder / "images/scene0.jpg", exif=exif, quality=100)
    with Image.open(folder / "images/scene0.jpg") as photo:
        upright = np.round(np.array(ImageOps.exif_transpose(photo)) / 100).astype(np.uint8)
    Image.fromarray(upright if tool_turns_photos else MASK).save(folder / "masks/scene0.png")
    (example,) = open_labelled(folder)
    assert np.array_equal(example.mask, upright)
    assert np.array_equal(np.round(example.image[..., 0] / 100), upright)


def write_voc(root, picture, names=("a",)):
    for name in names:
        for part in ("JPEGImages", "SegmentationClass"):
            (root / part / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / f"JPEGImages/{name}.jpg"), IMAGE)
        picture.save(root / f"SegmentationClass/{name}.png")


def test_pascal_voc_has_its_own_classes_and_splits(tmp_path):
    root, ids = tmp_path / "VOCdevkit/VOC2012", np.array([0, 15, 255], np.uint8)[MASK]
    write_voc(root, with_palette(ids, np.arange(768) % 251), names=("a", "b"))
    assert len(open_labelled(tmp_path)) == 2
    (root / "ImageSets/Segmentation").mkdir(parents=True)
    (root / "ImageSets/Segmentation/val.txt").write_text("b\r\n")
    expected = np.array(["background", "person", "-"])[MASK]
    assert np.array_equal(named_pixels(root / "ImageSets/Segmentation/val.txt"), expected)


def test_a_split_may_hold_windows_paths(tmp_path):
    write_voc(tmp_path, Image.fromarray(MASK), names=("run/a", "run/b"))
    (tmp_path / "ImageSets/Segmentation").mkdir(parents=True)
    (tmp_path / "ImageSets/Segmentation/val.txt").write_text("run\\b\r\n")
    data = open_labelled(tmp_path / "ImageSets/Segmentation/../Segmentation/val.txt")
    assert [example.name for example in data] == ["run/b"]


@pytest.mark.parametrize("indexed", [False, True])
def test_cvat_masks_go_by_the_labelmaps_colours(tmp_path, indexed):
    colors = np.array([(250, 50, 83), (0, 0, 0), (128, 0, 0)], np.uint8)
    picture = with_palette(MASK, colors) if indexed else Image.fromarray(colors[MASK])
    write_voc(tmp_path, picture, names=["run 1/a"])
    labelmap = (
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nx:y:128,0,0::\nré:250,50,83::\n"
    )
    (tmp_path / "labelmap.txt").write_text(labelmap)
    assert np.array_equal(named_pixels(tmp_path), np.array(["ré", "background", "x:y"])[MASK])
    (tmp_path / "labelmap.txt").write_text(labelmap.replace("83", "84"))
    assert "(250, 50, 83), which no class has" in refusal("info", tmp_path)
    (tmp_path / "labelmap.txt").write_text(labelmap.replace(",", ";"))
    assert "labelmap.txt: line 2" in refusal("info", tmp_path)


def write_coco(root, segmentations, file_name="a.png"):
    for part in ("images/train", "annotations"):
        (root / part).mkdir(parents=True)
    cv2.imwrite(str(root / "images/train/a.png"), IMAGE)
    content = {
        "images": [{"id": 9, "file_name": file_name, "width": 60, "height": 40}],
        "categories": [{"id": 90, "name": "cup"}, {"id": 3, "name": "table"}],
        "annotations": [
            {"image_id": 9, "category_id": category, "segmentation": shape, "bbox": [50, 0, 5, 5]}
            for category, shape in segmentations
        ],
    }
    (root / "annotations/instances_train.json").write_text(json.dumps(content))


@pytest.mark.parametrize("link", ["a.png", "C:\\Users\\Zoë\\train\\A.PNG", "../../elsewhere/a.png"])
def test_coco_polygons_runs_and_boxes(tmp_path, link):
    expected = np.full((40, 60), "background")
    expected[10:30, 10:40], expected[:5, 50:55] = "table", "-"
    expected[12:15, 12:20] = "cup"
    packed = rle.encode(np.asfortranarray(expected == "cup", np.uint8))
    expected[2:7, 1] = "cup"
    shapes = [
        (90, {"size": [40, 60], "counts": packed["counts"].decode()}),
        (90, {"size": [40, 60], "counts": [42, 5, 2353]}),
        (3, [[10, 10, 40, 10, 40, 30, 10, 30]]),
        (3, []),
    ]
    write_coco(tmp_path, shapes, link)
    assert np.array_equal(named_pixels(tmp_path), expected)
    assert "1 object with only a box" in open_labelled(tmp_path).notes()[0]


def test_a_coco_object_with_an_empty_outline_is_not_background(tmp_path):
    write_coco(tmp_path, [(3, [[10, 10, 40, 10, 40, 30]]), (90, [[]])])
    assert (only_mask(tmp_path)[:5, 50:55] == 255).all()
    (tmp_path / "names.txt").write_text("a\nb")
    assert "its own classes" in refusal("info", tmp_path, "--classes", tmp_path / "names.txt")


@pytest.mark.parametrize(
    "key, entry, cause",
    [
        ("images", {"id": 9, "file_name": "b.png"}, "a.png and b.png have the same id"),
        ("categories", {"id": 3, "name": "mug"}, "table and mug have the same id"),
        ("images", {"id": 1, "file_name": "absent/a.png"}, "a.png: it has two labels"),
    ],
)
def test_badly_merged_coco_files_are_refused(tmp_path, key, entry, cause):
    write_coco(tmp_path, [(3, [[10, 10, 40, 10, 40, 30]])])
    file = tmp_path / "annotations/instances_train.json"
    content = json.loads(file.read_text())
    content[key].append(entry)
    file.write_text(json.dumps(content))
    assert cause in refusal("info", tmp_path)


def test_labelme_files_that_were_renamed_with_their_images(tmp_path):
    shape = {"label": "Background", "points": [[0, 0], [9, 0], [9, 9]]}
    (tmp_path / "2.json").write_text(json.dumps({"shapes": [shape], "imagePath": "1.png"}))
    cv2.imwrite(str(tmp_path / "2.png"), IMAGE)
    data = open_labelled(tmp_path)
    assert ([example.name for example in data], data.classes) == (["2"], ("Background",))
    cv2.imwrite(str(tmp_path / "1.png"), IMAGE[::-1])
    assert "2.json: its imagePath is 1.png, yet" in refusal("info", tmp_path)


@pytest.mark.parametrize(
    "shape",
    [
        [[0, 0, 1e12, 0, 5, 5]],
        [[0, 0, float("nan"), 0, 5, 5]],
        {"size": [40, 60], "counts": [1, 10**9]},
        {"size": [40, 60], "counts": "0ooooo0"},
        {"size": [40, 60], "counts": "55"},
        {"size": [4, 6], "counts": [24]},
        {"counts": None},
        7,
    ],
)
def test_a_malformed_coco_shape_is_refused(tmp_path, shape):
    write_coco(tmp_path, [(3, shape)])
    assert "instances_train.json" in refusal("info", tmp_path)


@pytest.mark.parametrize("embedded", [False, True])
def test_labelme_shapes(tmp_path, embedded):
    patch = base64.b64encode(encode_png(np.eye(2, dtype=np.uint8))).decode()
    shapes = [
        ("wall", "rectangle", [[30, 20], [5, 5]]),
        ("door", "polygon", [[10, 10], [14, 10], [14, 14], [10, 14]]),
        ("__ignore__", "circle", [[50, 10], [53, 10]]),
        ("door", "linestrip", [[0, 33], [20, 33]]),
        ("wall", "mask", [[40, 30], [41, 31]]),
    ]
    content = {
        "shapes": [{"label": a, "shape_type": b, "points": c, "mask": patch} for a, b, c in shapes],
        "imagePath": "..\\photos\\a.png",
        "imageData": base64.b64encode(encode_png(IMAGE)).decode() if embedded else None,
    }
    for part in ("json", "photos"):
        (tmp_path / part).mkdir()
    (tmp_path / "json/a.json").write_text(json.dumps(content))
    if not embedded:
        cv2.imwrite(str(tmp_path / "photos/a.png"), IMAGE)
    names = named_pixels(tmp_path / "json")
    probes = names[[5, 12, 10, 36, 31, 31, 0], [5, 12, 48, 10, 41, 40, 0]].tolist()
    assert probes == ["wall", "door", "-", "door", "wall", "background", "background"]
    assert np.array_equal(next(iter(open_labelled(tmp_path / "json"))).image, IMAGE)


def test_mutated_label_files_are_read_or_refused(folder, tmp_path):
    write_coco(
        tmp_path / "coco",
        [(3, [[10, 10, 40, 10, 40, 30]]), (90, {"size": [40, 60], "counts": "Z15aY2"})],
    )
    shape = {"label": "a", "shape_type": "circle", "points": [[9, 9], [12.5, 9]]}
    (tmp_path / "a.json").write_text(
        json.dumps({"shapes": [shape], "imagePath": "set/images/scene0.png"})
    )
    targets = [
        (folder, folder / "masks/scene0.png"),
        (folder, folder / "images/scene0.png"),
        (folder, folder / "classes.txt"),
        (tmp_path / "coco", tmp_path / "coco/annotations/instances_train.json"),
        (tmp_path / "a.json", tmp_path / "a.json"),
    ]
    rng, refused = np.random.default_rng(0), 0
    for data, file in targets:
        assert only_mask(data).shape == MASK.shape
        original = file.read_bytes()
        for _ in range(int(os.environ.get("PLOR_MUTATIONS", 40))):
            content = bytearray(original)
            for at in rng.integers(0, len(content), rng.integers(1, 3)):
                content[at] = rng.choice([rng.integers(256), *b"09-e,[ "])
            file.write_bytes(content)
            try:
                assert only_mask(data).shape == MASK.shape
            except InputError:
                refused += 1
        file.write_bytes(original)
    assert refused


def test_a_folder_without_labels_says_what_is_wanted(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_labelled(tmp_path)
    cv2.imwrite(str(tmp_path / "a.png"), IMAGE)
    with pytest.raises(InputError, match="no labels found"):
        open_labelled(tmp_path)


def test_class_folders_and_text_are_not_taken_for_frames(tmp_path):
    for name in ("hall/1.png", "hall/2.png", "yard/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), IMAGE)
    assert succeeds("info", tmp_path).out.split()[-4:] == ["hall", "2", "yard", "1"]
    assert "plor categorize" in refusal("train", tmp_path, "-o", tmp_path / "m.plor")
    assert "only hall, yard" in refusal("extract", tmp_path, "-o", tmp_path / "out")
    (tmp_path / "val.txt").write_text("frame_000123\n" * 500)
    assert "not a readable image" in refusal("info", tmp_path / "val.txt")


@pytest.mark.skipif("PLOR_DATA" not in os.environ, reason="PLOR_DATA is not set")
def test_real_exports_of_the_same_photos_agree():
    def pixels(export, photo, name):
        data = open_labelled(Path(os.environ["PLOR_DATA"], "annotations", export))
        return next(x.mask for x in data if x.name == photo) == data.classes.index(name)

    assert np.array_equal(pixels("coco", "shapes", "ellipse"), pixels("voc", "shapes", "ellipse"))
    coco, labelme = pixels("coco", "birds", "bird"), pixels("labelme", "birds", "bird")
    assert (coco & labelme).sum() / (coco | labelme).sum() > 0.9
