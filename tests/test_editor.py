"""Edits by hand, checked against `fit` and against counts made with pandas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table
from sklearn.base import clone, is_regressor
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score

import dtlearn as dt

pytestmark = pytest.mark.usefixtures("own_folder")
MODELS = [
    dt.ID3Classifier(),
    dt.ID3Classifier(max_leaf_nodes=7),
    dt.ID3Classifier(pruning="reduced_error"),
    dt.C45Classifier(missing="branch"),
    dt.C50Classifier(costs={(0, 1): 4}),
    dt.CARTClassifier(class_weight="balanced"),
    dt.CARTClassifier(missing="most_common", ccp_alpha=0.01),
    dt.CARTRegressor(max_depth=4),
    dt.ObliqueClassifier(pruning=None, max_depth=3),
]


def table_for(model, seed=0):
    return random_table(seed, classes=0 if is_regressor(model) else 3)


def assert_same(first, second, X):
    assert first.to_text() == second.to_text()
    method = "predict" if is_regressor(first) else "predict_proba"
    np.testing.assert_allclose(getattr(first, method)(X), getattr(second, method)(X), atol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_growing_from_one_leaf_is_fitting_and_opening_a_model_changes_nothing(model):
    X, y = table_for(model)
    weight = np.arange(len(X)) % 3
    fitted = clone(model).fit(X, y, weight)
    assert_same(dt.TreeEditor(model, X, y, weight).grow().model, fitted, X)
    assert_same(dt.TreeEditor(fitted, X, y, weight).model, fitted, X)


def visits():
    """Eight visits of each of 150 patients, whose outcome is a coin toss and whose height gives them away."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 8)
    X = pd.DataFrame({"patient": patient, "height": rng.normal(size=150)[patient], "pulse": rng.normal(size=1200)})
    return X, rng.integers(0, 2, 150)[patient]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model", [dt.CARTClassifier(), dt.ID3Classifier(pruning="reduced_error"), dt.CompactTreeClassifier()], ids=repr
)
def test_groups_reach_the_folds_and_hold_outs_of_grow(model):
    X, y = visits()
    fitted = clone(model).fit(X, y, groups="patient")
    features = X.drop(columns="patient")
    for editor in (
        dt.TreeEditor(model, X, y, groups="patient"),
        dt.TreeEditor(fitted, X, y).prune(),
        dt.TreeEditor(leaky := clone(model).fit(features, y), features, y, groups=X["patient"]).prune(),
    ):
        assert editor.grow().model.get_n_leaves() == fitted.get_n_leaves() < leaky.get_n_leaves()


def test_no_group_is_both_trained_and_validated_on():
    X, y = visits()
    model = dt.CARTClassifier(pruning=None)
    editor = dt.widgets.tree_editor(X, y, model, groups="patient").editor.grow()
    assert set(editor.get_rows()["patient"].value_counts()) == {8} and "patient" not in editor.get_candidates().index
    assert editor.get_scores().loc["validation", "accuracy"] < 0.7
    assert dt.widgets.tree_editor(X, y, model).editor.grow().get_scores().loc["validation", "accuracy"] > 0.8
    with pytest.raises(ValueError, match="fitted with groups"):
        dt.TreeEditor(editor.model, X.drop(columns="patient"), y)


@pytest.mark.parametrize("counts", [True, False])
def test_weights_are_read_as_declared(counts):
    X, y = random_table(11)
    weight = 10 + np.arange(len(X)) % 3
    model = dt.C45Classifier(max_depth=3)
    fitted = clone(model).fit(X, y, weight, weights_are_counts=counts)
    for start in model, clone(model).fit(X, y, weight, weights_are_counts=not counts):
        options = {"sample_weight": weight, "weights_are_counts": counts, "validation_fraction": None}
        edited = dt.widgets.tree_editor(X, y, start, **options).editor.prune().grow().model
        assert_same(edited, fitted, X)
        assert dt.TreeEditor(edited, X, y, weight).get_rows()["weight"].sum() == pytest.approx(
            weight.sum() if counts else len(X)
        )
        with pytest.raises(ValueError, match="whole numbers"):
            dt.TreeEditor(start, X, y, weight / 7, weights_are_counts=True)


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("estimator", [dt.ID3Classifier, dt.CARTClassifier, dt.CARTRegressor])
def test_taking_the_best_split_by_hand_gives_the_growers_tree(estimator, missing):
    model = estimator(missing=missing, pruning=None, max_depth=2)
    X, y = table_for(model, 1)
    fitted, editor = clone(model).fit(X, y), dt.TreeEditor(model, X, y).split(0)
    assert_same(dt.TreeEditor(model, X, y).split(0).grow().model, fitted, X)
    for branch in range(editor.model.get_n_leaves()):
        editor.split((branch,), editor.get_candidates((branch,)).index[0])
    assert_same(editor.model, fitted, random_table(2, gaps=0.4)[0])


