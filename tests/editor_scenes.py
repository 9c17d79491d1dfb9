"""The tree editor by mouse. test_browser.py plays these scenes in order, in its one JupyterLab."""

import re

from drawn import HOSTILE
from lab import expect_pictures, node, press
from playwright.sync_api import expect

import dtlearn as dt

EDITOR = ".dt-editor"
SHOWN = ".dt-node[display=inline]"
NAME = "editing.ipynb"
TABLE = """
import numpy as np, pandas as pd, dtlearn as dt
rng = np.random.default_rng(0)
region, income = rng.integers(0, 24, 1500), rng.integers(0, 100, 1500)
X = pd.DataFrame({"地区": [f"华东第{k:02}区" for k in region], "月收入": income, "年龄": rng.integers(18, 80, 1500)})
y = pd.Series([f"信用等级{'甲乙丙丁戊己庚辛壬癸'[k % 10]}" for k in region + income // 40 + rng.integers(0, 3, 1500)])
model = dt.ID3Classifier()
"""  # ten classes, and a root with 24 branches


def edit_a_tree(notebook):
    X, y = dt.datasets.load_german_credit()
    output = notebook.run(
        "X, y = dt.datasets.load_german_credit()\n"
        "model = dt.CARTClassifier(pruning=None, max_depth=3)\n"
        "widget = dt.widgets.tree_editor(X[:700], y[:700], model, X_val=X[700:], y_val=y[700:])\n"
        "widget"
    ).locator(EDITOR)
    expect(output).to_contain_text(f"Validation accuracy {(y[700:] == 'good').mean():.1%}")
    ranking, values = output.locator(".dt-form select").first, output.locator("select[multiple]")
    expect(ranking.locator("option").first).to_contain_text("checking_status")
    values.select_option(label=["<0"])
    overdrawn = X["checking_status"] == "<0"
    expect(output).to_contain_text(f"<0 → good ({overdrawn[:700].sum()}, ")
    press(output, "Split")

    node(output, 1).click()
    expect(output).to_contain_text("Node 1, checking_status = <0")
    expect(output).to_contain_text(f"of {overdrawn[:700].sum()} rows")
    ranking.select_option(label=ranking.locator("option", has_text=" duration:").text_content())
    threshold = output.get_by_label("Your threshold")
    threshold.fill("1000")
    expect(output).to_contain_text("does not divide the rows of node 1")
    threshold.fill("24")
    expect(output).to_contain_text("> 24 → bad")
    threshold.clear()
    notebook.page.keyboard.type("24\n")  # faster than the kernel answers
    right = (overdrawn & (X["duration"] > 24)) == (y == "bad")
    by_hand = re.compile(f"3 leaves. Training accuracy {right[:700].mean():.1%}.* accuracy {right[700:].mean():.1%}")
    expect(output).to_contain_text(by_hand)

    node(output, 0).click()
    expect(output).to_contain_text("Node 0, all rows")
    press(output, "Grow the rest")
    expect(output).to_contain_text("8 leaves. Training")
    press(output, "Prune")
    expect(output.locator(".dt-node")).to_have_count(1)
    press(output, "Undo")
    expect(output.locator(".dt-node")).to_have_count(15)
    press(output, "Undo")
    expect(output).to_contain_text(by_hand)
    output = notebook.run("print(widget.editor.to_code(), widget.editor.model.score(X, y))")
    expect(output).to_contain_text(f"editor.split((0,), column='duration', threshold=24.0) {right.mean()}")


def markup_in_the_editor(notebook):
    output = notebook.run(
        f"words = {HOSTILE!r}\n"
        "X = {words[0]: words}\n"
        "dt.widgets.tree_editor(X, words, dt.ID3Classifier().fit(X, words))"
    )
    for word in HOSTILE:
        expect(output).to_contain_text(f"{word} → {word} (1)")
    assert output.locator("b:text-is('R&D'), i:not([class]), mjx-container").count() == 0


def choose(editor, column):
    ranking = editor.locator(".dt-form select").first
    ranking.select_option(label=ranking.locator("option", has_text=f" {column}:").text_content())


