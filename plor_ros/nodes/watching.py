"""Listen to a running segmenter from a program that is not itself a node."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message
from plor_ros.nodes import qos
from plor_ros.nodes.messages import nanoseconds
from plor_ros.nodes.process import NodeProcess

_FIRST_MASK_PATIENCE = 300.0  # seconds; a slow board may have kernels to compile
_STALL_PATIENCE = 20.0  # seconds; on a busy computer a short run may see nothing
_SETTLING = 0.5  # seconds; the first masks arrive in a burst, once discovery has finished


class Watched(NamedTuple):
    rate: float  # masks a second
    latencies: list[float]  # seconds from each frame's stamp to its mask's arrival
    overlays: list[np.ndarray]


@contextlib.contextmanager
def temporary_node(name: str, namespace: str) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    """Join the ROS graph for a while, and leave Ctrl-C to Python."""
    with contextlib.ExitStack() as cleanup:
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(context.try_shutdown)
        node = Node(name, namespace=namespace, context=context)
        cleanup.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        cleanup.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor


def watch(
    namespace: str, nodes: Sequence[NodeProcess], seconds: float, keep: Sequence[int]
) -> Watched:
    """Time masks for `seconds` once they flow. Keep the overlays of the frames numbered in `keep`.

    Where such a frame is dropped, the next one that is answered stands in.
    """
    arrivals: list[float] = []
    latencies: list[float] = []
    overlays: list[np.ndarray] = []
    stamps: list[int] = []
    start = time.monotonic() + _FIRST_MASK_PATIENCE

    def on_mask(mask: Image) -> None:
        nonlocal start
        now = time.monotonic()
        start = min(start, now + _SETTLING)
        if now >= start:
            arrivals.append(now)
            latencies.append((time.time_ns() - nanoseconds(mask.header.stamp)) / 1e9)

    def on_overlay(overlay: Image) -> None:
        due = [stamps[number] for number in keep[len(overlays) :] if number < len(stamps)]
        if due and nanoseconds(overlay.header.stamp) >= due[0]:
            overlays.append(frame_from_message(overlay))

    def on_frame(frame: Image) -> None:
        stamps.append(nanoseconds(frame.header.stamp))
        if len(stamps) > max(keep):
            node.destroy_subscription(frames)

    def wanting() -> bool:
        return len(arrivals) < 2 or not overlays

    with temporary_node("watcher", namespace) as (node, executor):
        frames = node.create_subscription(Image, "image", on_frame, qos.stream(True, max(keep)))
        node.create_subscription(Image, "segmentation/mask", on_mask, qos.STREAM)
        node.create_subscription(Image, "segmentation/overlay", on_overlay, qos.STREAM)
        while time.monotonic() < start + seconds + _STALL_PATIENCE * wanting():
            executor.spin_once(0.1)
            for child in nodes:
                if child.process.poll() is not None:
                    raise InputError(f"{child.name}_node has stopped: its reason is above")
    if len(arrivals) < 2:
        raise InputError(f"{len(arrivals)} masks arrived, which is too few to time")
    return Watched((len(arrivals) - 1) / (arrivals[-1] - arrivals[0]), latencies, overlays)
