"""Real inputs that are easy to get wrong without a word."""

import datetime
import pickle
import warnings
import zoneinfo

import dateutil.parser
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from dateutil import tz
from helpers import CLASSIFIERS, REGRESSORS, most_classes, random_table, small
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from test_inputs import LABELS, every_classifier, every_model, fit, pair, separates, the_schema

import dtlearn as dt
from dtlearn.model.thresholds import shortest_between


def reloaded(model, folder):
    model.save(folder / "model.json")
    return dt.load(folder / "model.json")


def test_save_refuses_what_load_would(tmp_path):
    model = dt.ID3Classifier().fit(*dt.datasets.load_buys_pc())
    model.tree_.nodes["share"][1] += 0.2
    with pytest.raises(ValueError, match=r"would not load again.*shares"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "zone, offset",
    [
        (dateutil.parser.parse("2024-01-01T00:00+01:00").tzinfo, "+01:00"),
        (tz.gettz("America/New_York"), "-04:00"),
        (tz.UTC, "+00:00"),
        (zoneinfo.ZoneInfo("Etc/GMT+5"), "-05:00"),
        (datetime.timezone(datetime.timedelta(hours=1), "CET"), "+01:00"),  # not the CET that has a summer
        (datetime.timezone(datetime.timedelta(minutes=345), "my zone"), "+05:45"),
    ],
)
def test_any_time_zone(zone, offset, tmp_path):
    X = pd.DataFrame({"when": pd.date_range("2024-07-01", periods=40, tz=zone)})
    for options in {}, {"categorical_features": ["when"]}:
        with warnings.catch_warnings(action="ignore"):
            model = reloaded(dt.ID3Classifier(**options).fit(X[15:25], LABELS[15:25]), tmp_path)
        assert f"{offset}: no" in model.to_text() and model.predict(X[15:25]).tolist() == LABELS[15:25]


@pytest.mark.parametrize("weight", [2, 10, 1000, np.arange(500) % 4 + 1])
def test_whole_weights_do_not_turn_noise_into_signal(weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 5)), rng.normal(size=500)
    assert dt.CARTRegressor().fit(X, y, weight).get_n_leaves() <= 3
    assert dt.CARTClassifier(ccp_rule="1se").fit(X, y > 0, weight).get_n_leaves() <= 5


def frequency_table(groups, counts=(90, 10)):
    """Even groups are mostly 0, and odd ones mostly 1."""
    group, y = np.arange(groups).repeat(2), np.tile([0, 1], groups)
    return pd.DataFrame({"group": [f"g{g}" for g in group]}), y, np.where(y == group % 2, *counts)


@pytest.mark.parametrize("model", [dt.C50Classifier(), dt.CARTClassifier(), dt.C45Classifier(pruning="reduced_error")])
@pytest.mark.parametrize("groups", [10, 60])
def test_counts_as_weights(model, groups):
    X, y, counts = frequency_table(groups, (900, 100))
    with pytest.warns(UserWarning, match="weights_are_counts=True"):
        dt.evaluate(model, X, y, sample_weight=counts)
    with warnings.catch_warnings(action="ignore"):  # as single cases, two rows a group are too few to learn from
        as_cases = dt.evaluate(model, X, y, sample_weight=counts, weights_are_counts=False)
    assert as_cases.scores.loc["accuracy", "held out"] < 0.7
    with warnings.catch_warnings(action="error"):
        table = dt.compare([model], X, y, sample_weight=counts, weights_are_counts=True)
    [report] = table.reports.values()
    assert report.scores.loc["accuracy", "held out"] == pytest.approx(0.9)
    assert report.confusion.sum(axis=None) == counts.sum()
    with pytest.raises(ValueError, match="whole numbers"):
        dt.evaluate(model, X, y, sample_weight=counts + 0.5, weights_are_counts=True)


@pytest.mark.filterwarnings("error")
def test_ordinary_whole_weights_earn_no_warning():
    X, y = random_table(0)
    assert dt.evaluate(dt.C50Classifier(), X, y, sample_weight=np.arange(200) % 3 + 1).confusion.sum(axis=None) == 399


@pytest.mark.parametrize("groups, counts", [(2, (90, 10)), (2, (9, 1)), (30, (90, 10))])
def test_bagging_draws_the_cases_of_a_frequency_table(groups, counts):
    X, y, weight = frequency_table(groups, counts)
    expected = np.where(np.arange(groups).repeat(2) % 2, 0.9, 0.1)
    np.testing.assert_allclose(dt.BaggedTreesClassifier().fit(X, y, weight).predict_proba(X)[:, 1], expected, atol=0.03)
    np.testing.assert_allclose(dt.BaggedTreesRegressor().fit(X, y, weight).predict(X), expected, atol=0.03)


