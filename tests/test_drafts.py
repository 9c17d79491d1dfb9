"""The editor's work outlives its widget. A call of `tree_editor` stands for a run of its cell in a new kernel."""

import json
import shutil
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dtlearn as dt
from dtlearn.widgets import drafts

pytestmark = [pytest.mark.usefixtures("own_folder"), pytest.mark.filterwarnings("error::UserWarning")]
X, y = dt.datasets.load_german_credit()
CART = dt.CARTClassifier(pruning=None, max_depth=3)
RUNS = count()


def opened(table=X, target=y, model=CART, **options):
    return dt.widgets.tree_editor(table, target, model, **options)


def press(widget, button, **controls):
    widget.set(**controls)._buttons[button].click()
    return widget


def worked_on(widget):
    press(widget, "Split", node=0, column="duration", threshold="24")
    press(widget, "Split", node=1, column="age", threshold="30")
    return press(widget, "Grow the rest", node=0)


def text(widget):
    return widget.editor.model.to_text()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run_cell(monkeypatch):
    def run_cell(cell_id, code="tree_editor(X, y)"):
        request = {"header": {"msg_id": str(next(RUNS))}, "metadata": {"cellId": cell_id}, "content": {"code": code}}
        monkeypatch.setattr(drafts, "get_ipython", lambda: SimpleNamespace(parent_header=request))

    return run_cell


def test_only_a_press_that_changes_the_tree_writes(own_folder):
    widget = opened().set(column="age", threshold="1000")
    press(widget, "Split").editor.split(0).grow()
    press(widget, "Grow the rest", node=0)
    assert list(own_folder.iterdir()) == []
    press(widget, "Undo")
    written = files(own_folder)
    assert len(written) == 1 and len(opened().editor.edits) == 1 and files(own_folder) == written


def test_edits_come_back_with_their_history():
    first = worked_on(opened())
    again = opened()
    assert text(again) == text(first) and again.editor.edits == first.editor.edits
    assert "Restored 3 edits" in again.html and "(8 leaves)" in again.html
    assert press(again, "Undo").editor.model.get_n_leaves() == opened().editor.model.get_n_leaves() == 3


def test_a_draft_holds_no_rows(own_folder):
    people = X.assign(name=[f"Person {k % 4}" for k in range(1000)], account=7_654_000 + np.arange(1000))
    worked_on(opened(people))
    [content] = files(own_folder).values()
    assert b"Person" not in content and b"7654" not in content and len(content) < 2000


def test_starting_over_lasts_and_can_be_taken_back():
    tree = text(worked_on(widget := opened()))
    assert press(widget, "Start over").editor.edits == []
    press(later := opened(), "Split", column="age")
    assert len(later.editor.edits) == 1
    for each in widget, opened():
        each._earlier.label = next(label for label, _ in each._earlier.options if label.startswith("3 edits"))
        assert text(each) == tree and each._earlier.label == "Earlier work"
    assert text(opened()) == tree


def test_run_all_does_not_make_the_edits_of_the_code_twice():
    widget = opened()
    widget.editor.split(0, "age").undo().split(0, "duration", threshold=24)
    press(widget, "Split", node=1, column="age", threshold="30").editor.grow(2)
    press(widget, "Split", node=3, column="housing")
    for _ in range(2):
        again = opened()
        again.editor.split(0, "age").undo().split(0, "duration", threshold=24)
        press(press(again, "Undo"), "Redo").editor.grow(2)
        assert again.editor.edits == widget.editor.edits and "not made twice" in again.html
    assert again.editor.split(0, "duration", threshold=24).model.get_n_leaves() == 2  # meant, this time


def test_given_edits_are_a_starting_point():
    given = [{"action": "split", "node": [], "column": "age"}]
    widget = press(opened(edits=given), "Split", node=1, column="duration")
    assert opened(edits=given).editor.edits == widget.editor.edits
    assert opened(edits=widget.editor.edits).editor.edits == opened().editor.edits == widget.editor.edits


def test_new_rows_get_the_same_edits():
    first = worked_on(opened(X[:600], y[:600]))
    with pytest.warns(UserWarning, match="data have changed.*tree is not the same"):
        second = opened()
    assert (
        text(second) == dt.TreeEditor(CART, X, y, validation_fraction=0.25).replay(first.editor.edits).model.to_text()
    )
    press(second, "Prune", node=1)
    assert text(opened(X[:600], y[:600])) == text(first)


