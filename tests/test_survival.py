"""Survival models against SciPy's curves, pairs counted one by one, published figures and simulated truth."""

import io
import json
import pickle
import sqlite3
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import SURVIVAL
from scipy import optimize, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from test_cli import run  # noqa: F401

import dtlearn as dt
from dtlearn.data.survival import Cox, kaplan_meier, signed
from dtlearn.data.target.times import concordance

both = pytest.mark.parametrize("estimator", SURVIVAL)


def customers(seed, n=800, danger=1.0, follow=30, whole=False):
    """The rows, their times and events, and their true hazards."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"price": rng.normal(size=n), "plan": rng.choice(list("abc"), n), "age": rng.normal(size=n)})
    hazard = (0.05 * danger * np.exp(0.8 * X["price"] + (X["plan"] == "b"))).to_numpy()
    true, lost = rng.exponential(1 / hazard), rng.uniform(0, follow, n)
    if whole:
        true, lost = np.ceil(true / 6) * 6, np.ceil(lost / 6) * 6
    y = pd.DataFrame({"months": np.minimum(true, lost), "left": true <= lost})
    return X.mask(rng.random(X.shape) < 0.03), y, hazard


@cache
def fitted(estimator):
    return estimator().fit(*customers(0)[:2])


def scipy_curve(y):
    return stats.ecdf(stats.CensoredData.right_censored(y["months"], ~y["left"])).sf


@pytest.mark.parametrize("seed", range(8))
def test_curves_and_concordance_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    time, event, risk, weight = (rng.integers(0, top, 70) for top in (9, 2, 3 + 9 * seed, 4))
    y, weight, grid = signed(time, event), weight + 1.0, np.arange(-1, 10, 0.5)
    copies = pd.DataFrame({"months": time, "left": event == 1}).loc[np.arange(70).repeat(weight.astype(int))]
    np.testing.assert_allclose(kaplan_meier(y, weight).at(grid), scipy_curve(copies).evaluate(grid), atol=1e-12)
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = np.outer(weight * event, weight) * later
    assert concordance(y, risk, weight) == pytest.approx(
        np.average((np.sign(risk[:, None] - risk) + 1) / 2, weights=pairs)
    )


def test_cox_loss_gives_the_textbook_estimate():
    """Freireich's leukaemia trial, whose coefficient under Efron's ties is 1.572."""
    treated = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
    y, x = np.array(treated + placebo, dtype=float), np.repeat([0.0, 1], 21)
    sets = Cox(y, np.ones(42))
    assert optimize.minimize_scalar(lambda b: sets.loss(b * x)).x == pytest.approx(1.572, abs=1e-3)
    model = dt.GradientBoostedTreesSurvival(early_stopping=False, n_estimators=300, learning_rate=0.3)
    low, high = model.fit(x[:, None], np.column_stack([np.abs(y), y > 0])).predict([[0], [1]])
    assert np.log(high / low) == pytest.approx(1.572, abs=0.1)


def test_each_leaf_has_its_own_curve_events_and_median():
    model, (X, y, _), grid = fitted(dt.CompactTreeSurvival), customers(0), np.linspace(0, 40, 50)
    rules, leaves, curves = model.get_rules(), model.apply(X), model.predict_survival(X, grid)
    assert len(rules) > 3 and rules["cases"].min() >= 20
    for leaf, rule in rules.iterrows():
        own = scipy_curve(y[leaves == leaf])
        np.testing.assert_allclose(curves[leaves == leaf][0], own.evaluate(grid), atol=1e-12)
        assert rule["events"] == y["left"][leaves == leaf].sum() and rule["low"] < rule["prediction"] < rule["high"]
        assert rule["median_time"] == np.min(own.quantiles[own.probabilities <= 0.5 + 1e-12], initial=np.inf)
        for view in model.to_text(), model.to_svg(), model.to_dot():
            assert f"{rule['events']:.0f} event" in view
    pd.testing.assert_frame_equal(pd.DataFrame(model.get_rules(X, y)), pd.DataFrame(rules))


@both
@pytest.mark.parametrize("whole", [False, True])
def test_curves_come_near_the_truth(estimator, whole):
    model, (X, y, hazard) = estimator().fit(*customers(0, 3000, whole=whole)[:2]), customers(1, 3000)
    errors = model.predict_survival(X, [6, 18]) - np.exp(-np.outer(hazard, [6, 18]))
    assert np.abs(errors.mean(axis=0)).max() < 0.025 and np.abs(errors).mean() < 0.075
    assert model.score(X, y) > concordance(signed(*y.to_numpy(float).T), hazard, np.ones(3000)) - 0.03


def test_the_brier_score_is_that_of_the_uncensored_times():
    model, (X, y, _) = fitted(dt.GradientBoostedTreesSurvival), customers(1, 20_000)
    table = dt.evaluate(model, X, y, cv="prefit").survival
    times, true = table.index.astype(float).to_numpy(), customers(1, 20_000, follow=1e12)[1]["months"].to_numpy()
    errors = (true[:, None] > times) - model.predict_survival(X, times)
    np.testing.assert_allclose(table["Brier score"], (errors**2).mean(axis=0), atol=0.005)
    np.testing.assert_allclose(table["observed"], scipy_curve(y).evaluate(times))


def test_intervals_of_the_risk_cover():
    hits = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = np.arange(300) % 2
        true, lost = rng.exponential(3.0**-x), rng.exponential(1, 300)
        y = signed(np.minimum(true, lost), true <= lost)
        rules = dt.CompactTreeSurvival().fit(x[:, None], np.column_stack([np.abs(y), y > 0])).get_rules()
        expected = kaplan_meier(y, np.ones(300)).cumulative_hazard(np.abs(y))
        truth = np.bincount(x, np.abs(y) * 3.0**x) / np.bincount(x, expected)
        hits += [*((rules["low"] < truth) & (truth < rules["high"]))]
    assert np.mean(hits) >= 0.84


@both
def test_every_form_of_y_gives_one_model(estimator):
    X, y, _ = customers(0, 150)
    time, event = y["months"], y["left"]
    forms = [
        y.to_numpy(float),
        list(zip(time, event, strict=True)),
        np.array(list(zip(event, time, strict=True)), [("dead", bool), ("days", float)]),
        {"t": time, "e": event.map({True: "Yes", False: "no"}).astype("category")},
        {"t": time.astype("Float64"), "e": event.astype("Int64")},
    ]
    expected = estimator().fit(X, y).predict(X)
    for form in forms:
        np.testing.assert_array_equal(estimator().fit(X, form).predict(X), expected)
    with pytest.warns(UserWarning, match="Ignored 2 rows"):
        gaps = estimator().fit(X, y.astype(float).mask(np.eye(150, 2, dtype=bool)))
    np.testing.assert_array_equal(gaps.predict(X), estimator().fit(X[2:], y[2:]).predict(X))


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda y: y.assign(months=-y["months"]), "'months' must hold finite numbers, none negative"),
        (lambda y: y.assign(months=np.inf), "finite"),
        (lambda y: y.assign(months="soon"), "'soon'"),
        (lambda y: y.assign(months=pd.Timestamp("2024-01-01")), "holds dates"),
        (lambda y: y.assign(left=y["left"] + 1), "'left' is coded 1 and 2"),
        (lambda y: y.assign(left=y.index % 3), "has 3 values"),
        (lambda y: y.assign(left=y["left"].map({True: "dead", False: "alive"})), "Say which is the event"),
        (lambda y: y.assign(left=False), "no events"),
        (lambda y: y.to_numpy(float)[:, ::-1], "The time comes first"),
        (lambda y: y["months"], "two columns"),
        (lambda y: y[:5], "5 labels"),
    ],
)
@both
def test_a_bad_target_is_named(estimator, change, words):
    X, y, _ = customers(0, 50)
    for call in estimator().fit, lambda X, y: dt.evaluate(estimator(), X, y):
        with pytest.raises(ValueError, match=words):
            call(X, change(y))


@both
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "time, event",
    [
        ([3], [1]),
        ([0] * 40, [0, 1] * 20),
        ([5] * 40, [1] * 40),
        (range(40), [1] + [0] * 39),
        (range(40), [0] * 39 + [1]),
    ],
)
def test_tables_with_next_to_nothing(estimator, time, event, tmp_path):
    X, y = np.arange(len(event))[:, None] % 7, {"t": time, "e": event}
    estimator().fit(X, y).save(tmp_path / "m.json")
    model = dt.load(tmp_path / "m.json")
    chances = model.predict_survival(X, [0, 5, 99])
    assert (model.predict(X) > 0).all() and ((chances >= 0) & (chances <= 1)).all() and (np.diff(chances) <= 0).all()
    assert "risk" in str(model.explain(X[:1])) and dt.monitor(model, X, y).verdict == "too few to judge"


@both
def test_a_group_with_no_events_is_split_off(estimator):
    X, y, _ = customers(0)
    safe = X["plan"] == "a"
    risk = estimator().fit(X[["plan"]], y.assign(left=y["left"] & ~safe)).predict(X[["plan"]])
    assert 0 < risk[safe].max() < 0.1 * risk[X["plan"] == "b"].min()


@both
def test_weights_and_counts(estimator):
    X, y, _ = customers(0, 400, whole=True)
    weight, times = np.where(y["left"], 3, 1), [6, 12]
    model = estimator().fit(X, y, weight)
    np.testing.assert_allclose(estimator().fit(X, y, weight / 64).predict(X), model.predict(X))
    expected = scipy_curve(y.loc[y.index.repeat(weight)]).evaluate(times)
    assert np.average(model.predict_survival(X, times), 0, weight) == pytest.approx(expected, abs=0.03)
    table = X[["plan"]].join(y).value_counts().reset_index()
    counted = estimator().fit(table[["plan"]], table[list(y)], table["count"], weights_are_counts=True)
    for plan in "abc":
        own = scipy_curve(y[X["plan"] == plan]).evaluate(times)
        assert counted.predict_survival({"plan": [plan]}, times)[0] == pytest.approx(own, abs=0.07)


@both
def test_groups_keep_a_model_from_learning_customers(estimator):
    X, y, _ = customers(0, 100)
    rng, who = np.random.default_rng(0), np.arange(100).repeat(8)
    X = pd.DataFrame(rng.normal(size=(100, 3))[who] + rng.normal(0, 0.01, (800, 3))).add_prefix("x").assign(who=who)
    alone, grouped = estimator().fit(X.drop(columns="who"), y.loc[who]), estimator().fit(X, y.loc[who], groups="who")
    assert np.log(grouped.predict(X)).std() < 0.3 * np.log(alone.predict(X)).std()
    assert dt.evaluate(estimator(), X, y.loc[who], groups="who", cv=2).scores.loc["concordance", "held out"] < 0.58


@both
def test_many_categories(estimator):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 150, 4000)
    true = rng.exponential(np.where(shop % 3, 1, 0.2))
    X, y = pd.DataFrame({"shop": shop.astype(str)}), pd.DataFrame({"t": true.clip(max=1), "e": true < 1})
    model = pickle.loads(pickle.dumps(estimator().fit(X[:3000], y[:3000])))
    assert model.score(X[3000:], y[3000:]) > 0.65


@both
def test_constraints_and_contributions(estimator):
    X, y, _ = customers(0)
    model = estimator(monotonic_cst={"price": 1, "age": -1}).fit(X, y)
    for column, sign in ("price", 1), ("age", -1):
        risks = np.array([model.predict(X[:60].assign(**{column: value})) for value in np.linspace(-3, 3, 25)])
        assert (sign * np.diff(risks, axis=0) >= -1e-12).all()
    parts = model.get_contributions(X)
    total = {"risk": model.predict(X), "log of the risk": np.log(model.predict(X))}[parts.attrs["output"]]
    np.testing.assert_allclose(parts.sum(axis=1), total, atol=1e-9)
    assert model.get_importance().index[0] == model.get_reasons(X.assign(price=3)[:1])["reason_1"][0] == "price"


@both
@pytest.mark.parametrize("column", ["months", "left"])
def test_a_part_of_y_left_in_the_table_earns_a_warning(estimator, column):
    X, y, _ = customers(0, 400)
    with pytest.warns(UserWarning, match=f"'{column}' all but gives away"):
        estimator().fit(X.join(y[column]), y)


@both
def test_dask_predicts_but_does_not_fit(estimator):
    import dask.dataframe as dd

    X, y, _ = customers(1, 100)
    parts = dd.from_pandas(X, 2)
    np.testing.assert_array_equal(fitted(estimator).predict(parts).compute(), fitted(estimator).predict(X))
    with pytest.raises(TypeError, match="must be in memory"):
        estimator().fit(parts, dd.from_pandas(y, 2))


def test_threads_change_nothing():
    X, y, _ = customers(0, 70_000)
    models = [dt.GradientBoostedTreesSurvival(n_estimators=4, early_stopping=False, n_jobs=n) for n in (1, 2)]
    one, two = (model.fit(X, y) for model in models)
    np.testing.assert_array_equal(one.predict_survival(X[:99], 9), two.predict_survival(X[:99], 9))
    assert len(one._curves[0].times) <= 1002 and one.get_curve(X, y).is_monotonic_decreasing


@both
def test_saving(estimator, tmp_path):
    model, X, path = fitted(estimator), customers(1)[0], tmp_path / "m.json"
    model.save(path)
    for again in dt.load(path), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(again.predict_survival(X, [1, 9]), model.predict_survival(X, [1, 9]))
        assert again._repr_html_inner() and str(again.explain(X[:1])) == str(model.explain(X[:1]))
    saved = json.loads(path.read_text())
    (saved["fitted"].get("tree") or saved["fitted"]["committee"])["curves"][0][1][3] = 2
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="a curve is out of order"):
        dt.load(path)


@both
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_sql(estimator, dialect):
    model, X = fitted(estimator), customers(1, 200)[0].assign(id=range(200))
    query = model.to_sql("new", dialect=dialect, times=[0, 2.5, 12, 999], prefix="m_")
    if dialect == "sqlite":
        X.to_sql("new", connection := sqlite3.connect(":memory:"))
        found = pd.read_sql(query, connection).sort_values("id")
    else:
        found = duckdb.connect().register("new", X).sql(query).df().sort_values("id")
    np.testing.assert_allclose(found["m_prediction"], model.predict(X))
    names = ["m_survival_0", "m_survival_2_5", "m_survival_12", "m_survival_999"]
    np.testing.assert_allclose(found[names], model.predict_survival(X, [0, 2.5, 12, 999]), atol=1e-12)


def test_evaluation_of_wrapped_models_and_by_time(tmp_path):
    X, y, _ = customers(0, 300)
    tree = dt.CompactTreeSurvival(max_leaf_nodes=3)
    models = [tree, make_pipeline(FunctionTransformer(), tree), GridSearchCV(tree, {"max_leaf_nodes": [1, 3]}, cv=2)]
    table = dt.compare(models, X, y, cv=2).table
    assert table["concordance"].min() > 0.6 and np.ptp(table["Brier score"]) < 1e-12
    report = dt.evaluate(tree, X, y, time=np.arange(300), cv=2)
    assert report.scores.loc["concordance", "baseline"] == 0.5 and report.predictions["event"].dtype == bool
    dt.write_report(tree.fit(X, y), X, y, tmp_path / "r.html", cv=2)
    assert "Predicting months" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(ValueError, match="different kinds"):
        dt.compare([tree, dt.CARTRegressor()], X, y)
    with pytest.raises(TypeError, match="cannot edit"):
        dt.widgets.tree_editor(X, y, model=tree)


@both
@pytest.mark.parametrize("whole", [False, True])
def test_a_shorter_or_longer_follow_up_is_no_alarm(estimator, whole):
    model = estimator().fit(*customers(0, 3000, whole=whole)[:2])
    batches = [customers(seed, 1500, follow=follow, whole=whole)[:2] for seed in (1, 2, 3) for follow in (6, 30, 300)]
    assert {dt.monitor(model, *batch).verdict for batch in batches} == {"stable"}


@both
def test_monitoring(estimator):
    model, (X, y, _) = fitted(estimator), customers(1)
    for batch, words in (customers(1, danger=2)[:2], "rate of events"), ((X, y[::-1].to_numpy()), "concordance"):
        found = dt.monitor(model, *batch).findings
        assert words in " ".join(found["finding"][found["verdict"] == "act"])
    assert dt.monitor(model, X.assign(price=0)).findings["column"][0] == "price"
    assert "reference rows" in dt.monitor(model, *customers(2)[:2], reference=X, y_reference=y).to_html()


@pytest.mark.parametrize("algorithm", ["", "-a gradient"])
def test_the_command(run, algorithm):  # noqa: F811
    for name, (X, y, _) in {"old.csv": customers(0, 400), "new.csv": customers(1, 400, danger=3)}.items():
        X.assign(months=y["months"], status=y["left"] + 1).to_csv(name, index=False)
    assert "--event status=2" in run(f"fit old.csv -t months --event status {algorithm}", 1)[1]
    out, err = run(f"fit old.csv -t months --event status=2 {algorithm} --folds 2 -o m.json --report r.html")
    assert not err and "Brier score" in out and "whose event comes first" in Path("r.html").read_text("utf-8")
    scored = pd.read_csv(io.StringIO(run("predict m.json new.csv --times 6 12")[0]))
    np.testing.assert_allclose(scored[["survival_6", "survival_12"]], dt.load("m.json").predict_survival(X, [6, 12]))
    assert '"survival_6"' in run("show m.json -f sql --times 6")[0]
    assert "Prediction: risk" in run("explain m.json new.csv --row 2")[0]
    assert (
        "rate of events" in json.loads(run("monitor m.json new.csv -t months --json", 3)[0])["findings"][0]["finding"]
    )
    assert "tested on 400" in run(f"fit old.csv -t months --event status=2 {algorithm} --test new.csv")[0]
    assert "no events" in run("fit old.csv -t months --event status=9", 1)[1]
    assert "compact or gradient" in run("fit old.csv -t months --event status=2 -a cart", 1)[1]
    assert "--times is for" in run("show m.json --times 6", 1)[1]
