"""plor segment"""

import argparse
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from plor_ros.cli import options
from plor_ros.errors import InputError
from plor_ros.limits import MIN_BOX_AREA

_OTHER_VIDEOS = {".gif", ".m4v", ".mpeg", ".mpg", ".webm", ".wmv"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "input", metavar="INPUT", help="an image, a folder, a video, a bag, or a webcam's number"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        required=True,
        help="a folder for masks/ and overlays/; NAME.mp4 or .avi; or NAME.mcap, .db3 or .bag",
    )
    parser.add_argument(
        "--format",
        choices=("masks", "video", "bag"),
        help="what OUT is (default: by its ending); `bag` with no ending writes a ROS 2 folder",
    )
    parser.add_argument(
        "--no-overlays", dest="overlays", action="store_false", help="skip the tinted pictures"
    )
    parser.add_argument(
        "--boxes",
        nargs="*",
        metavar="CLASS",
        help="add a box for each connected region of these classes (none named: of all)",
    )
    parser.add_argument(
        "--min-box-area",
        type=options.within(float, 0.0, 1.0),
        default=MIN_BOX_AREA,
        metavar="F",
        help="the share of the frame that a region needs for a box (default: %(default)s)",
    )
    options.add_topic(parser)
    options.add_min_confidence(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.evaluation.parallel import map_frames
    from plor_ros.io import result_writers
    from plor_ros.io.frames import open_frames
    from plor_ros.io.listing import IMAGE_SUFFIXES, has_bag_suffix
    from plor_ros.io.sources import Frame, counted
    from plor_ros.segmenter import Segmenter

    model = Segmenter.load(arguments.model).model
    source = open_frames(arguments.input, arguments.topic)
    output: Path = arguments.output
    is_unwritable = output.suffix.lower() in IMAGE_SUFFIXES | _OTHER_VIDEOS
    if is_unwritable and not (arguments.format or output.is_dir()):
        raise InputError(f"{output}: pass a folder as -o, or NAME.mp4, NAME.avi or NAME.mcap")
    is_video = output.suffix.lower() in result_writers.VIDEO_CODECS
    new_writer = {
        "masks": result_writers.mask_files,
        "video": result_writers.overlay_video,
        "bag": result_writers.segmentation_bag,
    }[arguments.format or ("video" if is_video else "bag" if has_bag_suffix(output) else "masks")]
    boxed = arguments.boxes is not None
    job = result_writers.Job(
        source, model, arguments.model, arguments.min_confidence, arguments.overlays, boxed
    )

    def new_worker() -> Callable[[Frame], Any]:
        segmenter = Segmenter(model)

        def segment(frame: Frame) -> Any:
            result = segmenter.segment(frame.image, arguments.min_confidence)
            boxes = result.boxes(*arguments.boxes, min_area=arguments.min_box_area) if boxed else ()
            return writer.prepare(
                result_writers.Segmented(frame, result.labels, result.confidence, boxes)
            )

        return segment

    frames = 0
    with (
        new_writer(output, job) as writer,
        closing(map_frames(source, new_worker, arguments.threads)) as outcomes,
        ProgressBars() as progress,
    ):
        try:
            for prepared in progress.over(outcomes, "segmenting", source.count):
                writer.write(prepared)
                frames += 1
        except (KeyboardInterrupt, InputError) as ending:
            # That is how a webcam ends, and its frames cannot be had again.
            if not (source.live and frames):
                raise
            options.print_notes([str(ending) or "stopped"])
    options.print_notes(source.notes())
    print(f"{output}: {counted(frames, 'frame')}")
