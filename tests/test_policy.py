"""Cut-offs, event rates and node numbers: what a model decides, and that every view of it says the same."""

import json
import pickle
import re
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import MULTICLASS, random_table, small
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import dtlearn as dt

X, GRADE = random_table(0, rows=240, classes=4)
THREE = GRADE.map({0: "good", 1: "good", 2: "late", 3: "bad"})
TWO = THREE.replace("late", "good")
NEW = random_table(1, rows=150, gaps=0.25)[0]
# 400 cases, of which 20 are bad: 10 of the 100 with a debt, and 10 of the other 300.
DEBT = pd.DataFrame({"debt": ["yes"] * 100 + ["no"] * 300})
RISK = pd.Series(["bad"] * 10 + ["good"] * 90 + ["bad"] * 10 + ["good"] * 290)


@cache
def fitted(estimator):
    return small(estimator).fit(X, THREE)


def by_hand(model, rows, label, p):
    table = pd.DataFrame(model.predict_proba(rows), columns=model.classes_).round(13)
    return table.drop(columns=label).idxmax(axis=1).mask(table[label] >= round(p, 13), label).tolist()


@pytest.mark.parametrize("estimator", MULTICLASS)
def test_a_cut_off_decides_and_survives(estimator, tmp_path):
    model = fitted(estimator)
    before, p = model.predict(NEW), np.sort(model.predict_proba(NEW)[:, 0])[60]  # some rows lie on the cut-off
    policy, expected = model.with_threshold("bad", 0.99).with_threshold("bad", p), by_hand(model, NEW, "bad", p)
    assert expected != before.tolist() and model.threshold is None and (model.predict(NEW) == before).all()
    policy.save(tmp_path / "policy.json")
    copies = dt.load(tmp_path / "policy.json"), pickle.loads(pickle.dumps(policy)), clone(policy).fit(X, THREE)
    for other in policy, *copies:
        assert other.threshold == ("bad", p) and other.predict(NEW).tolist() == expected
        assert (other.predict_proba(NEW) == model.predict_proba(NEW)).all()
    assert "Predicts bad where its probability is at least" in policy._repr_html_()
    moved = np.flatnonzero(expected != before)[:3]
    assert [policy.explain(NEW.iloc[k]).prediction for k in moved] == [expected[k] for k in moved]
    with closing(sqlite3.connect(":memory:")) as database:
        NEW.to_sql("t", database)
        assert pd.read_sql(policy.to_sql("t"), database)["prediction"].tolist() == expected


def test_costs_choose_among_the_other_classes():
    model = dt.CARTClassifier(costs={("late", "good"): 6}, pruning=None, max_depth=3).fit(X, THREE)
    bad, good, late = model.predict_proba(NEW).T
    expected = np.where(bad >= 0.6, "bad", np.where(6 * late > good, "late", "good"))
    assert model.with_threshold("bad", 0.6).predict(NEW).tolist() == expected.tolist()
    assert expected.tolist() != by_hand(model, NEW, "bad", 0.6)


def test_evaluate_judges_the_cut_off():
    model, folds = dt.CARTClassifier(max_depth=3, pruning=None), StratifiedKFold(3)
    bad = cross_val_predict(model, X, TWO, cv=folds, method="predict_proba")[:, 0]
    report = dt.evaluate(model.with_threshold("bad", 0.1), X, TWO, cv=folds)
    assert report.predictions["predicted"].eq("bad").tolist() == (bad >= 0.1).tolist() != (bad >= 0.5).tolist()
    lone = TWO.mask(TWO.index == 0, "fraud")  # one fold has to learn without it
    assert len(dt.evaluate(model.with_threshold("fraud", 0.1), X, lone, cv=[(range(1, 240), [0])]).predictions) == 1


def test_mistakes(tmp_path):
    model = fitted(dt.C50Classifier)
    for p in -0.1, 20, np.nan, "0.2", None, True:
        with pytest.raises(ValueError, match="p must be a probability from 0 to 1"):
            model.with_threshold("bad", p)
    with pytest.raises(ValueError, match="names the label 'Bad', but the classes are"):
        model.with_threshold("Bad", 0.2)
    with pytest.raises(ValueError, match="names the label 'late'"):
        (policy := model.with_threshold("late", 0.2)).fit(X, TWO)
    assert policy.tree_.stats is model.tree_.stats
    with pytest.raises(ValueError, match="Call with_threshold on the committee"):
        dt.BaggedTreesClassifier(policy).fit(X, THREE)
    policy.save(path := tmp_path / "policy.json")
    saved = json.loads(path.read_text())
    for wrong in ["late", 2], ["lost", 0.2], ["late"], []:
        saved["fitted"]["threshold"] = {"tuple": wrong}
        path.write_text(json.dumps(saved))
        with pytest.raises(ValueError, match="is damaged"):
            dt.load(path)
    with pytest.raises(ValueError, match="event_rate is about classes"):
        dt.CARTRegressor().fit(X, GRADE).to_text(event_rate=True)


