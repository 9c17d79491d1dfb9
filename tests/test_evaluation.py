"""`evaluate` and `compare` against scikit-learn and against brute force."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import CLASSIFIERS, REGRESSORS, random_table, small
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import dtlearn as dt
from dtlearn.data.measures import confidence_table, hits_in_top

COSTS = {("bad", "good"): 5}
TREE = dt.C45Classifier()


@pytest.mark.parametrize("classes", [2, 3])
def test_class_scores_match_scikit_learn(classes):
    X, y = random_table(0, classes=classes)
    folds = selection.StratifiedKFold(5, shuffle=True, random_state=0)
    names = {"accuracy": "accuracy", "balanced accuracy": "balanced_accuracy", "AUC": "roc_auc_ovr"}
    report = dt.evaluate(TREE, X, y)
    scoring = names | {"log loss": "neg_log_loss"}
    truth = selection.cross_validate(TREE, X, y, cv=folds, scoring=scoring, return_train_score=True)
    predicted = selection.cross_val_predict(TREE, X, y, cv=folds)
    pooled = {"balanced accuracy": metrics.balanced_accuracy_score(y, predicted)}
    for name in scoring:
        held, training = abs(truth[f"test_{name}"]), abs(truth[f"train_{name}"])
        expected = [training.mean(), pooled.get(name, held.mean()), held.std(ddof=1)]
        np.testing.assert_allclose(report.scores.loc[name, :"spread"], expected, atol=1e-4)
    np.testing.assert_array_equal(report.predictions["predicted"], predicted)
    np.testing.assert_array_equal(report.confusion, metrics.confusion_matrix(y, predicted))
    np.testing.assert_allclose(report.classes["precision"], metrics.precision_score(y, predicted, average=None))
    assert report.scores.loc["AUC", "baseline"] == 0.5 and not hasattr(TREE, "tree_")


def test_weighted_regression_matches_a_plain_loop():
    X, y = random_table(0, classes=0)
    model, weight, errors = dt.CARTRegressor(pruning=None, max_depth=3), np.arange(200) % 3 + 1.0, []
    for train, test in selection.KFold(4).split(X):
        predicted = model.fit(X.iloc[train], y[train], weight[train]).predict(X.iloc[test])
        errors.append(np.average((predicted - y[test]) ** 2, weights=weight[test]) ** 0.5)
    report = dt.evaluate(make_pipeline(model), X, y, cv=selection.KFold(4), sample_weight=weight)
    np.testing.assert_allclose(report.folds["RMSE"], errors)
    assert report.calibration["cases"].sum() == weight.sum() and report.gains is None
    assert report.errors.iloc[-1, 0] == (report.predictions["predicted"] - y).abs().max()


def test_a_test_set_and_a_fitted_model_agree():
    X, y = dt.datasets.load_german_credit()
    model = dt.C50Classifier(costs=COSTS).fit(X[:700], y[:700])
    tested = dt.evaluate(model, X[:700], y[:700], X_test=X[700:], y_test=y[700:])
    fitted = dt.evaluate(model, X[700:], y[700:], cv="prefit")
    pd.testing.assert_frame_equal(tested.predictions, fitted.predictions)
    bad, refused = y[700:] == "bad", model.predict(X[700:]) == "bad"
    expected = [(5 * (bad & ~refused) + (~bad & refused)).mean(), 1 - bad.mean(), 5 * bad.mean()]
    np.testing.assert_allclose(tested.policies["cost a case"], expected)
    assert tested.positive == "bad" and tested.predictions.index[0] == 700
    assert "spread" not in tested.to_text() and "training" not in fitted.to_text()


def test_tied_hits_are_the_mean_over_all_orders():
    score, hit = np.array([0.9, 0.5, 0.5, 0.5, 0.1, 0.1]), np.array([0, 1, 0, 1, 1, 0])
    orders = [sorted(order, key=lambda row: -score[row]) for order in itertools.permutations(range(6))]
    expected = hit[np.array(orders)].cumsum(axis=1).mean(axis=0)
    np.testing.assert_allclose(hits_in_top(np.arange(1, 7), score, hit, np.ones(6)), expected)


def test_a_model_that_knows_nothing_has_no_lift():
    report = dt.evaluate(TREE, np.zeros((100, 1)), ["buys"] * 10 + ["no"] * 90)
    assert report.hits(20) == pytest.approx(2) == report.hits(0.2) and report.hits(1000) == 10
    assert report.stability["column"].tolist() == ["(no split)"]
    assert "No level halves" in " ".join(report.to_text().split())


def test_confidence_levels_by_brute_force():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 500).round(2)
    right = rng.random(500) < confidence
    table = confidence_table(confidence, right, np.ones(500))
    assert table.loc["80%", "accuracy"] == pytest.approx(right[confidence >= 0.8].mean())
    for name, factor in ("half the error", 2), ("a third of the error", 3):
        good = [level for level in confidence if (~right)[confidence >= level].mean() <= (~right).mean() / factor]
        assert table.loc[name, "least confidence"] == min(good)


def test_stability_counts_the_folds_roots():
    X, y = random_table(3, 80, gaps=0)
    roots = [
        dt.C45Classifier().fit(X.iloc[rows], y[rows]).to_text().split()[0] for rows, _ in selection.KFold().split(X)
    ]
    found = dt.evaluate(TREE, X, y, cv=selection.KFold()).stability.loc[["root"]]
    assert dict(found[["column", "share of trees"]].to_numpy()) == pd.Series(roots).value_counts(True).to_dict()


def test_groups_stay_together_and_expose_a_leak():
    rng = np.random.default_rng(0)
    person = np.arange(100).repeat(4)
    X, y = rng.normal(size=(100, 2))[person], rng.integers(2, size=100)[person]
    X = X + rng.normal(0, 1e-4, X.shape)  # near copies, which no rule can know for one person's
    leaky, honest = (dt.evaluate(dt.ID3Classifier(), X, y, groups=groups) for groups in (None, person))
    assert leaky.scores.loc["accuracy", "held out"] > 0.9 and honest.scores.loc["accuracy", "held out"] < 0.65
    assert (honest.predictions.groupby(person)["fold"].nunique() == 1).all()


def test_repeated_folds_and_dropped_rows_keep_counts_real():
    X, y = random_table(0, 100, classes=2)
    y = y.map({0: "no", 1: "yes"}).mask(np.arange(100) < 10)
    with pytest.warns(UserWarning, match="10 rows whose target is missing") as caught:
        report = dt.evaluate(TREE, X, y, cv=selection.RepeatedKFold(n_splits=3, n_repeats=3, random_state=0))
    assert len(caught) == 1 and report.confusion.sum(axis=None) == pytest.approx(90)
    with pytest.warns(UserWarning, match="target is missing"):
        report = dt.evaluate(TREE, X, y, cv=[(np.arange(5, 80), np.arange(100) >= 80)])
    assert report.predictions.index.tolist() == list(range(80, 100))


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_that_a_fold_never_saw():
    X, y = np.arange(41)[:, None], ["a"] + ["b"] * 20 + ["c"] * 20
    report = dt.evaluate(TREE, X, y, costs={("a", "b"): 3})
    assert report.predictions.loc[0, "p(a)"] == 0 and report.confusion.loc["a", "b"] == 1
    assert (report.predictions["p(c)"][25:] > 0.9).all() and report.scores.notna().all(axis=None)


@pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS)
def test_every_model_gets_a_report(estimator):
    X, y = random_table(0, 60, classes=2)
    report = dt.evaluate(small(estimator), pl.from_pandas(X), y.tolist(), cv=2, n_jobs=2)
    assert len(report.predictions) == 60 and len(report.folds.columns.intersection(["leaves", "rules", "lines"])) == 1
    assert pickle.loads(pickle.dumps(report)).to_text() == repr(report) and "nan" not in repr(report).split()


def test_a_model_without_probabilities():
    X, y = dt.datasets.load_watermelon("3.0a")
    report = dt.evaluate(RidgeClassifier(), X, y)
    assert report.scores.index.tolist() == ["accuracy", "balanced accuracy"] and "Gains" not in report.to_html()
    with pytest.raises(ValueError, match="predict_proba"):
        report.hits(3)


def test_markup_stays_text():
    X, y = pd.DataFrame({"<u>x": np.arange(40)}), ["<script>"] * 20 + ["雨 & $x$"] * 20
    model = dt.C45Classifier(costs={("<script>", "雨 & $x$"): 2})
    comparison = dt.compare({"<i>": model}, X, y)
    report = comparison.reports["<i>"]
    for page in report.to_html(), comparison.to_html(), dt.widgets.gains(report).html:
        assert "&lt;" in page and not any(tag in page for tag in ("<script", "<u>", "<i>"))
    assert "always 雨 & $x$" in report.to_text()


def test_tiny_and_huge_targets_stay_readable():
    X, y = random_table(0, classes=0)
    for unit in 1e-7, 1e7:
        report = dt.evaluate(dt.CARTRegressor(pruning=None, max_depth=2), X, y * unit)
        line = next(line for line in report.to_text().splitlines() if line.startswith("RMSE"))
        shown = [float(word.replace(",", "")) for word in line.split()[1:]]
        np.testing.assert_allclose(shown, report.scores.loc["RMSE"], rtol=0.01)


def test_compare_pairs_the_folds():
    X, y = random_table(0, classes=2)
    models = [dt.C45Classifier(max_depth=0), TREE, TREE]
    result = dt.compare(models, X, y, random_state=None)
    leaf, first, second = result.reports.values()
    pd.testing.assert_frame_equal(first.predictions, second.predictions)
    gaps = first.folds["accuracy"] - leaf.folds["accuracy"]
    expected = [gaps.mean(), ((1 / 5 + 1 / 4) * gaps.var()) ** 0.5]
    np.testing.assert_allclose(result.table[["behind", "± error"]], [[0, 0], [0, 0], expected])
    assert result.table.index[-1] == "1. C45Classifier(max_depth=0)"


@pytest.mark.parametrize(
    "options, message",
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": "loo"}, "cv must be"),
        ({"cv": 99}, "at least 99 rows"),
        ({"cv": "prefit"}, "not fitted"),
        ({"X_test": [[1]]}, "both X_test and y_test"),
        ({"X_test": [[1]], "y_test": ["1"]}, "No label of the test rows"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"top": 0}, "top must be"),
        ({"positive": "maybe"}, "positive names the label 'maybe'"),
        ({"costs": {(7, 0): 2}}, "costs names the label 7"),
        ({"measure": "RMSE"}, "measure must be one of"),
        ({"models": [dt.C45Classifier]}, "must be a classifier or a regressor"),
        ({"models": TREE}, "must be a list"),
        ({"models": [TREE, dt.CARTRegressor()]}, "cannot be compared"),
        ({"models": [dt.C45Classifier(costs={(0, 1): k}) for k in (2, 3)]}, "different costs"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        dt.compare(**{"models": [TREE], "X": np.arange(20)[:, None], "y": [0, 1] * 10} | options)
