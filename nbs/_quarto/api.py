"""A page for each public name, from its docstring and `examples.toml`."""

import inspect
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from execnb.shell import CaptureShell
from pages import fenced, front_matter, output_block, title_of
from running import run

import dtlearn as dt

HERE = Path(__file__).parent
EXAMPLES = tomllib.loads((HERE / "examples.toml").read_text(encoding="utf-8"))
MODULES = dt, dt.datasets, dt.widgets


def public_names() -> dict[str, Callable]:
    found = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in sorted(m.__all__, key=str.lower)}
    return {name: thing for name, thing in found.items() if not inspect.ismodule(thing)}


def addresses(code: str) -> dict[str, str]:
    """Where the names in a chapter's text lead, from the site's root. `code` is all the chapter's code.

    A method or parameter leads to the class that the chapter uses most. Plain words among them, such as `fit`, are
    left alone, and so is whatever the chapter defines for itself.
    """
    names, found = public_names(), {}
    for full in sorted(names, key=lambda full: (code.count(full.rpartition(".")[2]), full.endswith("C45Classifier"))):
        if inspect.isclass(cls := names[full]):
            own = [name for name in dir(cls) if is_documented(cls, name)]
            inner = [name for name in [*inspect.signature(cls).parameters, *own] if "_" in name]
            found |= {
                name: f"api/{full}.qmd#{name}" for name in inner if name in own or f"{{#{name}}}" in as_markdown(cls)
            }
    found |= {full.rpartition(".")[2]: f"api/{full}.qmd" for full in names}
    defined = re.findall(r"(?m)^(?:def |class )(\w+)|^(\w+)(?:, (\w+))? = ", code)
    return {name: address for name, address in found.items() if not any(name in names for names in defined)}


def as_markdown(thing: object, heading: str = "##") -> str:
    """A docstring. Its underlined sections become lists of definitions, and only `code` keeps a special meaning."""
    text = re.sub(r"(`[^`]*`)|([\\*<>$@\[\]{}|])", lambda m: m[1] or f"\\{m[2]}", inspect.getdoc(thing) or "")
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [re.sub(r"(?m)^ +", "", summary)]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts.append(f"{heading} {title}")
        for term, meaning in re.findall(r"^(\S.*)((?:\n +.*)*)", body, flags=re.MULTILINE):
            names, colon, kind = term.partition(" : ")
            if re.fullmatch(r"\w+(, \w+)*", names):
                term = ", ".join(f"[`{name}`]{{#{name}}}" for name in names.split(", ")) + colon + kind
                parts.append(f"{term}\n:   {' '.join(meaning.split()) or '<!-- -->'}")
            else:
                parts.append(f"{term} {' '.join(meaning.split())}")
    return "\n\n".join(parts)


def call_of(name: str, thing: Callable) -> str:
    """The signature without annotations, with a line for each parameter if it is long."""
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values() if p.name != "self"
    ]
    call = name + str(inspect.Signature(parameters))
    if len(call) > 80:
        call = re.sub(r", (?=\*|\w+(?:=|, |\)$))", ",\n    ", call).replace("(", "(\n    ", 1)[:-1] + ",\n)"
    return f"```python\n{call}\n```"


def is_member(cls: type, name: str) -> bool:
    """A public method or property."""
    member = inspect.getattr_static(cls, name)
    return not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))


def is_documented(cls: type, name: str) -> bool:
    """A member that this library defines."""
    owner = next(base for base in cls.__mro__ if name in vars(base))
    is_ours = owner.__module__.startswith("dtlearn") and not re.fullmatch(r"set_\w+_request", name)
    return is_ours and is_member(cls, name) and hasattr(cls, name)


def members(cls: type) -> Iterator[str]:
    """Those that scikit-learn defines are only named."""
    own = [name for name in dir(cls) if is_documented(cls, name)]
    yield "## Methods and properties"
    for name in own:
        member = getattr(cls, name)
        yield f"### `{name}`\n\n{call_of(name, member) if callable(member) else ''}\n\n{as_markdown(member, '####')}"
    if hasattr(cls, "get_params"):
        inherited = [f"`{name}`" for name in dir(cls) if name not in own and is_member(cls, name)]
        yield f"### From scikit-learn\n\n{', '.join(inherited)}"


def example(name: str) -> Iterator[str]:
    """It is run, so that the page shows today's result."""
    chapter, code = EXAMPLES[name]["chapter"], f"import dtlearn as dt\n\n{EXAMPLES[name]['example']}"
    yield f"The chapter [{title_of(HERE.parent / f'{chapter}.ipynb')}](../{chapter}.qmd) teaches the method."
    yield f"## Example\n\n{fenced(code, 'python')}"
    yield from map(output_block, run(CaptureShell(), code))


def page_of(full: str, chapters: Mapping[Path, str]) -> str:
    """`chapters` holds the code of each."""
    thing, name = public_names()[full], full.rpartition(".")[2]
    summary, heading, sections = as_markdown(thing).partition("\n\n## ")
    page = [front_matter(full), summary]
    if name in EXAMPLES:
        page += [*example(name), "## Signature"]
    page += [call_of(name, thing), heading + sections, *(members(thing) if inspect.isclass(thing) else [])]
    if users := [path for path, code in chapters.items() if re.search(rf"dt\.(\w+\.)?{name}\b", code)]:
        links = [f"[{title_of(path)}](../{path.parent.name}/{path.stem}.qmd)" for path in users]
        page.append(f"## Chapters that use it\n\n{' · '.join(links)}")
    return "\n\n".join(page)


def write_api(folder: Path, chapters: Mapping[Path, str]) -> None:
    folder.mkdir()
    index = [front_matter("Public names A–Z")]
    for module in MODULES:
        index.append(f"\n## `{module.__name__}`\n\n| Name | Summary |\n|---|------|")
        for full, thing in public_names().items():
            if full.rpartition(".")[0] == module.__name__:
                (folder / f"{full}.qmd").write_text(page_of(full, chapters), encoding="utf-8")
                summary = as_markdown(thing).partition("\n")[0]
                index.append(f"| [`{full.rpartition('.')[2]}`]({full}.qmd) | {summary} |")
    (folder / "index.qmd").write_text("\n".join(index), encoding="utf-8")
