"""The ROS 2 nodes and the plumbing that they share. Only this room imports rclpy."""
