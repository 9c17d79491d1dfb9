"""Arrays drawn as strips of boxes, for the figures of this part."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.patches import Rectangle

from dtlearn.views.style import BLUE, GREEN, GREY, ORANGE, PINK, styled_axes

COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY)
PITCH = 2.0  # from one strip to the next, in boxes


class Strip(NamedTuple):
    label: str
    items: Sequence[object]
    colours: Sequence[int] | None = None  # a position in COLOURS for each item; -1 is grey
    sources: Sequence[int] = ()  # for each item, the box that it came from in the strip above


def draw_strips(*strips: Strip) -> None:
    width = max(len(strip.items) for strip in strips)
    height = PITCH * (len(strips) - 1) + 1
    ax = styled_axes(size=(2.2 + 0.42 * width, 0.2 + 0.32 * height))
    for level, strip in enumerate(strips):
        y = -PITCH * level
        ax.text(-0.8, y, strip.label, ha="right", va="center")
        for x, item in enumerate(strip.items):
            colour = COLOURS[-1 if strip.colours is None else strip.colours[x]]
            ax.add_patch(Rectangle((x - 0.46, y - 0.46), 0.92, 0.92, facecolor=(colour, 0.3), edgecolor=colour))
            ax.text(x, y, str(item), ha="center", va="center")
            if len(strip.sources):
                ax.plot([strip.sources[x], x], [y + PITCH - 0.46, y + 0.46], color=colour, linewidth=1)
    ax.set(xlim=(-0.6, width - 0.4), ylim=(0.4 - height, 0.6))
    ax.set_axis_off()