def test_a_fixed_price_means_the_same_below_the_root():
    X, y = random_table(3, gaps=0)
    model = dt.CARTClassifier(ccp_alpha=0.012)
    assert_same(dt.TreeEditor(model, X, y).split(0).grow().model, clone(model).fit(X, y), X)


def test_growth_keeps_the_splits_and_the_limit_on_leaves():
    X, y = random_table(4)
    editor = dt.TreeEditor(dt.CARTClassifier(pruning=None, max_leaf_nodes=10), X, y).split(0, "flag").split(1, "size")
    assert editor.grow().model.get_n_leaves() == 10
    assert editor.describe((0, 0)).startswith("flag = off and size <= ")


def test_own_tests_hold_the_rows_that_pandas_finds():
    X, y = dt.datasets.load_german_credit()
    editor = dt.TreeEditor(dt.CARTClassifier(), X[:700], y[:700], X_val=X[700:], y_val=y[700:])
    editor.split(0, "duration", threshold=24).split((1,), "purpose", groups=[["new car", "used car"], ["business"]])
    long, cars, business = X["duration"] > 24, X["purpose"].isin(["new car", "used car"]), X["purpose"] == "business"
    expected = pd.Series("", X.index)
    for node, here in {
        (0,): ~long,
        (1, 0): long & cars,
        (1, 1): long & business,
        (1, 2): long & ~cars & ~business,
    }.items():
        rows = editor.get_rows(node)
        assert rows.index.tolist() == X.index[:700][here[:700]].tolist()
        counts = rows["risk"].value_counts()
        expected[here] = "bad" if counts["bad"] > counts["good"] else "good"
    assert editor.model.predict(X).tolist() == expected.tolist()
    assert editor.get_scores()["accuracy"].tolist() == pytest.approx(
        [accuracy_score(y[:700], expected[:700]), accuracy_score(y[700:], expected[700:])]
    )


