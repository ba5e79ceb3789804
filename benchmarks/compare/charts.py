"""The results as SVG bar charts."""
import math
from collections.abc import Sequence
from xml.etree import ElementTree

from results import OURS, Row
from table import name_of, number, ratio

WIDTH = 800
LEFT = 290  # Where the bars start, after their labels.
LENGTH = 430
LINE = 18
AHEAD, BEHIND, PEER, RULE = "#1f6fb2", "#c8553d", "#9aa5ae", "#d8dde1"


class Canvas:
    """A chart drawn line by line from the top."""

    def __init__(self, title: str, title_size: int = 12) -> None:
        self.root = ElementTree.Element(
            "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "12"})
        ElementTree.SubElement(self.root, "title").text = title
        ElementTree.SubElement(self.root, "rect", width="100%", height="100%", rx="8", fill="white")
        self.y: float = 12 + title_size
        self.text(16, title).attrib |= {"font-weight": "bold", "font-size": str(title_size)}
        self.y += LINE * 1.5

    def text(self, x: float, words: str, anchor: str = "start") -> ElementTree.Element:
        element = ElementTree.SubElement(self.root, "text", {"text-anchor": anchor}, x=f"{x:.1f}", y=f"{self.y:.1f}")
        element.text = words
        return element

    def box(self, left: float, right: float, colour: str, height: float = LINE - 4) -> None:
        ElementTree.SubElement(self.root, "rect", x=f"{min(left, right):.1f}", y=f"{self.y - 11:.1f}",
                               width=f"{max(abs(right - left), 1):.1f}", height=f"{height:.1f}", fill=colour)

    def bar(self, label: str, start: float, end: float, colour: str, value: str) -> None:
        self.text(LEFT - 8, label, "end")
        self.box(start, end, colour)
        self.text(max(start, end) + 6, value)
        self.y += LINE

    def finish(self) -> str:
        self.root.set("viewBox", f"0 0 {WIDTH} {self.y:.0f}")
        self.root.set("width", str(WIDTH))
        ElementTree.indent(self.root)
        return ElementTree.tostring(self.root, encoding="unicode") + "\n"


def caption(row: Row) -> str:
    return f"{row.case.label}, procs={row.case.procs}"


def lead_chart(rows: Sequence[Row]) -> str:
    """One bar for each case, on a logarithmic scale that grows from 1x."""
    leads = [(row, math.log2(lead)) for row in rows if (lead := row.lead())]
    least = math.floor(min([0.0, *(power for _, power in leads)]))
    most = math.ceil(max([1.0, *(power for _, power in leads)]))

    def position(power: float) -> float:
        return LEFT + LENGTH * (power - least) / (most - least)

    canvas = Canvas("plait's lead: the best peer's figure divided by plait's")
    for tick in range(least, most + 1):
        canvas.text(position(tick), f"{2 ** tick:g}x", "middle")
    canvas.y += LINE
    for tick in range(least, most + 1):
        canvas.box(position(tick), position(tick), RULE, LINE * len(leads))
    for row, power in leads:
        canvas.bar(caption(row), position(0), position(power), AHEAD if power >= 0 else BEHIND, ratio(row.lead()))
    return canvas.finish()


def figures_chart(rows: Sequence[Row]) -> str:
    """For each case, one bar for each program, on the case's own linear scale."""
    canvas = Canvas("Each program's figure: shorter is better")
    for row in rows:
        canvas.text(16, f"{caption(row)} ({row.unit})").set("font-weight", "bold")
        canvas.y += LINE
        longest = max(row.figures.values(), default=0) or 1
        for who, figure in row.figures.items():
            canvas.bar(name_of(who), LEFT, LEFT + LENGTH * figure / longest, AHEAD if who == OURS else PEER,
                       number(figure))
        canvas.y += LINE / 2
    return canvas.finish()
