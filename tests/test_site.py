"""The parts of the static site that need no Quarto: recorded widgets in Chromium, and the pages' Markdown."""

import inspect
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import api
import ipywidgets as ui
import numpy as np
import pages
import pytest
from build_site import link_code
from playwright.sync_api import expect
from recording import needs_kernel, record
from running import record_chapter

import dtlearn as dt
from dtlearn.widgets.base import Widget, menu, picker, slider

NBS = Path(__file__).parents[1] / "nbs"
MELONS, GAPS = dt.datasets.load_watermelon("3.0"), dt.datasets.load_watermelon("2.0a")
W = dt.widgets

# A widget, what a reader does to the controls by their labels, and the same settings in Python.
CONCEPTS = {
    "entropy": (W.class_mix, {"share": "0.9"}, {"share": 0.9}),
    "gain ratio": (
        lambda: W.attribute_ranking(*MELONS),
        {"measure": "gain_ratio", "add the row number": True},
        {"measure": "gain_ratio", "row_number": True},
    ),
    "continuous splits": (
        lambda: W.threshold_slider(*MELONS, column="density"),
        {"column": "sugar", "threshold": "0.2045"},
        {"column": "sugar", "cut": 8},
    ),
    "missing weights": (
        lambda: W.fractional_weights(*GAPS, column="texture"),
        {"more values missing": "7"},
        {"blanked": 7},
    ),
    "pruning": (
        lambda: W.pruning_steps(*MELONS),
        {"method": "cost-complexity pruning (CART)", "step": "1"},
        {"method": "cost_complexity", "step": 1},
    ),
    "multivariate": (lambda: W.oblique_line(*MELONS), {"angle": "120", "shift": "-0.1"}, {"angle": 120, "shift": -0.1}),
    "bagging": (lambda: W.bagging(*MELONS, n_estimators=10), {"trees": "4"}, {"trees": 4}),
    "boosting": (lambda: W.boosting(*MELONS, n_estimators=5), {"trees": "3"}, {"trees": 3}),
}


@pytest.fixture
def show(page, tmp_path):
    """Open a recording from the disk, as the site holds it, with the network off."""

    def show(recording):
        block = pages.widget_block(recording, "w", tmp_path, "chapter.ipynb").strip("`").removeprefix("{=html}")
        ours = (NBS / "_quarto").as_uri()
        head = f'<meta charset="utf-8"><link rel="stylesheet" href="{ours}/widget.css">'
        (tmp_path / "w.html").write_text(
            f'<!doctype html>{head}<script src="{ours}/widget.js"></script>{block}', "utf-8"
        )
        page.context.set_offline(True)
        page.goto((tmp_path / "w.html").as_uri())
        page.wait_for_selector(".widget-controls label" if recording else ".needs-kernel")
        return page

    return show


