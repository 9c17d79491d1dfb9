"""Build the static site in `_docs/`: write its pages to `_proc/`, let Quarto render them, and link names in code."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from api import addresses, public_names, write_api
from pages import number_of, write_page
from running import record_chapter

HERE = Path(__file__).resolve().parent
NBS, STAGE, SITE = HERE.parent, HERE.parents[1] / "_proc", HERE.parents[1] / "_docs"


def code_of(path: Path) -> str:
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def stage_notebook(path: Path) -> None:
    """The outputs are the stored ones. Only the widgets are run, and not those of the reference manual."""
    name = path.relative_to(NBS)
    root, copy = "../" * (len(name.parts) - 1), STAGE / "notebooks" / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, copy)
    widgets = {} if name.parts[0] == "reference" else record_chapter(path)
    for recording in filter(None, widgets.values()):
        print(f"{name}: {recording['states']:,} states in {len(recording['data']) / 1000:.0f} kB", flush=True)
    links = {name: root + address for name, address in addresses(code_of(path)).items()}
    write_page(path, STAGE / name.with_suffix(".qmd"), f"{root}notebooks/{name.as_posix()}", links, widgets)


def sidebar() -> list[object]:
    """A section for each folder, so that a new chapter appears by itself."""

    def section(title: str, folder: Path) -> dict[str, object]:
        pages = [path.relative_to(STAGE).as_posix() for path in sorted(folder.glob("*.qmd"))]
        inner = [section(path.name, path) for path in sorted(folder.iterdir()) if path.is_dir()]
        return {"section": title, "contents": [*pages, *inner]}

    titles = {"8_engine": "8. Appendix: the engine"}
    parts = [section(titles.get(p.name, p.name.replace("_", ". ").title()), p) for p in sorted(STAGE.glob("[0-9]_*"))]
    others = sorted(path.name for path in STAGE.glob("*.qmd") if path.stem != "index")
    return ["index.qmd", *parts, *others, "api/index.qmd", section("Reference manual", STAGE / "reference")]


def stage() -> None:
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(NBS / "images", STAGE / "images")
    for name in "_quarto.yml", "style.css", "widget.css", "widget.js", "search.js":
        shutil.copy(HERE / name, STAGE)
    notebooks = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
    for path in notebooks:
        stage_notebook(path)
    write_api(STAGE / "api", {path: code_of(path) for path in notebooks if number_of(path)})
    (STAGE / "sidebar.yml").write_text(json.dumps({"website": {"sidebar": {"contents": sidebar()}}}, indent=2))


def link_code(html: str, root: str) -> str:
    """Link each `dt.name` in the highlighted code of a page. Markdown has no way to say this."""
    names = public_names()

    def link(found: re.Match) -> str:
        full = f"dtlearn.{found[1]}"
        return f'<a class="name" href="{root}api/{full}.html">{found[0]}</a>' if full in names else found[0]

    def link_block(block: re.Match) -> str:
        return re.sub(r"\bdt\.((?:datasets\.|widgets\.)?\w+)", link, block[0])

    return re.sub(r'(?s)<code class="sourceCode python">.*?</code>', link_block, html)


def render() -> None:
    subprocess.run(["quarto", "render", str(STAGE)], check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGE / "_docs", SITE)
    for page in SITE.rglob("*.html"):
        root = "../" * (len(page.relative_to(SITE).parts) - 1)
        page.write_text(link_code(page.read_text(encoding="utf-8"), root), encoding="utf-8")


if __name__ == "__main__":
    stage()
    render()
