"""Real JupyterLab and standalone pages in headless Chromium. CI requires these tests; elsewhere they need Chromium."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import editor_scenes
import nbformat
import numpy as np
import pytest
from drawn import HOSTILE, NAMES, drawn_model, overlapping
from lab import Notebook, expect_pictures, node, press
from nbconvert import HTMLExporter
from playwright.sync_api import expect
from student_scenes import carry_work_to_a_later_chapter

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHAPTER = Path(__file__).parents[1] / "nbs/2_splits/05_missing_values.ipynb"
PATIENCE = 120  # seconds; only a failing test waits this long

pytestmark = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true",
    reason="The browser tests were SKIPPED because there is no `chromium` on PATH",
)
expect.set_options(timeout=1000 * PATIENCE)


def new_page(browser):
    page = browser.new_page(viewport={"width": 1300, "height": 1200})
    page.set_default_timeout(1000 * PATIENCE)
    return page


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def server(home):
    """The address of an empty notebook in a JupyterLab of its own, which has no settings and trusts no notebook."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()], metadata=kernel), home / "test.ipynb")
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    environment = os.environ | {name: str(home / name) for name in folders}
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1]), "JUPYTER_TOKEN": secrets.token_hex()}
    settings = home / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')  # its prompt covers the page
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0",
        "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]  # fmt: skip
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"http://127\.0\.0\.1:([1-9]\d*)/lab", (home / "log").read_text())):
            assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield f"{found[0]}/tree/test.ipynb?token={environment['JUPYTER_TOKEN']}"
    finally:
        process.terminate()
        process.wait(PATIENCE)


@pytest.fixture(scope="module")
def notebook(browser, server, home):
    page = new_page(browser)
    yield Notebook(page, server, home)
    page.close()


def test_jupyterlab(notebook, subtests):
    """One test, so that parallel workers do not each start a server."""
    live = move_a_slider, step_through_pruning, *editor_scenes.IN_ONE_CELL, keep_dollar_signs, fold_a_drawing
    stored = open_outputs_untrusted, follow_a_link_to_a_chapter, run_the_chapter
    for scene in *live, *stored, *editor_scenes.IN_ITS_OWN_NOTEBOOK, carry_work_to_a_later_chapter:
        with subtests.test(scene.__name__):
            scene(notebook)


def move_a_slider(notebook):
    output = notebook.run(
        "widget = dt.widgets.threshold_slider(*dt.datasets.load_watermelon('3.0'), column='density')\n"
        "display(widget)\n"
        "widget.snapshot(cut=9)"
    ).locator(".widget-vbox")
    expect(output).to_contain_text(re.compile(r"density ≤ 0\.3815: [a-z ]+ 0\.262"))
    handle, track = output.locator(".noUi-handle"), output.locator(".noUi-base")
    handle.drag_to(track, target_position={"x": 0, "y": 1}, force=True)
    expect(output).to_contain_text(re.compile(r"density ≤ 0\.244: [a-z ]+ 0\.056"))
    box = output.get_by_role("textbox")
    expect(box).to_have_value("0.244")
    box.fill("0.381")
    box.press("Enter")
    expect(box).to_have_value("0.3815")
    expect(output).to_contain_text("density ≤ 0.3815")


def step_through_pruning(notebook):
    """Zhou's section 4.3.2: post-pruning raises the validation accuracy from 42.9% to 57.1% and then to 71.4%."""
    output = notebook.run(
        "X, y = dt.datasets.load_watermelon()\n"
        "X = X[['navel', 'colour', 'stem', 'sound', 'texture', 'touch']]\n"
        "held = X.index.isin([4, 5, 8, 9, 11, 12, 13])\n"
        "model = dt.ID3Classifier(pruning='reduced_error')\n"
        "dt.widgets.pruning_steps(X[~held], y[~held], model=model, X_val=X[held], y_val=y[held])"
    )
    expect(output).to_contain_text("Unpruned, the tree has 11 leaves")
    handle = output.locator(".noUi-handle")
    handle.press("ArrowRight")
    expect(output).to_contain_text(re.compile(r"colour = dark.*from 0\.429 to 0\.571: pruned"))
    for step in range(2, 7):
        handle.press("ArrowRight")
        expect(output.locator(".widget-readout")).to_have_text(str(step))
    expect(output).to_contain_text("The result: 7 of 11 leaves remain")
    expect(output.locator(".dt-node")).to_have_count(10)


def keep_dollar_signs(notebook):
    """The formula shows that MathJax has been over the outputs."""
    bands = ["$0-$25,000", "$25,000-$50,000"]
    output = notebook.run(
        "from IPython.display import HTML\n"
        f"X = {{'$ in, $ out': {bands}}}\n"
        "model = dt.ID3Classifier().fit(X, ['no', 'yes'])\n"
        "display(model, dt.widgets.row_path(model, X), dt.widgets.tree_editor(X, ['no', 'yes'], model), HTML('$x$'))"
    )
    expect(output.locator(".jp-OutputArea-child").last.locator("mjx-container")).to_have_count(1)
    for words in *bands, "$ in, $ out":
        expect(output.locator(f"svg text:text-is('{words}')")).to_have_count(3)
    assert output.locator("mjx-container").count() == 1


def fold_a_drawing(notebook):
    output = notebook.run("dt.ID3Classifier().fit(*dt.datasets.load_watermelon(language='zh'))")
    expect(output.locator(".dt-node:visible")).to_have_count(14)
    node(output, 2).locator(".dt-fold").click()
    expect(output).to_contain_text("9 leaves, 6 folded away")
    expect(output.locator(".dt-node:visible")).to_have_count(6)
    notebook.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(output.locator("svg > rect")).to_have_css("fill", "rgb(17, 17, 17)")


