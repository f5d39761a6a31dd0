"""A self-contained HTML page of tables, charts and pictures, with no script.

It is built as a tree of elements, so names from users can only ever be text.
"""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from plor_ros.evaluation.tables import Table, percent, row_shares
from plor_ros.io.atomic import write_atomically
from plor_ros.io.classes import Color
from plor_ros.io.images import encode_jpeg

FILE_NAME = "report.html"
LINE_COLORS: tuple[Color, ...] = ((0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167))

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1200px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
h3 { margin-bottom: .3em; font-size: 1em }
.wide { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2em .7em; text-align: right; border-bottom: 1px solid #eee }
th:first-child { text-align: left }
tbody th { font-weight: normal }
.matrix td { text-align: center; padding: .2em .3em; min-width: 2.2em }
.matrix thead th + th { writing-mode: vertical-rl; rotate: 180deg; padding: .4em 0;
                        text-align: left; font-weight: normal }
.gallery { display: flex; flex-wrap: wrap; gap: 8px }
figure { margin: 0; flex: 0 1 290px }
figure.large { flex-basis: 580px }
img { width: 100% }
figcaption { text-align: center; color: #555 }
.key { display: inline-block; margin-right: 1.2em }
.key i { display: inline-block; width: .9em; height: .9em; margin-right: .35em }
.note { background: #fff6dd; border-left: 4px solid #e6a700; padding: .4em .8em }
"""


class Picture(NamedTuple):
    caption: str
    address: str  # a data: URL
    large: bool = False


class Line(NamedTuple):
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    color: Color = LINE_COLORS[0]
    style: str = "-"  # matplotlib's, such as "--" or "o-"


def photo(caption: str, bgr: np.ndarray) -> Picture:
    return Picture(caption, _data_url("image/jpeg", encode_jpeg(bgr)))


def chart(
    caption: str, lines: Sequence[Line], x_label: str, y_label: str, unit_square: bool = False
) -> Picture:
    """Plot lines from zero up. Name them with `Page.key`: this font lacks many scripts."""
    from matplotlib.figure import Figure  # half a second to import

    figure = Figure(figsize=(3.2, 3.0) if unit_square else (6.4, 3.0))
    axes = figure.add_axes((0.17, 0.16, 0.79, 0.81) if unit_square else (0.1, 0.16, 0.88, 0.81))
    for line in lines:
        axes.plot(line.x, line.y, line.style, color=_css(line.color), linewidth=1.4)
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, None))
    if unit_square:
        axes.set(xlim=(0, 1.01), ylim=(0, 1.01), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    axes.grid(color="#e6e6e6")
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Type"]))
    return Picture(caption, _data_url("image/svg+xml", content.getvalue()), not unit_square)


class Page:
    def __init__(self, title: str) -> None:
        self._root = Element("html", lang="en")
        head = _add(self._root, "head")
        SubElement(head, "meta", charset="utf-8")
        SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
        _add(head, "title", title)
        _add(head, "style", _STYLE)
        self._body = _add(self._root, "body")
        self.heading(title, level=1)

    def heading(self, text: str, level: int = 2) -> None:
        _add(self._body, f"h{level}", text)

    def paragraph(self, text: str) -> None:
        _add(self._body, "p", text)

    def note(self, text: str) -> None:
        _add(self._body, "p", text, "note")

    def table(self, table: Table) -> None:
        self._table(table)

    def confusion_matrix(
        self, classes: Sequence[str], answers: Sequence[str], counts: np.ndarray
    ) -> None:
        """Show how each true class was answered, in per cent. `answers` starts with `classes`."""
        shares = row_shares(counts)
        rows = [
            [name, *(percent(share, ".0f") if share >= 0.005 else "" for share in row)]
            for name, row in zip(classes, shares, strict=True)
        ]
        table = self._table(Table(["truth \\ answer (%)", *answers], rows), "matrix")
        for index, cell in enumerate(table.iter("td")):
            row, column = divmod(index, len(answers))
            if cell.text:
                color = _css(LINE_COLORS[0 if row == column else 1])
                cell.set(
                    "style", f"background: {color}{round(150 * shares[row, column] ** 0.5):02x}"
                )

    def key(self, entries: Sequence[tuple[str, Color]]) -> None:
        line = _add(self._body, "p")
        for name, color in entries:
            entry = _add(line, "span", kind="key")
            SubElement(entry, "i", style=f"background: {_css(color)}").tail = name

    def gallery(self, pictures: Sequence[Picture]) -> None:
        gallery = _add(self._body, "div", kind="gallery")
        for picture in pictures:
            figure = _add(gallery, "figure", kind="large" if picture.large else "")
            SubElement(figure, "img", src=picture.address, alt=picture.caption)
            _add(figure, "figcaption", picture.caption)

    def save(self, folder: Path) -> Path:
        text = "<!doctype html>\n" + tostring(self._root, "unicode", method="html")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / FILE_NAME, text.encode(errors="replace"))
        return folder / FILE_NAME

    def _table(self, table: Table, kind: str = "") -> Element:
        element = _add(_add(self._body, "div", kind="wide"), "table", kind=kind)
        header = _add(_add(element, "thead"), "tr")
        for text in table.header:
            _add(header, "th", text)
        body = _add(element, "tbody")
        for cells in table.rows:
            row = _add(body, "tr")
            for column, text in enumerate(cells):
                _add(row, "td" if column else "th", text)
        return element


def _add(parent: Element, tag: str, text: str = "", kind: str = "") -> Element:
    element = SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = text
    return element


def _css(color: Color) -> str:
    return "#" + bytes(color).hex()


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
