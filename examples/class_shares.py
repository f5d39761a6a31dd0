"""Log how much of the view each class id fills, from a segmenter's masks.

python3 class_shares.py --ros-args -r __ns:=/my_robot
"""

import contextlib

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image

UNKNOWN = 255


class ClassShares(Node):
    def __init__(self) -> None:
        super().__init__("class_shares")
        self._bridge = CvBridge()
        self.create_subscription(Image, "segmentation/mask", self._on_mask, 5)

    def _on_mask(self, message: Image) -> None:
        mask = self._bridge.imgmsg_to_cv2(message, "mono8")
        shares = np.bincount(mask.ravel()) / mask.size
        parts = [
            f"{'unknown' if class_id == UNKNOWN else class_id}: {shares[class_id]:.0%}"
            for class_id in np.flatnonzero(shares)
        ]
        self.get_logger().info(", ".join(parts), throttle_duration_sec=1)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(ClassShares())
