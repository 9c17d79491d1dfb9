"""One event class and one probability for a leaf, in everything that a model shows."""

import html
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, random_table, small

import dtlearn as dt
from dtlearn.evaluation.summary import rows_as_read, volume_range

X, GRADE = random_table(0, rows=400, gaps=0, classes=4)
RISK = GRADE.map({0: "good", 1: "good", 2: "good", 3: "bad"})


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("costs, event", [(None, "bad"), ({("good", "bad"): 2}, "good")])
def test_everything_speaks_of_the_event(estimator, costs, event, tmp_path):
    small(estimator, costs=costs).fit(X, RISK).save(tmp_path / "m.json")
    model = dt.load(tmp_path / "m.json")
    p = model.predict_proba(X)[:, model.classes_.tolist().index(event)]
    only_good = RISK == "good"
    only_good[only_good.cumsum() > 20] = False  # rows among which the other class is the rarer
    judged = only_good | (RISK == "bad")
    assert model.event_ == dt.evaluate(model, X[judged], RISK[judged], cv="prefit").positive == event
    for row in p.argmin(), p.argmax():
        why = model.explain(X.iloc[row])
        assert f"(probability of {event} {dt.data.messages.percent(p[row])})" in why.text
        if why.contributions is not None:
            np.testing.assert_allclose(why.contributions, model.get_contributions(X.iloc[[row]]).iloc[0])
    if hasattr(model, "get_rules"):
        assert set(model.get_rules(event_rate=True)["event"]) == {event}
    if hasattr(model, "get_contributions"):
        table = model.get_contributions(X)
        assert table.attrs["label"] == event and f"for {event}." in repr(table.head())
        assert table.sum(axis=1)[p.argmax()] > table.sum(axis=1)[p.argmin()]


def test_weights_count_and_class_weights_do_not():
    weight = np.where(RISK == "bad", 10, 1)
    model = dt.C50Classifier(max_depth=1)
    assert model.fit(X, RISK, weight).event_ == dt.evaluate(model, X, RISK, sample_weight=weight).positive == "good"
    assert small(dt.GradientBoostedTreesClassifier, class_weight={"bad": 10}).fit(X, RISK).event_ == "bad"


def test_many_classes_have_an_event_only_under_a_cut_off():
    model = dt.CARTClassifier(max_depth=3, pruning=None).fit(X, GRADE)
    assert model.event_ is None and model.get_contributions(X).attrs["label"] is None
    policy = model.with_threshold(2, 0.3)
    assert policy.event_ == 2
    np.testing.assert_allclose(policy.get_contributions(X).sum(axis=1), model.predict_proba(X)[:, 2])


@pytest.mark.parametrize(
    "model",
    [
        dt.C50Classifier(max_depth=3),
        dt.CARTClassifier(max_depth=2, pruning=None, class_weight="balanced"),
        dt.CARTClassifier(max_depth=2, pruning=None).with_threshold("bad", 0.2),
        dt.CompactTreeClassifier(max_leaf_nodes=4, n_folds=2),
    ],
)
def test_a_leaf_has_one_probability(model, tmp_path):
    model.fit(X, RISK)
    dt.write_report(model, X, RISK, tmp_path / "r.html", cv=2)
    page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    leaves = model.apply(X)
    for leaf, row in zip(*np.unique(leaves, return_index=True), strict=True):
        p = model.predict_proba(X.iloc[[row]])[0]
        shown = dt.data.messages.percent(p[0])
        counts = f"seen in {(RISK[leaves == leaf] == 'bad').sum()} of {(leaves == leaf).sum()} cases"
        why = model.explain(X.iloc[row])
        in_text = re.search(rf"#{leaf} .*", model.to_text(event_rate=True, node_numbers=True))[0]
        in_report = re.search(rf'"leaf">{leaf}<.*"in training">([^<]*)', page)[1]
        for words in why.text.split("That ")[0] + re.search("Its leaf.*", why.text)[0], in_text, in_report:
            assert set(re.findall(r"[\d.]+%", words.split("interval")[0])) == {shown} and counts in words
        assert re.search(rf"#{leaf}, n = \d+, {shown} bad", model.to_dot(event_rate=True, node_numbers=True))
        of_class = pytest.approx(p[model.classes_.tolist().index(why.prediction)])
        assert model.get_rules().loc[leaf, "confidence"] == of_class == why.reasons["confidence"].item()


@pytest.mark.parametrize("estimator", [dt.CompactTreeClassifier, dt.GradientBoostedTreesClassifier])
def test_a_constraint_names_its_class(estimator, tmp_path):
    with warnings.catch_warnings(action="error"):
        named = small(estimator, monotonic_cst={"bad": {"real": 1}}).fit(X, RISK)
        other = small(estimator, monotonic_cst={"good": {"real": -1}}).fit(X, RISK)
        small(estimator, monotonic_cst={"real": 1}).fit(X, RISK == "bad")
    with pytest.warns(UserWarning, match="about 'good'.* a higher real never lowers the probability of bad"):
        bare = small(estimator, monotonic_cst={"real": -1}).fit(X, RISK)
    probe = X.iloc[[0] * 50].assign(real=np.linspace(-3, 3, 50))
    risk = named.predict_proba(probe)[:, 0]
    assert (np.diff(risk) >= 0).all() and risk[-1] > risk[0]
    assert all((model.predict_proba(probe)[:, 0] == risk).all() for model in (other, bare))
    named.save(tmp_path / "m.json")
    assert dt.load(tmp_path / "m.json").monotonic_cst == {"bad": {"real": 1}}
    for stated, message in ({"Bad": {"real": 1}}, "the label 'Bad'"), ({"bad": {"real": 1}, "size": 1}, "one class"):
        with pytest.raises(ValueError, match=message):
            estimator(monotonic_cst=stated).fit(X, RISK)


def test_stored_committees_have_an_event():
    for name in "Bagged", "Boosted", "GradientBoosted":
        model = dt.load(Path(__file__).parent / "saved_models" / f"{name}TreesClassifier.json")
        assert (model.event_ is None) == (len(model.classes_) > 2 and not model.threshold)


@pytest.mark.parametrize("visits", [1, 8])
def test_the_range_of_a_volume_holds_the_truth(visits):
    rng = np.random.default_rng(0)
    model = dt.CARTClassifier(max_depth=1, pruning=None).fit(X[["real"]], RISK)
    held = []
    for _ in range(200):
        customer = np.arange(100).repeat(visits)
        x = rng.random(100)[customer] + rng.random(len(customer)) / 1e6
        rows = rows_as_read(model, pd.DataFrame({"real": x}), ["good"] * len(x), None, customer)
        low, high = map(float, re.findall(r"[\d.]+", volume_range(x < 0.3, rows)))
        held.append(low <= 100 * np.mean(rng.random(100) < 0.3) <= high)
    assert 0.9 <= np.mean(held) <= 0.99
