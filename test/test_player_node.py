import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image
from synthetic import scene

from plor_ros.io.encodings import frame_from_message
from plor_ros.nodes import qos
from plor_ros.nodes.messages import nanoseconds

FRAMES = [scene(seed, 64, 48)[0] for seed in range(4)]


def test_a_folder_plays_once_in_order_and_the_player_exits(ros, tmp_path):
    folder = tmp_path / "vidéo: [1]"
    folder.mkdir()
    for number, frame in zip((1, 2, 10, 11), FRAMES, strict=True):
        cv2.imwrite(str(folder / f"{number}.png"), frame)
    player = ros.start("player", source=folder, loop=False, rate=20, frame_id="front")
    ros.diagnostic("player", lambda status: status["message"] == "waiting for a subscriber")
    images = ros.listen(Image, "image")
    assert player.wait() == 0
    ros.wait_for(lambda: len(images) == len(FRAMES), "every frame")
    assert np.array_equal([frame_from_message(image) for image in images], FRAMES)
    assert {image.header.frame_id for image in images} == {"front"}
    assert all(np.diff([nanoseconds(image.header.stamp) for image in images]) > 0)


def test_a_video_loops_compressed_under_a_remapped_topic(ros, tmp_path):
    path = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 50, (64, 48))
    for frame in FRAMES:
        writer.write(frame)
    writer.release()
    ros.start("player", {"image": "usb/image_raw"}, source=path)
    ros.diagnostic("player")  # so that its first frames do not come before it is discovered
    images = ros.listen(CompressedImage, "usb/image_raw/compressed", qos.stream(True, 1000))
    ros.wait_for(lambda: len(images) >= 9, "more than two rounds")
    errors = [
        [np.abs(frame_from_message(image) - frame.astype(int)).mean() for frame in FRAMES]
        for image in images[:9]
    ]
    assert all(np.diff(np.argmin(errors, axis=1)) % len(FRAMES) == 1)


@pytest.mark.parametrize(
    ("file", "cause"), [(None, "holds no images"), ("1.png", "not a readable")]
)
def test_a_bad_source_ends_it_with_one_line(ros, tmp_path, file, cause):
    if file:
        (tmp_path / file).write_text("no picture")
    ros.listen(Image, "image")
    player = ros.start("player", source=tmp_path)
    assert player.wait() == 2
    (line,) = player.output.splitlines()
    assert line.startswith(f"player_node: {tmp_path}") and cause in line
