"""What is handed over holds values only of the columns that a model uses, and predicts as the fitted model does."""

import pickle
import re
import sqlite3
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from awkward import few
from helpers import ESTIMATORS
from sklearn.base import is_regressor
from test_saving import assert_same, outputs, round_trip

import dtlearn as dt
from dtlearn.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Column .* (looks like an identifier|is left out|all but gives)")


def customers(seed, rows=400):
    """Only income and home bear on the amount."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.normal(size=rows).round(2),
            "home": rng.choice(["rent", "owner", None], rows, p=[0.5, 0.45, 0.05]),
            "name": [f"secret name {seed}-{i}" for i in range(rows)],
            "mail": [f"secret{seed}-{i}@example.org" for i in rng.integers(0, rows // 3, rows)],
        }
    )
    return X, X["income"] + 2 * (X["home"] == "rent") + 0.3 * rng.normal(size=rows)


def stored(model, folder):
    """The text of a file and of a pickle, and the models that they give."""
    loaded, pickled = round_trip(model, folder), pickle.dumps(model)
    return (folder / "model.json").read_text() + pickled.decode("latin-1"), [loaded, pickle.loads(pickled)]


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if kind is not dt.TreeImputer])
def test_unused_columns_leave_no_value_and_raise_no_warning(kind, tmp_path):
    (X, amount), new = customers(0), customers(1, 60)[0]
    model = few(kind).fit(X, amount if is_regressor(kind()) else amount > 1)
    text, opened = stored(model, tmp_path)
    for method in "to_text", "to_html", "to_dot":
        text += getattr(model, method, str)()
    with warnings.catch_warnings(action="error"):
        for one in model, *opened:
            assert_same(outputs(model, new), outputs(one, new))
            assert_same(outputs(model, X), outputs(one, X))
            if hasattr(one, "explain"):
                text += one.to_sql("t") + dt.monitor(one, new).to_html() + str(one.explain(new[:1]))
    assert "secret" not in text


def test_what_pruning_cut_off_is_not_stored(tmp_path):
    X, amount = customers(0)
    X = X[["home"]].assign(account=987_000_000 + np.arange(len(X)), team=[f"secret {i % 9}" for i in range(len(X))])
    model = dt.CARTRegressor(max_surrogates=0, ccp_rule="1se").fit(X, amount)
    assert {1, 2} <= set(model.unpruned_tree_.tests["feature"]) and set(model.tree_.tests["feature"]) == {0}
    text, opened = stored(model, tmp_path)
    assert "secret" not in text and "987000" not in text
    for one in opened:
        assert one.unpruned_tree_ is None and one.tree_.cases.min() > 100
        assert one.plot_pruning_path().lines


@pytest.mark.parametrize("pruning", ["error_based", "reduced_error", "cost_complexity", "pre"])
def test_a_loaded_tree_still_explains_its_nodes_and_can_be_edited(pruning, tmp_path):
    X, amount = customers(0, 150)
    X["team"], y = [f"team {i % 5}" for i in range(len(X))], amount > 1
    model = dt.C45Classifier(pruning=pruning, min_samples_leaf=5).fit(X, y)
    loaded = round_trip(model, tmp_path)
    assert loaded.schema_.columns[2].categories == ()
    for node in range(model.tree_.node_count):
        assert str(loaded.explain_node(X, y, node)) == str(model.explain_node(X, y, node))
    edited = [dt.TreeEditor(one, X, y).split(0, "team").model for one in (model, loaded)]
    assert edited[0].to_text() == edited[1].to_text() == round_trip(edited[1], tmp_path).to_text()
    assert loaded.plot_regions(X, y, columns=["income", "team"]).images


def test_no_row_keeps_its_out_of_bag_prediction(tmp_path):
    X, amount = customers(0, 100)
    model = dt.BaggedTreesRegressor(n_estimators=20, oob_score=True).fit(X, amount)
    text, opened = stored(model, tmp_path)
    assert "oob_prediction" not in text and len(model.oob_prediction_) == 100
    assert [one.oob_score_ for one in opened] == [model.oob_score_] * 2


@cache
def employers():
    """Two large employers matter, and only where the income is positive. Some small ones occur only elsewhere."""
    rng, rows = np.random.default_rng(0), 3000
    income = rng.normal(size=rows).round(1)
    small = np.char.add(np.where(income > 0, "small ", "secret "), rng.integers(0, 20, rows).astype(str))
    X = pd.DataFrame(
        {"income": income, "employer": np.where(rng.random(rows) < 0.5, small, rng.choice(["A", "B"], rows))}
    )
    return X, (income > 0) & (X["employer"] != "A")


@pytest.mark.parametrize(
    "model",
    [
        dt.CARTClassifier(),
        dt.C50Classifier(),
        dt.CARTClassifier(missing="branch"),
        dt.CompactTreeClassifier(max_leaf_nodes=3),
        dt.RulesetClassifier(rules_for_default=False),
        dt.GradientBoostedTreesClassifier(n_estimators=2, max_leaf_nodes=3, early_stopping=False),
    ],
    ids=str,
)
def test_a_long_list_keeps_only_the_categories_that_a_test_names(model, tmp_path):
    X, y = employers()
    text, opened = stored(model.fit(X, y), tmp_path)
    shown = model.to_text() if hasattr(model, "to_text") else model.estimators_[0].to_text()
    assert set(re.findall(r"(?:secret|small) \d+", text)) <= set(re.findall(r"(?:secret|small) \d+", shown))
    assert "is missing" not in str(opened[0].explain(X[(X["employer"] == "B") & (X["income"] > 0)].iloc[0]))
    rng = np.random.default_rng(1)
    mixed = pd.DataFrame(
        {"income": X["income"].mask(rng.random(len(X)) < 0.1), "employer": rng.permutation(X["employer"])}
    )
    with warnings.catch_warnings(action="error"), sqlite3.connect(":memory:") as database:
        mixed.to_sql("t", database, index=False)
        for one in opened:
            np.testing.assert_array_equal(one.predict_proba(mixed), model.predict_proba(mixed))
            one.predict(X[X["employer"].str.startswith("secret")])
            assert dt.monitor(one, X).verdict == "stable"
            scored = pd.read_sql(one.to_sql("t"), database)
            np.testing.assert_allclose(scored["probability_True"], model.predict_proba(mixed)[:, 1], atol=1e-12)
    if hasattr(model, "tree_"):
        edited = dt.TreeEditor(opened[0], X, y).model
        np.testing.assert_allclose(edited.predict_proba(mixed), dt.TreeEditor(model, X, y).model.predict_proba(mixed))


def test_a_category_that_would_pass_for_a_named_one_is_kept():
    X = pd.DataFrame({"code": [7] * 200 + ["07", *(f"other {i}" for i in range(39))] * 10})
    model = dt.CARTClassifier(missing="branch").fit(X, X["code"] == 7)
    opened = pickle.loads(pickle.dumps(model))
    assert set(opened.schema_.columns[0].categories) == {7, "07"} and (opened.predict(X) == model.predict(X)).all()


def test_a_short_list_still_tells_a_new_category(tmp_path):
    X, amount = customers(0)
    loaded = round_trip(dt.CARTRegressor().fit(X, amount), tmp_path)
    with pytest.warns(UserWarning, match=r"missing: 1 in column 'home'\.$"):
        loaded.predict(X[:1].assign(home="boat", name="nobody"))


def test_a_column_of_many_categories_is_no_surrogate():
    rng = np.random.default_rng(0)
    person = rng.integers(0, 100, 1000)
    X = pd.DataFrame({"income": person + rng.normal(size=1000), "mail": [f"secret{i}" for i in person]})
    model = dt.CARTClassifier(max_depth=1).fit(X, X["income"] > 50)
    assert model.get_n_leaves() == 2 and b"secret" not in pickle.dumps(model)


def test_a_monitor_page_names_no_newcomer_of_a_long_list():
    X, y = employers()
    model = dt.CARTClassifier().fit(X, y)
    new = X[:400].assign(employer=[f"newcomer {i}" for i in range(300)] + ["UNKNOWN"] * 100)
    page = dt.monitor(model, new).to_html()
    assert "UNKNOWN" in page and "newcomer" not in page


def test_an_imputer_keeps_only_what_it_can_fill_in(tmp_path):
    X = customers(0)[0]
    model = dt.TreeImputer().fit(X)
    text, opened = stored(model, tmp_path)
    gaps = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    filled = model.transform(gaps)
    assert set(re.findall(r"secret[\w -]+@example.org|secret name", text)) == set(filled["mail"][gaps["mail"].isna()])
    for one in opened:
        pd.testing.assert_frame_equal(one.transform(gaps), filled)


def test_a_report_shows_no_sample_and_no_extreme(tmp_path):
    X, amount = customers(0, 200)
    X["account"] = 987_650_000 + np.random.default_rng(0).permutation(200) * 7
    X.loc[0, "income"], X.loc[1, "name"] = 31.4159, X["name"][2].upper()
    X.assign(high=amount > 1).to_csv(tmp_path / "loans.csv", index=False)
    files = [str(tmp_path / name) for name in ("loans.csv", "model.json", "command.html")]
    main(["fit", files[0], "-t", "high", "--set", "max_depth=2", "--out", files[1], "--report", files[2]])
    dt.write_report(dt.load(files[1]), X, amount > 1, tmp_path / "loaded.html", cv="prefit")
    dt.write_report(dt.C50Classifier(max_depth=2).fit(X, amount > 1), X, amount > 1, tmp_path / "fitted.html", cv=2)
    for name in "model.json", "command.html", "loaded.html", "fitted.html":
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert not re.search(r"secret|98765\d{4}|31\.4159", text, re.IGNORECASE), name
        assert name == "model.json" or ("200 distinct" in text and "2: owner, rent" in text), name