def test_scores_of_costs_and_of_regression():
    X, y = dt.datasets.load_german_credit()
    scores = dt.TreeEditor(dt.C50Classifier(costs={("bad", "good"): 5}), X, y).get_scores()
    assert scores.loc["training"].tolist() == pytest.approx([0.3, 0.7])  # everyone is refused
    X, y = dt.datasets.load_concrete()
    editor = dt.TreeEditor(dt.CARTRegressor(), X, y, validation_fraction=0.2).split(0, "age", threshold=28)
    held = X.index.difference(editor.get_rows().index)
    assert len(held) == 206
    assert editor.get_scores().loc["validation", "r2"] == pytest.approx(
        r2_score(y[held], editor.model.predict(X.loc[held]))
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_auc_and_log_loss_are_those_of_the_models_probabilities(classes):
    (X, y), (X_new, y_new) = (random_table(seed, classes=classes) for seed in (8, 9))
    weight = 1 + np.arange(len(X)) % 3
    editor = dt.TreeEditor(dt.C45Classifier(max_depth=2), X, y, weight, X_val=X_new, y_val=y_new).grow()
    scores = editor.get_scores(probabilities=True)
    for name, rows, labels, w in ("training", X, y, weight), ("validation", X_new, y_new, None):
        p = editor.model.predict_proba(rows)
        auc = roc_auc_score(labels, (p if classes > 2 else p[:, 1]).round(12), multi_class="ovr", sample_weight=w)
        assert scores.loc[name, ["AUC", "log loss"]].tolist() == pytest.approx(
            [auc, log_loss(labels, p, sample_weight=w)]
        )
    y_new = np.where(np.arange(len(y_new)) < 9, 99, y_new)  # a class that training never saw
    ours = dt.TreeEditor(editor.model, X, y, weight, X_val=X_new, y_val=y_new).get_scores(probabilities=True)
    report = dt.evaluate(editor.model, X_new, y_new, cv="prefit").scores["held out"]
    assert ours.loc["validation"].tolist() == pytest.approx(report[ours.columns].tolist())


@pytest.mark.parametrize("missing", POLICIES)
def test_bands_are_one_edit_and_the_same_as_their_splits_one_by_one(missing):
    X, y = random_table(10)
    model, cuts = (
        dt.CARTClassifier(missing=missing, costs={(0, 1): 4}),
        X["real"].quantile([0.2, 0.5, 0.7, 0.9]).tolist(),
    )
    editor = dt.TreeEditor(model, X, y).split(0, "real", threshold=np.array([*cuts[::-1], cuts[0]]))
    stepwise = dt.TreeEditor(model, X, y)
    for node, k in ((), 2), ((0,), 1), ((0, 0), 0), ((1,), 3):
        stepwise.split(node, "real", threshold=cuts[k])
    assert_same(editor.model, stepwise.model, X)
    known = X.dropna(subset="real")
    pairs = pd.crosstab(editor.model.apply(known), np.searchsorted(cuts, known["real"]))
    assert pairs.shape == (5, 5) and np.count_nonzero(pairs) == 5
    assert editor.edits == [{"action": "split", "node": [], "column": "real", "threshold": cuts}]
    assert editor.undo().model.get_n_leaves() == 1


def test_an_edit_that_changes_nothing_keeps_what_can_be_redone():
    X, y = dt.datasets.load_watermelon()
    widget = dt.widgets.tree_editor(X, y, dt.ID3Classifier().fit(X, y))
    editor = widget.editor
    pruned = editor.prune(2).model
    assert_same(editor.undo().grow().redo().model, pruned, X)
    edits = editor.undo().edits
    widget._buttons["Grow the rest"].click()
    assert "no further split" in widget.html and editor.edits == edits
    widget._buttons["Redo"].click()
    assert_same(editor.model, pruned, X)


def test_gaps_are_shared_or_sent_to_the_best_branch():
    X, y = pd.DataFrame({"x": [1, 1, 1, 5, np.nan]}), list("aaabb")
    shared = dt.TreeEditor(dt.ID3Classifier(), X, y).split(0, "x", threshold=2)
    assert shared.get_rows(1)["weight"].tolist() == [1, 1, 1, 0.75]
    together = dt.TreeEditor(dt.ID3Classifier(missing="branch"), X, y).split(0, "x", threshold=2)
    assert together.describe(2) == "x > 2 or missing" and together.model.score(X, y) == 1


def test_undo_redo_and_replay():
    X, y = random_table(5)
    X["day"] = pd.date_range("2024-01-01", periods=len(X), tz="Asia/Shanghai")
    X["grade"] = pd.Categorical(np.resize(["low", "mid", "high"], len(X)), ["low", "mid", "high"], ordered=True)
    editor, texts = dt.TreeEditor(dt.C45Classifier(), X, y), []
    for edit in (
        lambda: editor.split(0, "day", threshold=pd.Timestamp("2024-03-01")),
        lambda: editor.split(2, "colour", groups=[{"a", "d"}]),
        lambda: editor.split(1, "grade", threshold="mid"),
        lambda: editor.grow(),
        lambda: editor.prune((1, 1)),
    ):
        texts.append(editor.model.to_text())
        edit()
    final = editor.model
    assert len({*texts, final.to_text()}) == 6
    assert [editor.undo().model.to_text() for _ in texts] == texts[::-1]
    for _ in texts:
        editor.redo()
    replayed = dt.TreeEditor(dt.C45Classifier(), X, y).replay(json.loads(json.dumps(editor.edits)))
    typed = dt.TreeEditor(dt.C45Classifier(), X, y)
    exec(editor.to_code(), {"editor": typed})
    for other in editor, replayed, typed:
        assert_same(other.model, final, X)
    with pytest.raises(ValueError, match="no edit to redo"):
        editor.undo().prune().redo()


def test_the_result_is_an_ordinary_model(tmp_path):
    X, y = random_table(6)
    model = dt.TreeEditor(dt.CARTClassifier(), X, y).split(0, "colour", groups=[["a"], ["b"]]).grow().model
    model.save(tmp_path / "model.json")
    assert_same(dt.load(tmp_path / "model.json"), model, X)
    assert_same(pickle.loads(pickle.dumps(model)), model, X)
    assert len(model.get_rules()) == model.get_n_leaves()
    assert model.get_importance()["colour"] > 0 and "colour" in model.to_sql("t")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: e.split(99), "no node 99"),
        (lambda e: e.prune((0, 5)), "node 1 has 0 branches"),
        (lambda e: e.split(1, "sizee"), "Did you mean 'size'"),
        (lambda e: e.split(1, threshold=1), "Name the column"),
        (lambda e: e.split(1, "size", threshold=1e9), "does not divide"),
        (lambda e: e.split(1, "size", threshold="big"), "'big' is not a number"),
        (lambda e: e.split(1, "size", threshold=np.nan), "must be finite"),
        (lambda e: e.split(1, "size", threshold=[]), "thresholds is empty"),
        (lambda e: e.split(1, "real", threshold=[0, 100]), "no row of node 1 has real > 100"),
        (lambda e: e.split(1, "size", groups=[[1]]), "give a threshold"),
        (lambda e: e.split(1, "colour", threshold=1), "give groups"),
        (lambda e: e.split(1, "colour", groups=["a", "b"]), "list of lists"),
        (lambda e: e.split(1, "colour", groups=[["z"]]), "no value 'z'"),
        (lambda e: e.split(1, "colour", groups=[["a"], ["a", "b"]]), "two groups"),
        (lambda e: e.split(1, "flag"), "no split of node 1 on 'flag'"),
        (lambda e: e.replay([{"action": "grow"}, {"action": "undo"}]), "Edit 2"),
    ],
)
def test_a_refused_edit_names_its_cause_and_changes_nothing(edit, message):
    editor = dt.TreeEditor(dt.ID3Classifier(), *random_table(7)).split(0, "flag")
    before = editor.model.to_text(), editor.edits
    with pytest.raises(ValueError, match=message):
        edit(editor)
    assert (editor.model.to_text(), editor.edits) == before


