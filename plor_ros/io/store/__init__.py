"""The trainer's store: a folder of frames, labels in order, and model versions."""