def open_outputs_untrusted(notebook):
    """A model, an editor, a still picture and a report's two charts, in a copy of the notebook and in its export."""
    notebook.run(
        "X, y = dt.datasets.load_watermelon(language='zh')\n"
        "model = dt.ID3Classifier().fit(X, y)\n"
        "display(model, dt.TreeEditor(model, X, y), dt.evaluate(model, X, y, cv=2))\n"
        "dt.widgets.row_path(model, X).snapshot()"
    )
    copy = nbformat.from_dict(notebook.current("model.toJSON()"))
    copy.cells[0].metadata = {}  # without the mark of trust
    copy.cells.insert(0, nbformat.v4.new_markdown_cell(f"[Where it fails]({CHAPTER.name}#Where-it-fails)"))
    nbformat.write(copy, notebook.home / "copy.ipynb")
    notebook.command("docmanager:open", path="copy.ipynb", kernelPreference={"shouldStart": False})
    expect_pictures(notebook.in_front("copy.ipynb"), 5)
    assert not notebook.current("model.cells.get(1).trusted")

    exported = notebook.page.context.browser.new_page(java_script_enabled=False, offline=True)
    exported.set_content(HTMLExporter(mathjax_url="", require_js_url="").from_notebook_node(copy)[0])
    expect_pictures(exported, 5)
    exported.close()


def follow_a_link_to_a_chapter(notebook):
    shutil.copy(CHAPTER, notebook.home)
    notebook.in_front("copy.ipynb").get_by_role("link", name="Where it fails").click()
    chapter = notebook.in_front(CHAPTER.name)
    stored = [out.get("data", {}) for cell in nbformat.read(CHAPTER, 4).cells for out in cell.get("outputs", [])]
    pictures = [data for data in stored if re.search("image/|<svg", str(data))]
    assert pictures and not notebook.current("model.cells.get(0).trusted")
    expect_pictures(chapter, len(pictures))
    expect(chapter.get_by_role("heading", name="Where it fails")).to_be_in_viewport()


def run_the_chapter(notebook):
    """The text teaches the weights of texture's branches on watermelon 2.0a, so its widget must open on them."""
    notebook.page.wait_for_function("jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus == 'idle'")
    notebook.command("notebook:run-all-cells")
    widget = notebook.in_front(CHAPTER.name).locator(".widget-vbox", has_text="rows lack texture").first
    expect(widget).to_contain_text("weights 3/15, 7/15, 5/15")


MEASURE = """() => {
  const box = e => { const r = e.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom] };
  return [...document.querySelectorAll(".dt-legend, .dt-node")].map(g => ({
    frame: g.dataset.node && box(g.querySelector("rect")), texts: [...g.querySelectorAll("text")].map(box)}));
}"""


def test_no_labels_overlap_as_chromium_draws_them(page, subtests):
    for name, direction in product(NAMES, ["down", "right"]):
        with subtests.test(name, direction=direction):
            page.set_content(drawn_model(name).to_svg(direction=direction))
            legend, *cards = page.evaluate(MEASURE)
            assert len(cards) == drawn_model(name).tree_.node_count
            assert not overlapping([card["frame"] for card in cards])
            texts = np.array([text for card in (legend, *cards) for text in card["texts"]])
            assert not overlapping(texts + np.array([0, 2, 0, -2]))  # a line's box is taller than its letters
            for card in cards:
                left, _, right, bottom = card["frame"]
                assert all(left <= text[0] and text[2] <= right and text[3] <= bottom for text in card["texts"])


POSITIONS = """() => [...document.querySelectorAll(".dt-node, [data-edge]")]
  .filter(e => e.getAttribute("display") != "none")
  .flatMap(e => (e.getAttribute("transform") ?? e.getAttribute("d")).match(/[\\d.]+(e-\\d+)?/g).map(Number))"""


def test_a_page_of_200_leaves_folds_and_zooms(page, tmp_path):
    model = drawn_model("200 leaves")
    for direction in "down", "right":
        page.set_content(model.to_svg(direction=direction))
        by_python = page.evaluate(POSITIONS)
        (tmp_path / "tree.html").write_text(model.to_html(direction=direction), encoding="utf-8")
        page.goto((tmp_path / "tree.html").as_uri())
        expect(page.locator(".dt-node:visible")).to_have_count(31)
        press(page, "Unfold all")
        assert sorted(page.evaluate(POSITIONS)) == pytest.approx(sorted(by_python), abs=0.11)
    press(page, "Fit")
    fitted = page.locator("svg").bounding_box()
    assert fitted["width"] <= 1300 and fitted["height"] <= 1200
    press(page, "Zoom in")
    assert page.locator("svg").bounding_box()["height"] == pytest.approx(1.25 * fitted["height"], abs=1)
    press(page, "Fold all")
    expect(page.locator(".dt-node:visible")).to_have_count(3)


def test_markup_stays_text_on_a_page(page):
    page.set_content(drawn_model("markup").to_html())
    assert set(HOSTILE) <= set(page.locator("svg text").all_text_contents())
    assert page.locator("b, i").count() == 0


def test_without_scripts_the_drawing_is_an_image(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(drawn_model("chinese").to_html())
    assert page.get_by_alt_text("A decision tree").bounding_box()["height"] > 300
    page.close()
