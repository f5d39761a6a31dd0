"""Tell consumers, such as Nav2, what the ids in a mask mean."""

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from plor_ros.limits import UNKNOWN
from plor_ros.nodes import qos
from plor_ros.nodes.model_source import RunningModel

try:
    from vision_msgs import msg as vision_msgs
except ImportError:  # no wheel has it
    vision_msgs = None


class ClassInfo:
    """The latched `segmentation/label_info` and `segmentation/vision_info`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._labels: Publisher | None = None
        self._vision: Publisher | None = None
        if vision_msgs is None:
            node.get_logger().info("vision_msgs is not installed, so its topics are left out")
            return
        self._labels = qos.advertise(
            node, vision_msgs.LabelInfo, "segmentation/label_info", qos.LATCHED
        )
        self._vision = qos.advertise(
            node, vision_msgs.VisionInfo, "segmentation/vision_info", qos.LATCHED
        )

    def publish(self, model: RunningModel, min_confidence: float) -> None:
        if self._labels is None or self._vision is None:
            return
        header = Header(stamp=self._node.get_clock().now().to_msg())
        # Nav2 skips ids that it was not told of, so without a name unknown would cost nothing.
        names = [*enumerate(model.segmenter.classes), (UNKNOWN, "unknown")]
        classes = [vision_msgs.VisionClass(class_id=key, class_name=name) for key, name in names]
        self._labels.publish(
            vision_msgs.LabelInfo(header=header, class_map=classes, threshold=min_confidence)
        )
        self._vision.publish(
            vision_msgs.VisionInfo(
                header=header,
                method=f"plor_ros {model.segmenter.model.preset}",
                database_location=model.origin,
                database_version=model.version,
            )
        )
