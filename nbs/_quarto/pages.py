"""From a notebook to a page of Quarto's Markdown.

Quarto can read notebooks itself, but it then loads scripts from a CDN for each page that has a table.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from jinja2 import Environment, FileSystemLoader
from recording import Recording
from running import statements

from dtlearn.views.svg import image_html

TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
FENCED = r"(?ms)(^ *```.*?^ *```$)"


def front_matter(title: str, **more: object) -> str:
    fields = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in more.items())
    return f"---\ntitle: {json.dumps(title, ensure_ascii=False)}\n{fields}---\n"


def fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"


def raw(html: str) -> str:
    return fenced(html, "{=html}")


def folded(summary: str, code: str) -> str:
    opening = raw(f'<details class="fold"><summary>{summary}</summary>')
    return "\n\n".join([opening, fenced(code, "python"), raw("</details>")])


def is_check(statement: ast.stmt) -> bool:
    """An assertion, or a loop that only leads up to some."""
    if isinstance(statement, ast.For | ast.With):
        return is_check(statement.body[-1]) and not re.search(r"print\(|display\(|append\(", ast.unparse(statement))
    return isinstance(statement, ast.Assert)


def is_exercise_check(code: str) -> bool:
    return any(ast.unparse(statement).startswith("check(") for statement in statements(code))


def code_blocks(source: str, outputs: Sequence[Mapping] = ()) -> Iterator[str]:
    """What a reader can skip is folded where it stands, so the code still runs from top to bottom."""
    code = re.sub(r"(?m)^#\|.*\n?", "", source).strip()
    body, lines = statements(code), code.splitlines()
    has_plot = any("image/png" in output.get("data", {}) for output in outputs)
    if body and all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in body):
        yield folded("Imports", code)
    elif "#| export" not in source and has_plot and re.search(r"\b(plt|ax|axes|styled_axes|Figure)\b", code):
        yield folded("Plotting code", code)
    elif is_exercise_check(code):
        yield folded("The check, to run in the notebook", code)
    elif any(map(is_check, body)):
        start = 0
        for checks, run in groupby(body, is_check):
            end = list(run)[-1].end_lineno
            block, start = "\n".join(lines[start:end]), end
            yield folded("Assertions", block) if checks else fenced(block, "python")
    elif code:
        yield fenced(code, "python")


def output_block(output: Mapping) -> str:
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if "text/html" in data:
        block = raw(data["text/html"])
    elif "image/svg+xml" in data:
        block = raw(image_html(data["image/svg+xml"], "A drawing"))
    elif "image/png" in data:
        block = raw(f'<img alt="A plot" src="data:image/png;base64,{data["image/png"].strip()}">')
    elif "text/markdown" in data:
        block = data["text/markdown"]
    else:
        text = "".join(output.get("text", data.get("text/plain", "")))
        block = fenced(re.sub(r"\x1b\[[\d;]*m", "", text), "")
    return f"::: cell-output\n{block}\n:::"


def widget_block(recording: Recording | None, name: str, folder: Path, notebook: str) -> str:
    """The recording goes into a script beside the page, which a browser may load even from a disk."""
    if recording:
        (folder / f"{name}.js").write_text(f'playWidget("{name}", "{recording["data"]}");\n')
    return raw(TEMPLATES.get_template("widget.html").render(id=name, recording=recording, notebook=notebook))


def pandoc_anchor(anchor: str) -> str:
    """From JupyterLab's anchor for a heading to Pandoc's."""
    return re.sub(r"^[\W\d_]+|[^\w.-]", "", unquote(anchor)).lower()


def number_of(path: Path) -> str:
    """`2_splits/04_continuous` is chapter 2.4."""
    found = re.fullmatch(r"(\d+)_\w+/(\d+)_\w+", f"{path.parent.name}/{path.stem}")
    return f"{found[1]}.{int(found[2])}" if found else ""


def title_of(path: Path) -> str:
    first = "".join(json.loads(path.read_text(encoding="utf-8"))["cells"][0]["source"])
    return f"{number_of(path)} {first.splitlines()[0].removeprefix('# ')}".strip()


class Prose:
    """The text of one page, with its sections numbered and its links mended. `links` gives the address of a name."""

    def __init__(self, number: str, links: Mapping[str, str]) -> None:
        self.number = number
        self.links = links
        self.sections = 0

    def __call__(self, text: str) -> str:
        parts = re.split(FENCED, text)
        return "".join(part if k % 2 else self.mend(part) for k, part in enumerate(parts))

    def mend(self, text: str) -> str:
        text = re.sub(r"(\]\((?:[\w./]+\.ipynb)?#)([^)]+)", lambda m: m[1] + pandoc_anchor(m[2]), text)
        text = re.sub(r"(\]\([\w./]+)\.ipynb(?=[#)])", r"\1.qmd", text)
        text = re.sub(r"(?m)^#+ .*|\[[^][]*\]\([^)]*\)|`([^`\n]+)`", self.link, text)
        return re.sub(r"(?m)^## (.*)", self.heading, text) if self.number else text

    def link(self, found: re.Match) -> str:
        name = re.fullmatch(r"(?:\w+\.)*(\w+)(?:[(=].*)?", found[1] or "")
        return f"[{found[0]}]({self.links[name[1]]})" if name and name[1] in self.links else found[0]

    def heading(self, found: re.Match) -> str:
        self.sections += 1
        anchor = pandoc_anchor(found[1].replace(" ", "-"))
        return f"## [{self.number}.{self.sections}]{{.header-section-number}} {found[1]} {{#{anchor}}}"


def write_page(
    notebook: Path, page: Path, download: str, links: Mapping[str, str], widgets: Mapping[str, Recording | None]
) -> None:
    """`download` is the notebook's address, and `widgets` holds the recordings by the id of their cell."""
    cells, prose = json.loads(notebook.read_text(encoding="utf-8"))["cells"], Prose(number_of(notebook), links)
    page.parent.mkdir(parents=True, exist_ok=True)
    blocks = [front_matter(title_of(notebook))]
    blocks.append(raw(f'<a class="download" href="{download}" download>Download this notebook</a>'))
    moves = False  # whether the last cell of code was a widget that moves
    for cell in cells:
        source, outputs = "".join(cell["source"]), cell.get("outputs", [])
        if cell["cell_type"] == "markdown":
            blocks.append(prose(source.partition("\n")[2] if cell is cells[0] else source))
            continue
        if not (moves and re.fullmatch(r"\w+\.snapshot\(\)", source)):  # which would repeat the widget's picture
            blocks += code_blocks(source, outputs)
            stills = [output_block(output) for output in outputs if not is_widget(output)]
            if cell["id"] in widgets:
                blocks.append(widget_block(widgets[cell["id"]], f"{page.stem}-{cell['id']}", page.parent, download))
            if stills and ".snapshot(" in source and any(widgets.values()):
                blocks.append(raw('<p class="widget-note">A still picture:</p>'))
            blocks += [] if is_exercise_check(source) else stills
        moves = bool(widgets.get(cell["id"]))
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def is_widget(output: Mapping) -> bool:
    return "application/vnd.jupyter.widget-view+json" in output.get("data", {})
