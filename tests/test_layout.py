"""The layout shows the design: imports run one way, and a notebook's path tells its module."""

import ast
import json
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"data", "model", "datasets"},
    {"trees", "splits"},
    {"pruning"},
    {"engine"},
    {"decisions", "rules", "ensembles"},
    {"explain", "views", "io"},
    {"estimators"},
    {"evaluation", "widgets"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LAYER = {package: number for number, packages in enumerate(LAYERS) for package in packages}
MODULES = {
    ".".join(path.relative_to(ROOT / "dtlearn").with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted((ROOT / "dtlearn").rglob("*.py"))
    if path.stem != "_modidx" and ".ipynb_checkpoints" not in path.parts and path.stat().st_size
}
NOTEBOOKS = [path for path in sorted((ROOT / "nbs").rglob("*.ipynb")) if ".ipynb_checkpoints" not in path.parts]


def package_of(module):
    return module.split(".")[0]


def imports(module):
    """The full dotted name of everything that a module imports, also inside functions."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = ["dtlearn", *module.split(".")][: -node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def packages_used(module):
    ours = [name.split(".") for name in imports(module) if package_of(name) == "dtlearn"]
    return {parts[1] if parts[1:] and parts[1] in LAYER else "__init__" for parts in ours} - {package_of(module)}


def test_imports_run_one_way():
    assert {"model", "engine", "io"} <= packages_used("estimators.tree")
    upward = [(m, used) for m in MODULES for used in packages_used(m) if LAYER[used] > LAYER[package_of(m)]]
    assert upward == []


def test_packages_of_one_layer_form_no_cycle():
    graph = defaultdict(set)
    for module in MODULES:
        graph[package_of(module)] |= packages_used(module)
    assert set(TopologicalSorter(graph).static_order()) == set(LAYER)  # a cycle raises CycleError, which names it


def test_only_the_engine_compiles_and_starts_threads():
    """Kernels and helpers come from `engine.compiling`. An estimator may open the engine's pool, and warm up."""
    tuned = re.compile(r"(numba|threading|concurrent|multiprocessing|dtlearn\.engine\.compiling)\b|.*\.thread_pool$")
    found = {(package_of(module), name) for module in MODULES for name in imports(module) if tuned.match(name)}
    assert any(package == "engine" for package, _ in found)
    outside = [(package, name) for package, name in found if package != "engine"]
    allowed = ".thread_pool", ".compiling_everything"
    assert [(p, name) for p, name in outside if not (p == "estimators" and name.endswith(allowed))] == []


def module_by_path(notebook):
    parts = [re.sub(r"^\d+_", "", part) for part in notebook.relative_to(ROOT / "nbs").with_suffix("").parts]
    name = ".".join(parts).removeprefix("reference.").replace("public_names", "__init__")
    for_targets = {"practice.measures": "data.measures", "practice.survival": "data.survival"}
    elsewhere = {"cli.main": "__main__"} | for_targets
    return elsewhere.get(name, re.sub(r"^practice\.", "evaluation.", name))


def declared_module(notebook):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return (found := re.search(r"^#\| default_exp (\S+)", code, re.MULTILINE)) and found[1]


def test_a_notebooks_path_tells_its_module():
    declared = {notebook: module for notebook in NOTEBOOKS if (module := declared_module(notebook))}
    assert [(path.name, module) for path, module in declared.items() if module != module_by_path(path)] == []
    assert sorted(declared.values()) == sorted(MODULES)


def test_the_reference_has_a_module_for_each_page_and_no_numbers():
    pages = [path for path in NOTEBOOKS if path.is_relative_to(ROOT / "nbs" / "reference")]
    assert pages and all(map(declared_module, pages))
    assert [path for path in pages if any(part[0].isdigit() for part in path.relative_to(ROOT).parts)] == []
