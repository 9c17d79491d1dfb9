"""Run a widget over its controls' values, so that a page can show the results without a kernel.

A recording is a tree with a level for each control. A node lists the control's *stops*, and each stop leads to a node
for the next control, or at last to a picture. So one control may change the range of another. `widget.js` walks it.
"""

import base64
import gzip
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations, count, islice
from typing import TypedDict

import ipywidgets as ui

from dtlearn.widgets.base import NamedSlider, Widget

MOST_STATES, MOST_BYTES = 1200, 3_000_000  # for one widget

# In the order of the tree's levels: a menu may change what a slider offers, but not the other way round.
KINDS = {
    ui.Dropdown: "menu",
    ui.Checkbox: "box",
    ui.SelectMultiple: "boxes",
    ui.SelectionSlider: "slider",
    ui.IntSlider: "slider",
    ui.FloatSlider: "slider",
}
Stop = int | tuple[int, ...]  # a position among a control's values, or several for a SelectMultiple


class Node(TypedDict):
    range: int  # the same for nodes whose control runs over the same values
    labels: list[str]  # of the stops or, for "boxes", of the boxes
    stops: list[Stop]
    start: int
    next: list["Node | int"]


def kind_of(control: ui.ValueWidget) -> str | None:
    return next((kind for base, kind in KINDS.items() if isinstance(control, base)), None)


def needs_kernel(widget: Widget) -> bool:
    """A subclass, such as the editor, has more state than its controls. And no list holds all that can be typed."""
    return type(widget) is not Widget or not all(map(kind_of, widget.controls.values()))


def values_of(control: ui.ValueWidget) -> Sequence[object]:
    if isinstance(control, ui.Checkbox):
        return False, True
    if isinstance(control, ui.IntSlider):
        return range(control.min, control.max + 1, control.step)
    if isinstance(control, ui.FloatSlider):
        steps = int((control.max - control.min) / control.step + 1e-9)
        return [round(control.min + k * control.step, 10) + 0.0 for k in range(steps + 1)]
    return control._options_values


def label_of(control: ui.ValueWidget, position: int) -> str:
    if hasattr(control, "options"):
        return control._options_labels[position]
    value = values_of(control)[position]
    return control.name_of(value) if isinstance(control, NamedSlider) else f"{value:,.10g}"


def size_of(control: ui.ValueWidget) -> int:
    return 2 ** len(control.options) if kind_of(control) == "boxes" else len(values_of(control))


def stop_of(control: ui.ValueWidget, value: object) -> Stop | None:
    values = values_of(control)
    if kind_of(control) == "boxes":
        return tuple(k for k, item in enumerate(values) if item in value)
    if isinstance(control, ui.FloatSlider):
        return min(range(len(values)), key=lambda k: abs(values[k] - value))
    return values.index(value) if value in values else None