def cell_at(notebook, number):
    return notebook.in_front(NAME).locator(".jp-Cell").nth(number)


def run_all_after_heavy_outputs(notebook):
    """A busy browser misses anywidget's deadline for loading a script. From here on, it always does."""
    notebook.page.evaluate(
        "{ const wait = AbortSignal.timeout; AbortSignal.timeout = () => wait.call(AbortSignal, 0) }"
    )
    heavy = "large = dt.ID3Classifier(max_leaf_nodes=320).fit(X, y)\nlarge"
    notebook.create(NAME, TABLE, heavy, "dt.widgets.tree_editor(X, y, large)", "dt.widgets.tree_editor(X, y, model)")
    notebook.open(NAME)
    notebook.command("notebook:run-all-cells")
    expect(cell_at(notebook, 2).locator(SHOWN)).to_have_count(25)
    expect(cell_at(notebook, 3).locator(SHOWN)).to_have_count(1)


def open_a_tag_among_hundreds_of_leaves(notebook):
    editor = cell_at(notebook, 2).locator(EDITOR)
    last_with_unsent_children = """cards => cards.filter(card => +card.dataset.card.split(" ")[4]
        && !cards.some(other => other.dataset.card.startsWith(card.dataset.node + " "))).at(-1).dataset.node"""
    number = editor.locator(".dt-node").evaluate_all(last_with_unsent_children)
    editor.get_by_label("Node", exact=True).fill(number)
    editor.get_by_label("Node", exact=True).press("Enter")
    card = node(editor, number)
    expect(card).to_have_class("dt-node dt-selected")
    editor.get_by_label("Node", exact=True).fill("0")
    editor.get_by_label("Node", exact=True).press("Enter")
    expect(editor).to_contain_text("Node 0, all rows")
    shown = editor.locator(SHOWN).count()
    card.locator(".dt-fold").click()
    expect(editor.locator(SHOWN)).to_have_count(shown + 2)
    expect(card).to_be_in_viewport()
    expect(editor).to_contain_text("Node 0, all rows")
    press(editor, "Unfold all")
    expect(editor.locator(".dt-tools")).to_contain_text("320 leaves · ")
    expect(editor.locator(f"{SHOWN}:not(:has(.dt-fold))")).to_have_count(320)
    for number in 1, 2:  # so that the later scenes are quick
        notebook.current(f"model.cells.get({number}).outputs.clear()")


def press_split_twice(notebook):
    editor = cell_at(notebook, 3).locator(EDITOR)
    press(editor, "Split")
    node(editor, 24).click()
    expect(editor).to_contain_text("Node 24, 地区 = 华东第23区")
    choose(editor, "年龄")
    expect(editor.locator(".dt-form select").first.locator("option:checked")).to_contain_text("年龄")
    editor.get_by_label("Your threshold").fill("30，45, 60")
    expect(editor).to_contain_text("> 30 and ≤ 45 → 信用等级")
    editor.get_by_role("button", name="Split", exact=True).dblclick()
    expect(editor.locator(SHOWN)).to_have_count(31)  # the bands are not folded away
    press(editor, "Undo")  # the kernel takes presses in order, so it has taken both
    expect(editor).to_contain_text("24 leaves. Training")
    press(editor, "Redo")
    expect(editor).to_contain_text("27 leaves. Training")
    expect(node(editor, 24)).to_contain_text(re.compile("年龄#24"))


def pan_from_a_card(notebook):
    editor, mouse = cell_at(notebook, 3).locator(EDITOR), notebook.page.mouse
    frame = editor.locator(".dt-window")
    node(editor, 22).hover()
    box, before = node(editor, 22).bounding_box(), frame.evaluate("frame => frame.scrollLeft")
    mouse.down()
    mouse.move(box["x"] + box["width"] / 2 + 80, box["y"] + box["height"] / 2, steps=8)
    mouse.up()
    assert frame.evaluate("frame => frame.scrollLeft") < before - 50
    assert editor.locator(".dt-selected").get_attribute("data-node") == "24"
    expect(editor.get_by_label("Your threshold")).to_have_value("30，45, 60")