def test_an_edit_that_no_longer_fits_is_named_and_stays_in_its_draft():
    tree = text(worked_on(opened()))
    with pytest.warns(UserWarning, match="Restored part of 3 edits.*Edit 2.*'age'"):
        press(opened(X.drop(columns="age")), "Undo")
    assert text(opened()) == tree


def test_another_table_target_or_model_starts_afresh():
    worked_on(opened())
    assert not opened(*dt.datasets.load_watermelon()).editor._earlier
    assert not opened(X.drop(columns="housing"), X["housing"]).editor.edits
    other = opened(model=dt.ID3Classifier())
    assert not other.editor.edits and len(other._earlier.options) == 2


def test_a_fitted_tree():
    fitted = dt.CARTClassifier(pruning=None, max_depth=2).fit(X, y)
    widget = press(opened(model=fitted), "Prune", node=1)
    assert text(opened(model=fitted)) == text(widget) != fitted.to_text()
    widget.editor.model.save("tree.json")
    assert text(opened(model=dt.load("tree.json"))) == text(widget)
    press(widget, "Split", node=1, column="age")
    assert text(opened(model=dt.load("tree.json"))) == text(widget)
    with pytest.warns(UserWarning, match="began from another tree"):
        assert not opened(model=fitted.fit(X[:200], y[:200])).editor.edits


def test_each_cell_keeps_its_own(run_cell):
    columns = {"first": "age", "second": "duration"}
    for cell, column in columns.items():
        run_cell(cell)
        press(opened(), "Split", node=0, column=column)
    for cell, column in columns.items():
        run_cell(cell)
        assert opened().editor.describe(1).startswith(column)
    run_cell("third", "tree_editor(X_south, y_south)")
    assert not opened(X[:300], y[:300]).editor.edits
    run_cell("first", "tree_editor(X, y, other_settings)")
    assert "first made with CARTClassifier(" in opened(model=dt.CARTClassifier(max_depth=5)).html


def test_two_editors_of_one_cell_and_a_front_end_without_cell_ids(run_cell):
    run_cell("only")
    widgets = opened(), opened()
    for widget, column in zip(widgets, ["age", "duration"], strict=True):
        press(widget, "Split", column=column)
    run_cell(None)
    assert [text(opened()), text(opened())] == list(map(text, widgets))


def test_two_kernels_do_not_overwrite_each_other():
    worked_on(opened())
    one, other = opened(), opened()
    press(one, "Undo")
    press(other, "Prune", node=1)
    assert [label[:7] for label, _ in opened()._earlier.options[1:]] == ["4 edits", "2 edits", "3 edits"]


def test_a_folder_that_cannot_be_written(own_folder):
    (own_folder / "dtlearn_edits").touch()  # permissions would not stop root
    widget = worked_on(opened())
    assert ".dtlearn" in widget.html and text(opened()) == text(widget)
    shutil.rmtree(own_folder / "home")
    (own_folder / "home").touch()
    assert "not being kept" in press(widget, "Undo").html and len(widget.editor.edits) == 2
    (own_folder / "dtlearn_edits").unlink()
    assert "not being kept" not in press(widget, "Redo").html and text(opened()) == text(widget)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:200],
        lambda content: b"\xff\x00",
        lambda content: b"[]",
        lambda content: content.replace(b'"version": 3', b'"version": 4'),
        lambda content: content.replace(b'"node"', b'"knot"'),
        lambda content: content.replace(b'"written": "', b'"written": "x'),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(own_folder, damage):
    tree = text(press(opened(), "Split"))
    [older] = files(own_folder)
    press(opened(), "Grow the rest")
    [newer] = files(own_folder).keys() - {older}
    newer.write_bytes(content := damage(newer.read_bytes()))
    with pytest.warns(UserWarning, match=f"damaged.*{newer.name}"):
        widget = opened()
    assert text(widget) == tree
    press(widget, "Undo")
    assert newer.read_bytes() == content


@pytest.mark.parametrize("name", [7, ("sales", 2024), pd.Timestamp("2024-01-01"), "<b>雨</b>"], ids=str)
def test_any_column_name_and_dates(own_folder, name):
    table = pd.DataFrame({name: pd.date_range("2024-01-01", periods=40), "other": 1})
    widget = press(opened(table, np.arange(40) > 20), "Split", threshold="2024-01-10")
    assert opened(table, np.arange(40) > 20).editor.edits == widget.editor.edits != []
    assert json.loads(*files(own_folder).values())["draft"]["edits"][0]["column"] == str(name)