def share_of(controls: Sequence[ui.ValueWidget], budget: int) -> int:
    """How many stops the first control may have. Menus stay whole if they can, and the others share equally."""
    if kind_of(controls[0]) in ("menu", "box"):
        return max(min(2, budget), budget // math.prod(min(size_of(later), 3) for later in controls[1:]))
    if len(controls) > 2:  # equal shares would leave none of them smooth
        return math.isqrt(budget)
    sizes = [size_of(control) for control in controls]
    return next(n for n in count(1) if n >= sizes[0] or math.prod(min(size, n + 1) for size in sizes) > budget)


def subsets(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def choose_stops(control: ui.ValueWidget, most: int, wanted: Sequence[Stop]) -> list[Stop]:
    """The wanted stops, and then the smallest sets of boxes, or the ends and evenly spaced round values."""
    values = values_of(control)
    if kind_of(control) == "boxes":  # a reader ticks one box at a time, so a wanted set needs the sets on the way to it
        ways = [stop[:size] for stop in wanted for size in range(len(stop))]
        return list(dict.fromkeys([*wanted, *ways, *islice(subsets(range(len(values))), most)]))[:most]
    first = round(control.min / control.step) if hasattr(control, "step") else 0
    for stride in (digit * 10**power for power in count() for digit in (1, 2, 5)):
        regular = range(-first % stride, len(values), stride)
        stops = list(dict.fromkeys([*wanted, 0, len(values) - 1, *regular]))
        if len(stops) <= most or stride > len(values):
            return sorted(stops[:most])


class Recorder:
    """`named` holds settings that the text speaks of. They come first when stops must be left out."""

    def __init__(self, widget: Widget, named: Sequence[Mapping[str, object]], states: int) -> None:
        self.widget = widget
        self.named = named
        self.names = sorted(widget.controls, key=lambda name: [*KINDS.values()].index(kind_of(widget.controls[name])))
        self.pictures: list[str] = []
        self.ranges: dict[tuple[int, str, str], int] = {}
        self.complete = True
        opening = self.settings(self.names)
        self.tree = self.explore(self.names, states)
        widget.set(**opening)

    def settings(self, names: Sequence[str]) -> dict[str, object]:
        return {name: self.widget.controls[name].value for name in names}

    def explore(self, names: Sequence[str], budget: int) -> Node | int:
        if not names:
            self.pictures.append(self.widget.html)
            return len(self.pictures) - 1
        name, *later = names
        controls = [self.widget.controls[name] for name in names]
        control = controls[0]
        values, start, boxes = values_of(control), stop_of(control, control.value), kind_of(control) == "boxes"
        named = [stop_of(control, settings[name]) for settings in self.named if name in settings]
        stops = choose_stops(control, share_of(controls, budget), [start, *(s for s in named if s is not None)])
        self.complete &= len(stops) == size_of(control)
        labels = [label_of(control, position) for position in (range(len(values)) if boxes else stops)]
        ends = len(values), label_of(control, 0), label_of(control, len(values) - 1)
        range_ = self.ranges.setdefault(ends, len(self.ranges))
        below, limit = {}, len(self.pictures) + budget
        for stop in sorted(stops, key=lambda stop: stop != start):
            self.widget.set(**{name: tuple(values[k] for k in stop) if boxes else values[stop]})
            before, left = self.settings(later), limit - len(self.pictures)
            share = left // (len(stops) - len(below))
            if stop == start and kind_of(control) == "menu":  # the text speaks of this choice, so it may take half
                share = max(share, min(left // 2, left - len(stops) + 1))
            below[stop] = self.explore(later, share)
            if later:
                self.widget.set(**before)
        nodes = [below[stop] for stop in stops]
        return Node(range=range_, labels=labels, stops=stops, start=stops.index(start), next=nodes)

    def packed(self) -> str:
        """Pictures share most of their tags. Each is stored once, and a picture is the steps between their numbers."""
        tags: dict[str, int] = {}
        numbers = [[tags.setdefault(tag, len(tags)) for tag in re.split("(?=<)", html)] for html in self.pictures]
        steps = [[now - before for before, now in zip([0, *row], row, strict=False)] for row in numbers]
        controls = [self.widget.controls[name] for name in self.names]
        about = [{"label": c.description.removesuffix(" (Ctrl-click for more)"), "kind": kind_of(c)} for c in controls]
        content = {"controls": about, "tree": self.tree, "tags": list(tags), "pictures": steps}
        text = json.dumps(content, separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


class Recording(TypedDict):
    opening: str  # the picture that shows before any script has run
    data: str
    states: int
    complete: bool  # whether every setting is there


def record(
    widget: Widget, named: Sequence[Mapping[str, object]] = (), states: int = MOST_STATES, size: int = MOST_BYTES
) -> Recording:
    """At most so many states in so many bytes. The widget is left as it was."""
    opening = widget.html
    if "base64," in opening:  # PNG images share nothing, so their number is known before the slow work
        states = min(states, max(1, size // len(opening)))
    while True:
        recorder = Recorder(widget, named, states)
        data, used = recorder.packed(), len(recorder.pictures)
        if len(data) <= size:
            return Recording(opening=opening, data=data, states=used, complete=recorder.complete)
        if used == 1:
            raise ValueError(f"One picture of this widget takes {len(data):,} bytes, and the budget is {size:,}.")
        states = max(1, int(0.8 * used * size / len(data)))
