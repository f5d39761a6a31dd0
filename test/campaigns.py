"""Feed damaged input to the library, behind guard pages: campaigns.py KIND COUNT FOLDER MODEL...

Each case must give a sound result or an InputError of one line. It prints how many did which.
"""

import base64
import faulthandler
import json
import os
import random
import sys
import traceback
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import mutations
import numpy as np
from guard_pages import guard_new_arrays
from on_disk import write_folder
from PIL import Image
from pycocotools import mask as rle
from synthetic import scene, scenes
from test_exports import IMAGE, MASK, VOC_COLORS, with_palette, write_coco, write_voc

from plor_ros import Segmenter
from plor_ros.categorize.categorizer import Categorizer
from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message
from plor_ros.io.images import encode_png
from plor_ros.io.labelled import open_labelled
from plor_ros.io.model_file import CATEGORIZATION, decode_model
from plor_ros.limits import UNKNOWN
from plor_ros.vision.drawing import Palette

FRAME = scene(0, 120, 90)[0]
_PATIENCE = 120  # seconds for a case, which may have kernels to compile


def opened(model):
    return Categorizer(model) if model.task == CATEGORIZATION else Segmenter(model)


def answer(labeller, frame):
    if isinstance(labeller, Categorizer):
        assert np.isfinite(labeller.categorize(frame).probabilities).all()
    else:
        segment(labeller, frame)


def segment(segmenter, frame):
    result = segmenter.segment(frame)
    assert result.labels.shape == result.confidence.shape == frame.shape[:2]
    assert ((result.labels < len(segmenter.classes)) | (result.labels == UNKNOWN)).all()
    assert np.isfinite(result.cell_scores()).all()
    Palette(segmenter.colors).overlay(frame, result.labels)


def messages(folder, models):
    labellers = [opened(model) for model in models]

    def case(rng):
        compressed = rng.random() < 0.3
        fields = (
            mutations.odd_compressed_fields(IMAGE, rng)
            if compressed
            else mutations.odd_image_fields(rng)
        )
        frame = frame_from_message(SimpleNamespace(**fields), rng.choice([8, 10, 12, 16]))
        answer(rng.choice(labellers), frame)

    return case


def model_files(folder, models):
    # Labelling never reads the memory for teaching, which is most of a file.
    models = [
        replace(model, arrays={k: v for k, v in model.arrays.items() if "memory/" not in k})
        for model in models
    ]

    def case(rng):
        answer(opened(decode_model(mutations.damaged_model(rng.choice(models), rng))), FRAME)

    return case


def label_files(folder, models):
    write_folder(folder / "folder", scenes(1, width=60, height=40))
    write_voc(folder / "cvat", Image.fromarray(VOC_COLORS[MASK]))
    (folder / "cvat/labelmap.txt").write_text("background:0,0,0::\na:128,0,0::\nb:0,128,0::\n")
    write_voc(folder / "voc", with_palette(MASK, np.arange(768) % 251))
    packed = rle.encode(np.asfortranarray(MASK == 1, np.uint8))["counts"].decode()
    runs = [{"size": [40, 60], "counts": counts} for counts in ([42, 5, 2353], packed)]
    write_coco(folder / "coco", [(3, [[10, 10, 40, 10, 40, 30]]), *((90, each) for each in runs)])
    shapes = [
        {"label": kind, "shape_type": kind, "points": [[5, 5], [30, 20], [9, 30]][:corners]}
        for kind, corners in {
            "polygon": 3,
            "rectangle": 2,
            "circle": 2,
            "linestrip": 3,
            "point": 1,
        }.items()
    ]
    labelme = {"shapes": shapes, "imagePath": "a.png", "imageWidth": 60, "imageHeight": 40}
    labelme["imageData"] = base64.b64encode(encode_png(IMAGE)).decode()
    (folder / "labelme").mkdir()
    (folder / "labelme/a.json").write_text(json.dumps(labelme))
    files = sorted(
        path
        for path in folder.rglob("*.*")
        if "images" not in str(path.relative_to(folder)).lower()
    )
    files += 2 * [path for path in files if path.suffix == ".json"]

    def read(path):
        data = open_labelled(folder / path.relative_to(folder).parts[0])
        for _, image, mask in data:
            assert mask.dtype == np.uint8 and mask.shape == image.shape[:2]
            assert ((mask < len(data.classes)) | (mask == UNKNOWN)).all()

    def case(rng):
        path = rng.choice(files)
        original, deep = path.read_bytes(), rng.random() < 0.8
        if deep and path.suffix == ".json":
            path.write_text(json.dumps(mutations.damaged_json(json.loads(original), rng)))
        elif deep and path.suffix == ".png":
            path.write_bytes(mutations.damaged_png(original, rng))
        else:
            path.write_bytes(mutations.damaged_bytes(original, rng))
        try:
            read(path)
        finally:
            path.write_bytes(original)

    for path in files:
        read(path)
    return case


def main(kind, count, folder, *models):
    faulthandler.enable()
    cv2.setNumThreads(1)
    guard_new_arrays()
    models = [decode_model(Path(path).read_bytes()) for path in models]
    case = globals()[kind](Path(folder), models)
    outcomes = Counter()
    for seed in range(int(count)):
        print(f"seed {seed}", file=sys.stderr)
        faulthandler.dump_traceback_later(_PATIENCE, exit=True)
        try:
            case(random.Random(seed))
            outcomes["accepted"] += 1
        except InputError as error:
            outcomes["refused" if "\n" not in str(error) else f"lines, as seed {seed}"] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcomes[f"seed {seed}: {error!r:.200} at {place.filename}:{place.lineno}"] += 1
            traceback.print_exc()
    print(json.dumps(outcomes), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
