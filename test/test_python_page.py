"""The examples of docs/python.md run as they are printed."""

import re
import shutil
from pathlib import Path

import cv2
from on_disk import write_folder
from synthetic import CLASSES, scene

PAGE = Path(__file__).parent.parent / "docs" / "python.md"


def test_the_examples_run(paper_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(paper_model, "street.plor")
    cv2.imwrite("street.jpg", scene(50)[0])
    write_folder(tmp_path / "street" / "train")
    write_folder(tmp_path / "street" / "test")
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert all(f"{name} Box(left=" in printed for name in CLASSES)
    assert cv2.imread("overlay.jpg").shape == (180, 240, 3)
