"""The messages between the trainer and whoever teaches it, both ways."""

import json
from dataclasses import fields, replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point
from std_msgs.msg import Header
from visualization_msgs.msg import ImageMarker

from plor_ros.errors import InputError
from plor_ros.learning.live.recent import FrameName, StrokeLabel
from plor_ros.learning.live.status import Status
from plor_ros.limits import MAX_CLASSES
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.messages import header_of, nanoseconds
from plor_ros.vision.strokes import Shape, Stroke

STROKES_TOPIC = "teach/strokes"
FRAME_TOPIC = "teach/frame"
LABELS_TOPIC = "teach/labels"
STATUS_TOPIC = "trainer/status"

_MARKER_TYPES = {
    Shape.LINE: ImageMarker.LINE_STRIP,
    Shape.DABS: ImageMarker.POINTS,
    Shape.POLYGON: ImageMarker.POLYGON,
}
_SHAPES = {kind: shape for shape, kind in _MARKER_TYPES.items()} | {ImageMarker.CIRCLE: Shape.DABS}


def frame_name(header: Header) -> FrameName:
    return FrameName(header.frame_id, nanoseconds(header.stamp))


def stroke_from_marker(marker: ImageMarker) -> StrokeLabel:
    if marker.action != ImageMarker.ADD:
        raise InputError("its action is not ADD: to take a stroke back, call trainer/undo")
    if marker.type not in _SHAPES:
        raise InputError(f"its type is {marker.type}: use LINE_STRIP, POINTS, CIRCLE or POLYGON")
    points = [marker.position] if marker.type == ImageMarker.CIRCLE else marker.points
    coordinates = np.array([(point.x, point.y) for point in points]).reshape(-1, 2)
    stroke = Stroke(_SHAPES[marker.type], coordinates, marker.scale)
    return StrokeLabel(frame_name(marker.header), marker.ns, stroke, marker.id)


def marker_from_stroke(label: StrokeLabel) -> ImageMarker:
    return ImageMarker(
        header=header_of(*label.frame),
        ns=label.class_name,
        id=label.id,
        type=_MARKER_TYPES[label.stroke.shape],
        scale=float(label.stroke.width),
        points=[Point(x=float(x), y=float(y)) for x, y in label.stroke.points],
    )


def status_report(status: Status) -> Report:
    """Texts stay as they are, and all other values become JSON."""
    level = Level.ERROR if status.fault() else Level.WARN if status.warning() else Level.OK
    values = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in vars(status).items()
    }
    return Report(level, status.summary(), values)


def status_from_message(message: DiagnosticStatus) -> Status:
    texts = {field.name: field.type is str for field in fields(Status)}
    try:
        status = Status(
            **{
                pair.key: pair.value if texts[pair.key] else json.loads(pair.value)
                for pair in message.values
                if pair.key in texts
            }
        )
        return replace(
            status,
            classes=tuple(map(str, status.classes)),
            colors=tuple((r & 255, g & 255, b & 255) for r, g, b in status.colors[:MAX_CLASSES]),
            held={camera: (str(name), int(stamp)) for camera, (name, stamp) in status.held.items()},
        )
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"{STATUS_TOPIC} is not a trainer's") from error