def test_a_sparse_column_that_matters_is_kept():
    rng = np.random.default_rng(0)
    town = rng.integers(500, size=6000)
    X, y = pd.DataFrame({"town": town.astype(str), "noise": rng.random(6000)}), (town % 2) ^ (rng.random(6000) < 0.1)
    with warnings.catch_warnings(action="error"):
        model = dt.CARTClassifier().fit(X[:5000], y[:5000])
    assert model.score(X[5000:], y[5000:]) > 0.85


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("fitted, scored", [(np.float64, np.float32), (np.float32, np.float64)])
def test_no_row_flips_between_32_and_64_bits(estimator, fitted, scored):
    X, y = load_iris(return_X_y=True)
    model = small(estimator).fit(X.astype(fitted), y % most_classes(estimator))
    assert (model.predict_proba(X.astype(scored)) == model.predict_proba(X.astype(fitted))).all()


@pytest.mark.parametrize("centred", [False, True])
def test_thresholds_keep_clear_of_their_neighbours_in_32_bits(centred):
    rng = np.random.default_rng(0)
    unit = 10.0 ** rng.integers(0, 9, 20_000)
    low = rng.integers(-1e8, 1e8, 20_000) // 10 ** rng.integers(0, 8, 20_000)
    low, high = low / unit, (low + rng.integers(1, 12, 20_000)) / unit
    t, low32, high32 = shortest_between(low, high, centred), low.astype(np.float32), high.astype(np.float32)
    assert ((low <= t) & (t < high)).all() and ((low32 <= t) & (t < high32))[low32 < high32].all()


@pytest.mark.parametrize("weight", [None, np.random.default_rng(0).uniform(1, 9, 40)])
@pytest.mark.parametrize(
    "model",
    [
        dt.C50Classifier(),
        dt.C50Classifier(costs={("c", "a"): 5, ("a", "b"): 2}, class_weight={"c": 2}),
        make_pipeline(dt.CARTClassifier(costs=pd.DataFrame(2 - 2 * np.eye(3), list("abc"), list("abc")))),
        dt.BaggedTreesClassifier(dt.CARTClassifier(costs={("c", "a"): 5}, pruning=None), n_estimators=5),
    ],
)
@pytest.mark.filterwarnings("ignore:The least populated")
def test_a_report_on_a_rare_class_agrees_with_itself(model, weight):
    report = dt.evaluate(model, pair(1, 2), ["a"] * 20 + ["b"] * 19 + ["c"], sample_weight=weight)
    scores, counts = report.scores["held out"], report.confusion.to_numpy()
    assert scores["balanced accuracy"] == pytest.approx(report.classes["recall"].mean()) == 2 / 3
    assert scores["accuracy"] == pytest.approx(counts.trace() / counts.sum())
    assert report.policies is None or scores["cost"] == pytest.approx(report.policies.iloc[0, 0])


@the_schema
@pytest.mark.parametrize(
    "kind, a, b",
    [
        (pa.date32(), datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)),
        (pa.date64(), datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)),
        (pa.timestamp("ms", "Asia/Tokyo"), 1, 2),
        (pa.timestamp("s"), 1, 2),
        (pa.duration("s"), 1, 2),
        (pa.time32("s"), 1, 2),
        (pa.dictionary(pa.int8(), pa.string()), "a", "b"),
        (pa.bool_(), False, True),
    ],
)
def test_arrow_columns(estimator, kind, a, b):
    X = pa.table({"x": pa.array([a] * 20 + [b] * 20 + [None], kind)}).to_pandas(types_mapper=pd.ArrowDtype)
    model = fit(estimator, X[:40].set_axis(range(100, 140)))
    assert separates(model, X[:40]) and len(model.predict(X)) == 41 and len(model.predict(X[39:])) == 2


@every_model
def test_every_estimator_splits_an_arrow_column(estimator):
    test_arrow_columns(estimator, pa.timestamp("ms", "Asia/Tokyo"), 1, 2)


NOON = pd.Timestamp("2024-01-01 12:00")


@pytest.mark.parametrize(
    "X",
    [
        pair(2**53, 2**53 + 1),
        pair(-(2**53), -(2**53) - 1).to_numpy(),
        pair(2**63, 2**63 + 1).assign(word="a"),
        pair(2**53, 2**53 + 1).astype("Int64"),
        pair(2**70, 2**70 + 1),
        pair(NOON, NOON + pd.Timedelta(1)),
        pair(NOON, NOON + pd.Timedelta(1)).astype(object),
        pair(pd.Timedelta(1), pd.Timedelta(2)),
        pair(np.datetime64("9999-01-01T00:00:00.000001"), np.datetime64("9999-01-01T00:00:00.000002")),
    ],
)
def test_values_that_float64_would_merge_are_refused(X):
    with pytest.raises(ValueError, match=r"Column 'x0?' holds \w+ too close together"):
        dt.CARTClassifier().fit(X, LABELS)