def fit_a_small_window(notebook):
    editor = cell_at(notebook, 3).locator(EDITOR)
    before = notebook.page.viewport_size
    notebook.page.set_viewport_size({"width": 680, "height": 680})
    editor.locator(".dt-canvas").evaluate("canvas => canvas.scrollIntoView()")
    for name in "Zoom in", "Fold all", "Split", "Redo", "Start over":
        button = editor.get_by_role("button", name=name, exact=True)
        expect(button).to_be_in_viewport(ratio=0.9)
        assert button.evaluate("button => button.scrollWidth <= button.clientWidth")
    notebook.page.set_viewport_size(before)


def read_without_a_kernel(notebook):
    expect(cell_at(notebook, 3).locator(".dt-record")).to_be_hidden()
    scores = cell_at(notebook, 3).locator(EDITOR).get_by_text("27 leaves. Training").text_content()
    notebook.current("sessionContext.shutdown()")
    notebook.close()

    cell = notebook.open(NAME).locator(".jp-Cell").nth(3)
    cell.scroll_into_view_if_needed()
    expect(error := cell.get_by_text("model not found")).to_be_attached()
    expect(error).to_have_css("display", "none")
    expect(cell.get_by_alt_text("The edited tree")).to_be_visible()
    expect_pictures(cell, 1)
    expect(cell).to_contain_text(scores)
    notebook.current("sessionContext.shutdown()")
    notebook.close()


def come_back_another_day(notebook):
    """Two cells with the very same code, and a third that saves what the first has built."""
    name = "work.ipynb"
    start = "import dtlearn as dt\nX, y = dt.datasets.load_german_credit()\nwidgets = []"
    call = "widgets.append(dt.widgets.tree_editor(X, y))\nwidgets[-1]"
    notebook.create(name, start, call, call, "widgets[0].editor.model.save('tree.json')\nprint('Saved.')")

    def editors():
        return [notebook.in_front(name).locator(".jp-Cell").nth(number).locator(EDITOR) for number in (1, 2)]

    def run_all():
        notebook.command("notebook:clear-all-cell-outputs")
        notebook.command("notebook:run-all-cells")
        expect(notebook.in_front(name).locator(".jp-OutputArea").last).to_contain_text("Saved.")
        return editors()

    notebook.open(name)
    first, second = run_all()
    choose(first, "age")
    expect(first.get_by_label("Your threshold")).to_be_visible()
    first.get_by_label("Your threshold").fill("25, 35, 50")
    first.get_by_label("Your threshold").press("Enter")
    expect(first).to_contain_text("4 leaves. Training")
    press(second, "Split")
    expect(second).to_contain_text("Your edits are kept in dtlearn_edits")
    notebook.current("context.save()")

    notebook.reload(name)
    first, second = editors()
    node(first, 3).click()
    expect(first).to_contain_text("Node 3, age <= 25")
    press(first, "Split")
    expect(first).to_contain_text("5 leaves. Training")
    scores = first.get_by_text("5 leaves. Training").text_content()
    notebook.current("sessionContext.shutdown()")
    notebook.close()

    notebook.open(name)
    first, second = run_all()
    expect(first).to_contain_text("Restored 2 edits")
    expect(first).to_contain_text(scores)
    expect(second).to_contain_text("2 leaves. Training")
    assert dt.load(notebook.home / "tree.json").get_n_leaves() == 5

    press(first, "Start over")
    expect(first).to_contain_text("1 leaf. Training")
    first, second = run_all()
    expect(first).to_contain_text("1 leaf. Training")
    earlier = first.locator(".widget-dropdown select")
    earlier.select_option(label=earlier.locator("option", has_text="(5 leaves)").text_content())
    expect(first).to_contain_text(scores)
    expect(earlier.locator("option:checked")).to_have_text(re.compile(r"Earlier\swork"))


IN_ONE_CELL = edit_a_tree, markup_in_the_editor
IN_ITS_OWN_NOTEBOOK = (
    run_all_after_heavy_outputs,
    open_a_tag_among_hundreds_of_leaves,
    press_split_twice,
    pan_from_a_card,
    fit_a_small_window,
    read_without_a_kernel,
    come_back_another_day,
)
