"""What a label image can say, and how large an input may be."""

from plor_ros.errors import InputError

UNKNOWN = 255  # in a result: no answer. In training data: unlabelled
MAX_CLASSES = 255
MAX_PIXELS = 64_000_000
MIN_BOX_AREA = 0.001  # of the frame, by default: smaller regions are mostly specks


def check_frame_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise InputError(f"the frame is empty ({width}x{height})")
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