@pytest.mark.parametrize(
    "X",
    [
        pair(2**53 - 1, 2**53),
        pair(2**60, 2**61),
        pair(NOON + pd.Timedelta(1), NOON + pd.Timedelta(1001)),
        pair("a", "b").apply(lambda x: pd.arrays.ArrowExtensionArray(pa.array(x.tolist(), pa.string_view()))),
        pl.DataFrame({"x": pl.Series([1] * 20 + [2**100] * 20, dtype=pl.Int128), "word": ["a"] * 40}),
    ],
)
def test_values_of_unusual_types_are_kept_apart(X):
    model = dt.CARTClassifier().fit(X, LABELS)
    assert model.predict(X).tolist() == LABELS and model.predict(X[39:]).tolist() == LABELS[39:]
    assert dt.evaluate(model, X, LABELS).scores.loc["accuracy", "held out"] == 1


@pytest.mark.parametrize("value", [1, 1.5, "a", True, np.datetime64("2024-01-01")])
def test_a_masked_value_is_missing(value):
    X = np.ma.array(np.full((40, 1), value), mask=np.arange(40) < 20)
    model = dt.CARTClassifier(missing="branch").fit(X, LABELS)
    assert "missing" in model.to_text() and model.predict(X).tolist() == LABELS


@pytest.mark.parametrize("estimator", [dt.CARTClassifier, dt.CARTRegressor])
def test_masked_targets_and_weights(estimator):
    X = pair(1, 2)
    y = np.ma.masked_equal([0] * 20 + [1] * 10 + [-999] * 10, -999)
    with pytest.warns(UserWarning, match="10 rows whose target is missing"):
        model = estimator().fit(X, y)
    assert model.predict(X).tolist() == [0] * 20 + [1] * 20 and model.predict(X).dtype != object
    with pytest.raises(ValueError, match="masked"):
        estimator().fit(X, X["x"], np.ma.array(np.ones(40), mask=y.mask))
    wide = pl.Series([1] * 20 + [2] * 20, dtype=pl.Int128)
    assert estimator().fit(X, wide, wide).predict(X).tolist() == wide.to_list()


@every_classifier
def test_score_takes_any_labels(estimator):
    X = pair(1, 9)
    for y in pd.cut(X["x"], [0, 5, 10]), pd.Series([1] * 20 + ["b"] * 20), pd.Series(LABELS, dtype="string"):
        model = small(estimator).fit(X, y)
        assert model.score(X, y) == 1 and model.score(X[::-1], y) == 0
    assert model.score(X, ["no"] * 40, [3] * 20 + [1] * 20) == 0.75


@every_model
def test_one_row_as_a_dict_or_a_series(estimator):
    X = pair("a", "b").assign(n=1.5)
    model = fit(estimator, X)
    assert model.predict({"n": None, "x": "b"}) == model.predict(X.iloc[39]) == model.predict(X[39:])


def test_a_column_of_lists_is_refused():
    with pytest.raises(TypeError, match="'x' holds lists"):
        dt.C50Classifier().fit(pair([1], [2]), LABELS)


def test_a_wrapper_that_re_encodes_labels_is_named():
    with pytest.raises(ValueError, match=r"cross_val_predict.*re-encoded.*position"):
        cross_val_predict(dt.C50Classifier(costs={("no", "yes"): 5}), pair(1, 2), LABELS, method="predict_proba")


@pytest.mark.parametrize("estimator", [dt.ID3Classifier, dt.C50Classifier, dt.RulesetClassifier])
def test_confidence_has_one_definition(estimator):
    X, y = dt.datasets.load_buys_pc()
    model = estimator().fit(X, y)
    reasons = model.explain(X.iloc[0]).reasons
    assert reasons["confidence"].tolist() == model.get_rules().loc[reasons.index, "confidence"].tolist()


def test_an_unseen_label_costs_one_everywhere():
    X, other, options = pair(1, 2), ["new"] * 10 + LABELS[10:], {"costs": {("no", "yes"): 5}}
    tree, committee = fit(dt.C50Classifier, X, **options), fit(dt.BaggedTreesClassifier, X, **options)
    assert dt.TreeEditor(tree, X, LABELS, X_val=X, y_val=other).get_scores().loc["validation", "cost"] == 0.25
    assert committee.get_curve(X, other).iloc[-1] == 0.25
    assert dt.evaluate(tree, X, other, cv="prefit").scores.loc["cost", "held out"] == 0.25


