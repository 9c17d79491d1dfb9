"""Run a chapter as far as its last widget, and record each widget that a cell ends with."""

import ast
import re
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from execnb.shell import CaptureShell
from fastcore.nbio import read_nb
from recording import Recording, needs_kernel, record

from dtlearn.widgets import Widget


def run(shell: CaptureShell, code: str) -> list[dict]:
    """The outputs, as a notebook stores them."""
    outputs = shell.run(code)
    if shell.exc:
        raise RuntimeError(f"This cell failed:\n{code}") from shell.exc
    return outputs


def statements(code: str) -> list[ast.stmt]:
    """No statements, if the cell has magics."""
    try:
        return ast.parse(code).body
    except SyntaxError:
        return []


def may_show_widget(cell: dict) -> bool:
    """A stored notebook has no result for a cell that ends with a widget, or only the widget's name."""
    results = [output["data"] for output in cell["outputs"] if output["output_type"] == "execute_result"]
    body = statements(cell["source"])
    ends_with_value = bool(body) and isinstance(body[-1], ast.Expr)
    is_unseen = all("application/vnd.jupyter.widget-view+json" in data for data in results)
    is_named = re.search(r"widgets\.|Widget\(", cell["source"])
    return ends_with_value and is_unseen and bool(is_named or isinstance(body[-1].value, ast.Name))


def record_chapter(path: Path) -> dict[str, Recording | None]:
    """By the id of the cell. None stands for a widget that needs a kernel."""
    cells = [c for c in read_nb(path).cells if c.cell_type == "code" and "#| eval: false" not in c.source]
    if not (places := [place for place, cell in enumerate(cells) if may_show_widget(cell)]):
        return {}
    found, asked, done = {}, [], 0
    shell = CaptureShell()
    with chdir(path.parent), patch.object(Widget, "snapshot", lambda widget, **values: asked.append((widget, values))):
        for place in places:
            for cell in cells[done : place + 1]:
                run(shell, cell.source)
            widget, done = shell.result, place + 1
            if not isinstance(widget, Widget):
                continue
            while done < len(cells) and ".snapshot(" in cells[done].source and done not in places:
                run(shell, cells[done].source)
                done += 1
            named = [values for owner, values in asked if owner is widget]
            found[cells[place].id] = None if needs_kernel(widget) else record(widget, named)
    return found
