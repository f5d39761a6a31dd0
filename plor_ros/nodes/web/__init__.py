"""The teaching page and its server. No ROS."""

DEFAULT_PORT = 8470
