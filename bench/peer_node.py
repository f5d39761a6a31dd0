"""The CNN peer in a plain rclpy node: python -m bench.peer_node --ros-args ..."""

import cv2
import rclpy
from sensor_msgs.msg import Image

from bench.inputs import cnn_peer
from plor_ros.io.encodings import frame_from_message
from plor_ros.nodes import qos
from plor_ros.nodes.messages import image_message


def main() -> None:
    cv2.setNumThreads(1)
    segment = cnn_peer()
    rclpy.init()
    node = rclpy.create_node("peer")
    masks = node.create_publisher(Image, "segmentation/mask", qos.STREAM)

    def answer(message: Image) -> None:
        masks.publish(image_message(segment(frame_from_message(message)), message.header))

    node.create_subscription(Image, "image", answer, 1)  # a deeper queue would add to its latency
    executor = rclpy.executors.SingleThreadedExecutor()
    rclpy.spin(node, executor)


if __name__ == "__main__":
    main()