def test_set_params_leaves_a_fitted_model_alone(tmp_path):
    X, y = random_table(0)
    tree, committee = dt.ID3Classifier(max_depth=3, missing="branch"), dt.BaggedTreesClassifier(dt.ID3Classifier())
    committee.set_params(n_estimators=3)

    def facts(tree, committee):
        importances = [model.feature_importances_.tolist() for model in (tree, committee, committee.estimators_[0])]
        return importances, tree.to_text(), str(tree.explain_node(X, y))

    before = facts(tree.fit(X, y), committee.fit(X, y))
    tree.set_params(criterion="gini", missing="fractional"), committee.set_params(estimator__criterion="gini")
    assert facts(tree, committee) == before == facts(*pickle.loads(pickle.dumps((tree, committee))))
    assert facts(reloaded(tree, tmp_path), reloaded(committee, tmp_path)) == before
    assert reloaded(tree, tmp_path).criterion == "gini"


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_large_predictions_print_every_digit(estimator):
    model = small(estimator).fit(pair(1, 2), [1234567] * 40)
    tree = getattr(model, "estimators_", [model])[0]
    for text in str(model.explain({"x": 1})), tree.to_text(), tree.to_svg():
        assert "1234567" in text and "e+0" not in text


@pytest.mark.parametrize(
    "a, b", [("a", "a "), ("a b", "a\xa0b"), ("a b", "a  b"), ("é", "e\u0301"), (1, "1"), ("", " ")]
)
def test_values_that_look_alike_are_told_apart(a, b):
    X = pair(a, b)
    first, second = (" ".join(line.split()) for line in dt.ID3Classifier().fit(X, X["x"]).to_text().splitlines())
    assert all(one != other for one, other in zip(first.split(": "), second.split(": "), strict=True))
    assert "\u0301" not in first + second


@pytest.mark.parametrize(
    "measure, each, best",
    [(dt.information_gain, 0.998, 0.262), (dt.gain_ratio, 0.244, 0.333), (dt.gini_index, 0, 0.362)],
)
def test_a_measure_on_fractional_numbers(measure, each, best):
    X, y = dt.datasets.load_watermelon("3.0")
    assert round(measure(X["density"], y), 3) == best
    assert round(measure(X["density"], y, best_threshold=False), 3) == round(measure(X.index, y), 3) == each


def test_weights_reach_the_model_with_or_without_metadata_routing():
    X, y = load_iris(return_X_y=True)
    weight = np.where(y == 2, 50.5, 1)

    def scores(model):
        return dt.evaluate(model, X, y, sample_weight=weight, n_jobs=2).scores["held out"].tolist()

    expected, pipeline = scores(dt.C45Classifier()), make_pipeline(make_pipeline(dt.C45Classifier()))
    with warnings.catch_warnings(action="ignore"):  # the search's own scorer takes no weights
        assert scores(pipeline) == scores(GridSearchCV(pipeline, {}, cv=2)) == expected
    with sklearn.config_context(enable_metadata_routing=True):
        asked = dt.C45Classifier().set_fit_request(sample_weight=True)
        assert scores(pipeline) == scores(make_pipeline(asked)) == expected
        assert scores(make_pipeline(StandardScaler(), asked))[0] > 0.9


@every_model
def test_tags_say_that_text_is_welcome(estimator):
    assert get_tags(estimator()).input_tags.categorical and get_tags(estimator()).input_tags.string


def test_id3_does_not_split_after_slivers():
    X, y = random_table(0, rows=600, gaps=0.3, classes=2)
    model = dt.ID3Classifier().fit(X, y)
    tree = model.tree_
    assert (tree.risks - tree.sum_leaves(tree.risks))[~tree.is_leaf].min() >= 0.1
    assert 1 < tree.n_leaves < model.unpruned_tree_.n_leaves


@pytest.mark.parametrize("estimator", [dt.CompactTreeRegressor, dt.GradientBoostedTreesRegressor])
def test_a_boolean_column_takes_a_constraint(estimator, tmp_path):
    flag = np.arange(400) % 2 == 1
    X, y = pd.DataFrame({"flag": flag}), flag + np.random.default_rng(0).normal(scale=0.1, size=400)
    for sign, step in (1, 1), (-1, 0):
        estimator(monotonic_cst={"flag": sign}).fit(X, y).save(tmp_path / "model.json")
        assert np.diff(dt.load(tmp_path / "model.json").predict(X[:2])) == pytest.approx(step, abs=0.1)


@pytest.mark.parametrize("wrapper", [VotingClassifier, StackingClassifier])
def test_a_label_that_a_wrapper_renumbers_is_refused(wrapper):
    X, y = np.arange(40)[:, None], np.arange(40) // 20
    for member in dt.C50Classifier().with_threshold(1, 0.1), dt.C50Classifier(class_weight={1: 5}):
        assert wrapper([("tree", member)]).fit(X, y).score(X, y) == 1
        with pytest.raises(ValueError, match=r"renumbers the classes \[1, 2\]"):
            wrapper([("tree", member)]).fit(X, y + 1)
