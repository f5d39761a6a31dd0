"""Learning from strokes while the robot runs. docs/teaching-method.md explains how."""