STUMP = dt.CARTClassifier(pruning=None)


@pytest.mark.parametrize(
    "model",
    [
        STUMP.with_threshold("bad", 0.08),
        clone(STUMP).set_params(costs={("bad", "good"): 15}),
        clone(STUMP).set_params(class_weight="balanced"),
        dt.RulesetClassifier(costs={("bad", "good"): 15}, rule_penalty=0),
    ],
)
def test_a_leaf_that_predicts_its_minority_shows_its_rate(model):
    model = clone(model).fit(DEBT, RISK)
    p = model.predict_proba(DEBT[:1])[0, 0]
    text = model.to_text()
    assert f"{p:.1%} bad" in text and "seen in 10 of 100 cases" in text and "wrong" not in text
    assert "90 wrong" in model.to_text(event_rate=False) and "event" not in model.get_rules(event_rate=False)
    for drawing in [model.to_svg(), model.to_dot()] if hasattr(model, "tree_") else [model._repr_html_()]:
        assert f"{p:.1%} bad" in drawing and "5.0% bad." in drawing and "wrong" not in drawing
    columns = ["prediction", "event_rate", "times_base_rate"]
    rate = 0.1 if model.class_weight else p
    rule = model.get_rules().set_index("conditions").loc["debt = yes", columns]
    assert rule.tolist() == ["bad", pytest.approx(rate), pytest.approx(rate / 0.05)]
    later = model.get_rules(DEBT[5:105], RISK[5:105]).set_index("conditions")  # 5 of 95, among 10 of 100
    assert later.loc["debt = yes", columns[1:]].tolist() == pytest.approx([5 / 95, 50 / 95])


def test_other_trees_show_rates_when_asked():
    model = clone(STUMP).fit(DEBT, RISK)
    assert "rate" not in model.to_text() + model.with_threshold("bad", 0.5).to_text()
    assert "good (3.3% bad, 0.67 times the base rate; seen in 10 of 300 cases)" in model.to_text(event_rate=True)


def test_text_and_drawings_number_the_leaves_as_apply_does():
    model = dt.CARTClassifier(pruning=None, max_depth=3).fit(X, TWO)
    counted = {str(leaf): str(cases) for leaf, cases in pd.Series(model.apply(X)).value_counts().items()}
    assert dict(re.findall(r"#(\d+) .*: \w+ \((\d+)", model.to_text(node_numbers=True))) == counted
    for drawing in model.to_svg(node_numbers=True), model.to_dot(node_numbers=True):
        assert dict(re.findall(r"#(\d+), n = (\d+)", drawing)).items() >= counted.items()


@pytest.mark.filterwarnings("ignore:Column 'debt' all but gives away")
def test_text_and_rules_name_the_columns_that_are_only_surrogates():
    table = DEBT.assign(twin=DEBT["debt"].mask(DEBT.index < 3, "no"), constant=1)
    model = clone(STUMP).set_params(max_depth=1).fit(table, DEBT["debt"])
    for shown in model.to_text(), repr(model.get_rules()), model.get_rules(table)._repr_html_():
        assert "Used only as surrogates, where a tested value is missing or new: twin." in shown
    assert "surrogate" not in clone(model).set_params(missing="branch").fit(table, DEBT["debt"]).to_text()


def test_explain_sets_the_probability_against_the_cut_off():
    policy = dt.CARTClassifier(pruning=None, costs={("good", "bad"): 3}).fit(DEBT, RISK).with_threshold("bad", 0.08)
    refused, accepted = policy.explain(["yes"]), policy.explain(["no"])
    assert "(probability of bad 10.0%)\nThat reaches the cut-off of 8%." in refused.text  # (10 + 0.05) / 101
    assert "is below the cut-off" in accepted.text and "cost" not in refused.text + accepted.text
    assert "bad (10.0% bad, twice the base rate; seen in 10 of 100 cases)" in refused.text
    assert "At 9.9505%, that is below the cut-off of 10%." in policy.with_threshold("bad", 0.1).explain(["yes"]).text
    assert refused.changes == {"debt": "no"}
    rules = fitted(dt.RulesetClassifier).with_threshold("bad", 0)
    assert set(rules.explain(X.iloc[0]).reasons["prediction"]) == set(rules.get_rules()["prediction"]) == {"bad"}


def test_a_report_is_about_the_class_of_the_cut_off():
    report = dt.evaluate(STUMP.with_threshold("good", 0.95), DEBT, RISK)
    assert report.positive == "good" and "with a cut-off of 0.95 for good" in report.title


