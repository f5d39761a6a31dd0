import numpy as np
import pytest
from places import PLACES, place, write_places
from ros_harness import new_header
from sensor_msgs.msg import Image

from plor_ros import Categorizer
from plor_ros.categorize.options import CategorizeOptions
from plor_ros.categorize.training import train_categorizer
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.model_file import save_model
from plor_ros.nodes.messages import image_message

vision_msgs = pytest.importorskip("vision_msgs.msg", reason="run through .ci/vision_msgs")


def trained(folder, kinds):
    data = ClassFolders(write_places(folder, range(3), kinds))
    save_model(train_categorizer(data, CategorizeOptions(words=[512])).model, folder / "m.plor")
    return folder / "m.plor"


def test_every_class_is_published_with_the_frames_header(ros, tmp_path, paper_model):
    model = trained(tmp_path / "three", PLACES)
    ros.start("classifier", model=model)
    answers = ros.listen(vision_msgs.Classification, "classification")
    camera = ros.publisher(Image, "image")

    def results(frame):
        (answer,) = ros.answer(camera, image_message(frame, new_header()), answers)
        return {each.class_id: each.score for each in answer.results}

    frame = place("strokes", 50)
    expected = dict(zip(PLACES, Categorizer.load(model).categorize(frame)[3], strict=True))
    assert results(frame) == pytest.approx(expected, abs=1e-4)
    assert next(iter(results(frame))) == "strokes"
    assert ros.diagnostic("classifier: camera")["last_class"] == "strokes"
    assert results(np.zeros_like(frame)) == {"unknown": 1, **dict.fromkeys(PLACES, 0)}

    assert "is a segmentation model" in ros.set_parameters("classifier", model=paper_model).reason
    assert set(results(frame)) == set(PLACES)
    assert ros.set_parameters("classifier", model=trained(tmp_path / "two", PLACES[:2])).successful
    assert set(results(frame)) == set(PLACES[:2])


def test_no_model_ends_it_with_the_cause(ros):
    node = ros.start("classifier")
    assert node.wait() == 2 and "set the parameter model" in node.output
