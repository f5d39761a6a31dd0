"""Measure the figures in the README and docs.

PLOR_DATA names the folder of data sets, and PLOR_PEER the folder of the CNN that is compared with.
A section that needs one of them and lacks it is skipped.
"""

import argparse
import sys
from importlib import import_module

import cv2

from bench.inputs import Unavailable

# Each is a module of this package with a `run()` that prints its figures.
SECTIONS = {
    "robot": "the robot preset: accuracy, confidence, speed and training (about 10 minutes)",
    "paper": "the paper presets: time per frame, threads, training and accuracy",
    "experiments": "the paper's Table 1 and Figures 2 to 4 (8 core-minutes)",
    "teaching": "a simulated user's strokes: accuracy, and the time of a refit (about 6 minutes)",
    "node": "segmenter_node over DDS: frames answered, latency and start-up",
    "robot_node": "segmenter_node's load, idle load, latency beside the CNN, and large frames",
    "scaling": "160x120 to 3840x2160 and 2 to 100 classes, through each interface",
    "scaling_offline": "the same for training, evaluating, packing and categorizing",
    "soak": "30 minutes of frames and teaching, with every process killed",
    "live_teaching": "teaching over DDS: stroke to mask, kills, two hosts (about 6 minutes)",
    "categorize": "whole images: accuracy, time beside OpenCV's SIFT, and the cost of boxes",
    "bags": "plor evaluate on bags: speed, memory, and agreement with live replay",
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:17}{text}" for name, text in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    names = parser.parse_args().sections or list(SECTIONS)
    for name in names:
        if name not in SECTIONS:
            parser.error(f"no section is called {name!r}: use {', '.join(SECTIONS)}")

    for name in names:
        print(f"\n== {name}: {SECTIONS[name]}", flush=True)
        cv2.setNumThreads(1)  # or OpenCV would lend a one-thread contender its pool
        try:
            import_module(f"bench.{name}").run()
        except Unavailable as reason:
            print(f"skipped: {reason}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
