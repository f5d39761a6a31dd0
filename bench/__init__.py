"""Every published figure, measured again: `python -m bench [SECTION ...]`."""