@pytest.fixture(scope="module")
def elsewhere():
    """Cells run in an IPython shell, which takes over parts of its process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def move(page, label, to):
    control = page.get_by_label(label, exact=True)
    if isinstance(to, bool):
        control.set_checked(to)
    elif control.get_attribute("type") == "range":
        control.press("Home")
        for _ in range(int(control.get_attribute("max"))):
            if control.get_attribute("aria-valuetext") != to:
                page.keyboard.press("ArrowRight")
        assert control.get_attribute("aria-valuetext") == to
    else:
        control.select_option(label=to)


def shows(page, html):
    """Apart from the size of its drawings."""
    wanted = page.evaluate("html => Object.assign(document.createElement('div'), {innerHTML: html}).innerHTML", html)
    shown = page.locator(".widget-picture").inner_html()
    return re.sub("<(svg|div)[^>]*>", "", shown) == re.sub("<(svg|div)[^>]*>", "", wanted)


@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_concept_moves_offline_and_shows_what_python_draws(show, concept):
    make, moves, settings = CONCEPTS[concept]
    widget = make()
    opening = widget.html
    recording = record(widget, [settings], states=40 if concept != "continuous splits" else 64)
    assert widget.html == opening != widget.set(**settings).html
    for width in 1300, 390:
        page = show(recording)
        page.set_viewport_size({"width": width, "height": 800})
        assert shows(page, opening)
        for label, to in moves.items():
            move(page, label, to)
        assert shows(page, widget.html)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_menu_resets_a_slider_only_if_its_range_changes(show):
    widget = W.threshold_slider(*MELONS, column="density")
    page = show(record(widget))
    move(page, "threshold", "0.6005")
    move(page, "criterion", "gini")
    expect(page.locator("output")).to_have_text("0.6005")
    move(page, "column", "sugar")
    assert shows(page, widget.set(column="sugar", criterion="gini").html)
    expect(page.locator("output")).to_have_text("0.126")


def test_boxes_reach_a_named_set_and_refuse_one_that_was_not_recorded(show):
    widget = Widget(lambda some: ["+".join(some)], some=picker("some", ["a", "b", "<i>c", "d", "e", "f"]))
    page = show(record(widget, [{"some": ("a", "<i>c", "f")}], states=10))
    for label in "a", "<i>c", "f":
        move(page, label, True)
    expect(page.locator(".widget-picture")).to_have_text("a+<i>c+f")
    expect(page.get_by_label("e", exact=True)).to_be_disabled()
    expect(page.locator(".widget-note").first).to_contain_text("10 of the widget's settings")


@pytest.mark.parametrize("states", [1, 2, 7, 50, 300])
def test_the_budget_of_states_holds(states):
    controls = {"m": menu("m", "abcde"), "i": slider("i", 37, 0, 999), "x": slider("x", 0.5, 0, 1, 0.01)}
    recording = record(Widget(lambda **values: [str(values)], **controls), states=states)
    assert states / 4 <= recording["states"] <= states and not recording["complete"]


def test_the_budget_of_bytes_holds():
    widget = Widget(lambda n: [np.random.default_rng(n).bytes(500).hex()], n=slider("n", 0, 0, 99))
    assert record(widget)["complete"]
    small = record(widget, size=10_000)
    assert len(small["data"]) <= 10_000 and small["states"] > 3
    with pytest.raises(ValueError, match="One picture"):
        record(widget, size=100)


def test_what_needs_a_kernel_says_so_and_links_to_its_notebook(show, own_folder):
    assert needs_kernel(W.tree_editor(*MELONS)) and needs_kernel(Widget(lambda text: [text], text=ui.Text()))
    assert not needs_kernel(W.class_mix())
    expect(show(None).get_by_role("link")).to_have_attribute("href", "chapter.ipynb")


def test_a_chapter_becomes_a_page(tmp_path, elsewhere):
    (chapter,) = NBS.glob("2_splits/*_entropy.ipynb")
    widgets = elsewhere(record_chapter, chapter)
    assert widgets and all(recording["complete"] for recording in widgets.values())
    pages.write_page(chapter, tmp_path / "page.qmd", "chapter.ipynb", {}, widgets)
    text = (tmp_path / "page.qmd").read_text(encoding="utf-8")
    assert 'title: "2.1 ' in text and "## [2.1.2]" in text and 'href="chapter.ipynb" download' in text
    assert text.count('class="widget"') == len(list(tmp_path.glob("*.js"))) == len(widgets)
    assert "Not written yet" not in text and "#| export" not in text and not re.search(r"\.ipynb[#)]", text)


def test_assertions_fold_where_they_stand():
    blocks = list(pages.code_blocks("x = 1\nassert x\nassert x > 0\nx += 1\nfor k in [x]:\n    assert k\nx"))
    assert ["<details" in block for block in blocks] == [False, True, False, True, False]
    assert "assert x\nassert x > 0" in blocks[1] and "x += 1" in blocks[2]


def test_names_link_to_the_reference():
    prose = pages.Prose("", api.addresses("entropy = 1\ndt.CARTRegressor()"))
    text = prose("`dt.evaluate(model)`, `ccp_alpha=0`, `entropy`, [`load`](a.ipynb#Why)\n```\n`load`\n```")
    assert re.findall(r"\]\((.*?)\)", text) == [
        "api/dtlearn.evaluate.qmd",
        "api/dtlearn.CARTRegressor.qmd#ccp_alpha",
        "a.qmd#why",
    ]
    html = link_code('dt.load <code class="sourceCode python">dt.widgets.bagging(X.dt.year)</code>', "../")
    assert re.findall('href="(.*?)"', html) == ["../api/dtlearn.widgets.bagging.html"]


@pytest.mark.parametrize("name", [name for name in dt.__all__ if hasattr(getattr(dt, name), "fit")])
def test_an_estimators_page_has_an_example_its_options_and_its_chapter(name, elsewhere):
    assert name in api.EXAMPLES, "Add it to nbs/_quarto/examples.toml."
    text = elsewhere(api.page_of, f"dtlearn.{name}", {})
    assert f"dt.{name}(" in text and "::: cell-output" in text and "teaches the method" in text
    for option in inspect.signature(getattr(dt, name)).parameters:
        assert re.search(rf"{{#{option}}}.*\n:   [^<]", text), option