def test_the_widget_visits_every_node_and_column():
    X, y = dt.datasets.load_watermelon("2.0a")
    widget = dt.widgets.tree_editor(X, y, dt.ID3Classifier().fit(X, y))
    tree = widget.editor.model.tree_
    assert (tree.cases == 0).any()
    for node in range(tree.node_count):
        assert f"Node {node}, " in widget.set(node=node).html
    for column in X:
        assert " → " in widget.set(node=0, column=column).html
    widget.set(node=tree.node_count - 1).editor.prune(0)
    assert "Node 0, all rows" in widget.html and "1 leaf. Training accuracy 52.9%" in widget.html


def test_the_widget_shows_event_rates_where_costs_overrule_the_majority():
    X, y = dt.datasets.load_german_credit()
    long, costly = y[X["duration"] > 24] == "bad", dt.CARTClassifier(costs={("bad", "good"): 5})
    p = (long.sum() + 0.3) / (len(long) + 1)
    rate = f"({p:.1%} bad, {p / 0.3:.1f} times the base rate; seen in {long.sum()} of {len(long)} cases)"
    for model, event_rate, shown in (
        (costly, None, True),
        (costly, False, False),
        (None, None, False),
        (None, True, True),
    ):
        widget = dt.widgets.tree_editor(X, y, model, validation_fraction=None, event_rate=event_rate)
        assert (rate in widget.set(column="duration", threshold="24").html) == shown
        widget.editor.split(0, "duration", threshold=24)
        assert (rate in widget.set(node=2)._heading.value) == (f"{p:.1%} bad" in widget._canvas.svg) == shown


def test_a_comma_in_a_number_is_not_taken_for_bands():
    widget = dt.widgets.tree_editor(*dt.datasets.load_german_credit()).set(column="credit_amount", threshold="1,500")
    widget._buttons["Split"].click()
    assert "Is 1,500 one number or two?" in widget.html and not widget.editor.edits


def test_long_labels_with_a_common_start_read_differently():
    names = [f"{'a very long start that all the labels share, ' * 5}and end {k}" for k in "ABC"]
    widget = dt.widgets.tree_editor({"plan": names}, names, dt.ID3Classifier(), validation_fraction=None)
    assert all(f"end {k} → " in widget.html for k in "ABC")
    widget.editor.split()
    assert all(widget._canvas.svg.count(f"end {k}</text>") >= 2 for k in "ABC")  # on its branch and in the legend


def test_a_long_group_keeps_its_divider_in_the_list():
    shops = [f"the shop in district number {k}" for k in range(12)] * 20
    widget = dt.widgets.tree_editor({"shop": shops}, np.arange(240) % 12 < 6, validation_fraction=None)
    [(line, _)] = widget.controls["column"].options
    first, second = line.split(" | ")
    assert "…" in first and "district" in second and len(line) < 150


def test_rows_show_small_and_large_numbers():
    rates = [0.000123, 0.0001456, 1234567.0, 0.1 + 0.2, np.nan]
    html = dt.widgets.tree_editor({"rate": rates}, list("aabbb"), validation_fraction=None).html
    assert all(f"<td>{cell}</td>" in html for cell in ("0.000123", "0.0001456", "1234567", "0.3", ""))


def test_many_whole_numbers_as_classes_get_a_hint():
    X, y = dt.datasets.load_concrete()
    with pytest.warns(UserWarning, match=rf"{y.round().nunique()} different whole numbers.*CARTRegressor"):
        dt.widgets.tree_editor(X, y.round().astype(int))