@pytest.mark.parametrize("target", [TWO, THREE])
def test_the_widget_says_what_the_policy_will_do(target):
    model, weight = dt.CARTClassifier(pruning=None, max_depth=3), 1.5 + np.arange(len(X)) % 3
    model.set_params(costs={("bad", "good"): 4, ("good", "bad"): 0.5}).fit(X[:120], target[:120])
    widget = dt.widgets.cut_off(dt.evaluate(model, X, target, cv="prefit", sample_weight=weight, positive="bad"))

    def cost(p):
        predicted = model.with_threshold("bad", p).predict(X)
        return np.average(
            [model.costs.get(pair, pair[0] != pair[1]) for pair in zip(target, predicted, strict=True)], weights=weight
        )

    assert cost(widget.controls["p"].value) == pytest.approx(min(cost(p) for _, p in widget.controls["p"].options))
    for p in 0, 0.2, 0.5:
        picked, bad, html = model.with_threshold("bad", p).predict(X) == "bad", target == "bad", widget.set(p=p).html
        assert f"for {np.average(picked, weights=weight):.1%} of the cases" in html
        assert f"They are {np.average(bad[picked], weights=weight[picked]):.1%} bad" in html
        assert f"hold {np.average(picked[bad], weights=weight[bad]):.1%} of all" in html
        assert float(re.search(r"The cost per case is (\S+)\.", html)[1]) == pytest.approx(cost(p), abs=6e-4)


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
@pytest.mark.parametrize(("rate", "depth"), [(0.05, 2), (0.002, 2), (0.95, 2), (0.05, 0)])
def test_the_widget_opens_within_the_probabilities(rate, depth):
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    event = rng.random(5000) < rate + min(rate, 1 - rate) * (x[:, 0] - 0.5)
    model = dt.CARTClassifier(pruning=None, max_depth=2, min_samples_leaf=500 if depth else 5000).fit(x, event)
    widget = dt.widgets.cut_off(dt.evaluate(model, x, event, cv="prefit", positive=True))
    picked = model.with_threshold(True, widget.controls["p"].value).predict(x)
    assert picked.any() and picked.all() == (depth == 0)
    assert ("never predicted" in widget.html) == (rate < 0.5)


def test_the_widget_needs_a_report_on_a_class():
    with pytest.raises(ValueError, match="takes the report"):
        dt.widgets.cut_off(STUMP)
    with pytest.raises(ValueError, match="numeric target"):
        dt.widgets.cut_off(dt.evaluate(dt.CARTRegressor(max_depth=1), X, GRADE, cv=2))
    with pytest.raises(ValueError, match="name it with positive="):
        dt.widgets.cut_off(dt.evaluate(dt.ID3Classifier(max_depth=1), X, THREE, cv=2))


def test_tables_show_the_users_words_in_full_and_not_as_formulas():
    name = "Income ($) of the whole household, before Tax ($), as the applicant states it"
    table = X[["real", "count"]].rename(columns={"real": name})
    tree, prism = dt.C45Classifier().fit(table, TWO), dt.PRISMClassifier(min_cases=10)
    shown = [
        tree.get_rules(),
        tree.get_rules(table).sort_values("cases").round(2),
        tree.get_pruning_decisions(),
        tree.explain(table.iloc[0]).reasons,
        tree.explain_node(table, TWO).candidates,
        dt.split_table(table, TWO),
        dt.evaluate(tree, table, TWO, cv=2).stability,
        dt.CompactTreeClassifier(max_leaf_nodes=3).fit(table, TWO).get_rules(),
        prism.fit(table, TWO).get_rules(),
        prism.trace(table, TWO, max_steps=1),
    ]
    for frame in shown:
        assert name in repr(frame) and name in frame._repr_html_()
        assert frame._repr_html_().startswith('<div class="tex2jax_ignore mathjax_ignore">')
    assert pd.get_option("display.max_colwidth") == 50


def test_the_report_gives_the_shown_trees_own_volume_and_a_table_of_cut_offs(tmp_path):
    X, y = dt.datasets.load_german_credit()
    policy = dt.CARTClassifier(pruning=None, max_depth=3).fit(X, y).with_threshold("bad", 0.3)
    dt.write_report(policy, X, y, tmp_path / "report.html", progress=False)
    page, report = (tmp_path / "report.html").read_text(encoding="utf-8"), dt.evaluate(policy, X, y, progress=False)
    assert f"shown here predicts bad for {(policy.predict(X) == 'bad').mean():.1%}" in page and "Cut-offs" in page
    volume = report.confusion["bad"].sum() / len(y)
    assert report.get_cut_offs([0.3]).loc[0.3, "volume"] == pytest.approx(volume)


def test_advice_names_the_nearest_category():
    X = pd.DataFrame({"grade": list("ABCDE") * 10})
    assert dt.CARTClassifier(pruning=None).fit(X, X["grade"] > "C").explain({"grade": "D"}).changes == {"grade": "C"}
