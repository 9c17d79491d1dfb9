"""The report that `write_report` and `dtlearn fit --report` write: what it says, on paper and on a phone."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from drawn import NAMES, drawn_model, overlapping
from sklearn.linear_model import LogisticRegression

import dtlearn as dt
from dtlearn.cli.commands import main
from dtlearn.views.layout import lay_out
from dtlearn.views.paper import PRINTABLE, parts_of

COSTS = {("bad", "good"): 5}
X, y = dt.datasets.load_german_credit()


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", page)).split())


def opening(page):
    return words(page[page.index("<header>") : page.index("</header>")])


@pytest.fixture
def write(tmp_path):
    def write(model, X=X, y=y, **options):
        model.fit(X, y, options.get("sample_weight"))
        dt.write_report(model, X, y, tmp_path / "r.html", cv=2, **options)
        return (tmp_path / "r.html").read_text(encoding="utf-8")

    return write


@cache
def wide_table():
    """Ten classes and thirty branches at the root, with long Chinese names and tiny numbers."""
    rng = np.random.default_rng(0)
    zone, fees = rng.integers(0, 30, 1500), rng.random(1500) / 1e5
    grade = (zone + (fees > 5e-6) * (zone < 6) + (rng.random(1500) < 0.05)) % 10
    return pd.DataFrame(
        {
            "客户所在的省市与地区": [f"第{k}号经济技术开发区" for k in zone],
            "months_since_the_last_recorded_late_fees_" * 2: fees,
            "信用等级": [f"信用风险等级第{k}类客户" for k in grade],
        }
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_parts_hold_every_branch_once_and_fit_the_paper(name):
    model = drawn_model(name)
    parts = list(parts_of(lay_out(**model._to_draw())))
    assert sorted(edge.card.node for part in parts for edge in part.edges) == list(range(1, model.tree_.node_count))
    for k, part in enumerate(parts):
        assert k == 0 or any(min(part.cards) in earlier.cards for earlier in parts[:k])
        assert not overlapping([(c.x, c.y - c.caption, c.x + c.width, c.y + c.height) for c in part.cards.values()])
        assert all(
            c.x + c.width <= PRINTABLE[0] and c.y + c.height - part.top <= PRINTABLE[1] for c in part.cards.values()
        )


def test_the_opening_tells_the_truth(write):
    model, weight = dt.C50Classifier(costs=COSTS, max_depth=3), X["existing_credits"].rename("loans")
    said = opening(write(model, sample_weight=weight))
    predicted = dt.evaluate(model, X, y, cv=2, sample_weight=weight).predictions["predicted"]
    bad, refused = y == "bad", predicted == "bad"
    cost = np.average(5 * (bad & ~refused) + (refused & ~bad), weights=weight)
    for sentence in [
        f"predicts risk (bad or good). It is a tree of {model.get_n_leaves()} leaves",
        "Predicting good when the truth is bad costs 5",
        "counts by its weight, from loans",
        f"cost {cost:.3g} per case, against {np.average(~bad, weights=weight):.3g} for always answering bad",
        f"right in {np.average(bad == refused, weights=weight):.1%} of cases",
        f"shown here predicts bad for {np.average(model.predict(X) == 'bad', weights=weight):.1%}",
        f"picked {np.average(refused, weights=weight):.1%} of held-out cases as bad",
        f"Of the cases picked, {np.average(bad[refused], weights=weight[refused]):.1%} are bad",
        f"include {np.average(refused[bad], weights=weight[bad]):.1%}",
    ]:
        assert sentence in said


def test_warnings_come_first(write):
    said = opening(write(dt.CARTClassifier(max_depth=0)))
    assert "tests no column" in said and "no better than" in said and "never predicted bad" in said
    clean = X[["duration"]].assign(noisy=(y == "bad") + np.random.default_rng(0).normal(0, 0.35, len(y)))
    assert "Warnings" not in opening(write(dt.CARTClassifier(max_depth=1), clean))
    with pytest.warns(UserWarning, match="target is missing"):
        assert "target is missing" in opening(write(dt.CARTClassifier(max_depth=1), clean, y.mask(y.index < 5)))


def test_settings_that_steer_the_model_are_said(write):
    model = dt.CARTClassifier(max_depth=1, pruning=None, missing="surrogate", class_weight={"bad": 3})
    said = opening(write(model))
    assert "bad by 3 and good by 1" in said and re.search("only as surrogates[^.]*savings_status", said)
    said = opening(write(dt.CompactTreeClassifier(max_leaf_nodes=3, n_folds=2, monotonic_cst={"bad": {"duration": 1}})))
    assert "a higher duration never lowers the probability of bad" in said


@pytest.mark.parametrize(
    "model",
    [
        dt.CARTClassifier(max_depth=2, pruning=None),
        dt.RulesetClassifier(max_depth=3),
        dt.BaggedTreesClassifier(n_estimators=3),
    ],
)
def test_a_cut_off_is_said_and_judged(write, model):
    page = write(policy := model.with_threshold("bad", 0.2))
    refused = dt.evaluate(policy, X, y, cv=2).predictions["p(bad)"] >= 0.2
    assert "Predicts bad where its probability is at least 20%" in opening(page)
    if not hasattr(model, "n_estimators"):
        own = f"{(policy.predict(X) == 'bad').mean():.1%}"
        assert re.search(r"predicts bad for (\S+)", opening(page))[1] == own
        assert re.search(r"<th>20.0%</th>\s*<td>(.*?)<", page)[1] == own
    assert f"picked {refused.mean():.1%} of held-out" in opening(page) and "In accuracy" not in opening(page)
    assert re.search(r'"in training">[\d.]+% bad, .*? the base rate; seen in [\d.]+ of [\d.]+ cases', page)


def test_copies_that_pick_another_share_are_disowned(write):
    said = opening(write(dt.RulesetClassifier().with_threshold("bad", 0.2)))
    assert "predicts bad for 90.2% of its training cases" in said and "are no guide to its own" in said
    assert "no guide" not in opening(write(dt.CARTClassifier(max_depth=1, pruning=None).with_threshold("bad", 0.2)))


@pytest.mark.parametrize("model", [dt.C50Classifier(), dt.RulesetClassifier(max_depth=4)], ids=["tree", "rules"])
def test_rules_have_the_numbers_that_explain_cites(write, model):
    found = re.findall(r'<td data-name="(?:leaf|rule)">(\d+)</td><td data-name="if">([^<]*)', write(model))
    conditions = {int(number): html.unescape(text) for number, text in found}
    assert conditions == model.get_rules()["conditions"].to_dict()
    cited = [re.findall(r"(?:leaf, #|Rule )(\d+): .*\n  (\w+)", str(model.explain(X.iloc[k]))) for k in range(10)]
    assert any(cited) and all(column in conditions[int(number)] for pairs in cited for number, column in pairs)


@pytest.mark.parametrize(
    "model, unit",
    [
        (dt.CARTClassifier(max_depth=0), None),
        (dt.BoostedTreesClassifier(n_estimators=3), None),
        (dt.CARTRegressor(max_depth=3), 1e-11),
        (dt.CompactTreeRegressor(max_leaf_nodes=3, n_folds=2), 1e13),
        (dt.BaggedTreesRegressor(n_estimators=3), 1e-11),
    ],
)
def test_no_exponent_empty_table_or_name_from_the_code(write, model, unit):
    page = write(model, X.drop(columns="credit_amount"), X["credit_amount"] * unit if unit else y)
    assert not re.search(r"\de[-+]\d|`|\bnan\b|\bNone\b", words(page)) and not re.search(r"<tbody>\s*</tbody>", page)
    assert ("RMSE : the root" if unit else "AUC : the chance") in words(page)


def test_many_classes_get_their_commonest_errors():
    k = np.arange(600) % 30
    labels = np.where(np.arange(600) < 90, np.where(k == 7, 8, k), k)
    text = dt.evaluate(dt.CARTClassifier(pruning=None), k[:, None], labels).to_text()
    assert re.search(r"Commonest errors\n-+\n.*\n\n.*predicted +cases\n(actual\n)?8 +7 +3\n\n", text), text


def test_bad_requests(tmp_path):
    for model, message in (dt.C50Classifier(), "not fitted"), (LogisticRegression(), "one of dtlearn's"):
        with pytest.raises(ValueError, match=message):
            dt.write_report(model, X, y, tmp_path / "r.html")


# What is drawn beyond a width, unless it is in a box that scrolls.
BEYOND = """width => [...document.querySelectorAll("body *")].filter(e => {
  for (let up = e.parentElement; up; up = up.parentElement) if (getComputedStyle(up).overflowX == "auto") return false;
  return e.getBoundingClientRect().right > width + 1 || (e.matches("td") && e.scrollWidth > e.clientWidth + 1);
}).map(e => e.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module", params=["credit", "wide"])
def written(request, tmp_path_factory):
    """The command's report, and its model."""
    folder, (table, target) = tmp_path_factory.mktemp("report"), (X.assign(risk=y), "risk")
    algorithm = "c45" if request.param == "wide" else "c50"
    if request.param == "wide":
        table, target = wide_table(), "信用等级"
    table.to_csv(folder / "t.csv", index=False)
    files = [str(folder / "t.csv"), "--report", str(folder / "r.html"), "-o", str(folder / "m.json")]
    assert main(["fit", *files, "-t", target, "-a", algorithm, "--folds", "2"]) == 0
    return (folder / "r.html").as_uri(), dt.load(folder / "m.json")


def test_everything_prints_on_a4(page, written):
    address, model = written
    page.set_viewport_size({"width": 680, "height": 1009})  # A4 less margins of 15 mm
    page.emulate_media(media="print")
    page.goto(address)
    assert page.evaluate(BEYOND, 680) == []
    assert page.locator("div:visible").evaluate_all("all => all.every(e => getComputedStyle(e).overflowX == 'visible')")
    drawn = page.locator(".dt-node:visible").evaluate_all("cards => cards.map(card => +card.dataset.node)")
    assert set(drawn) == set(range(model.tree_.node_count)) and model.get_n_leaves() > 30
    assert page.locator("figure").evaluate_all("all => all.every(figure => figure.offsetHeight < 1009)")
    assert page.locator("figure svg").evaluate_all("all => all.every(svg => svg.getScreenCTM().a > 0.7)")
    matrix = page.locator("section", has_text="Confusion matrix")
    assert matrix.locator("td").count() == len(model.classes_) ** 2
    assert page.get_by_text("Scores", exact=True).bounding_box()["y"] < 600  # the first page is not left blank
    assert re.search(rb"/MediaBox \[0 0 59[45]\.\d+ 84[12]\.", page.pdf(prefer_css_page_size=True))


CLIPPED = "all => all.filter(e => e.getBoundingClientRect().right > 360 || e.scrollWidth > e.clientWidth + 1).length"


@pytest.fixture(scope="module")
def concrete(tmp_path_factory):
    """The default report on a number, which has hundreds of leaves. The amounts are like prices."""
    folder = tmp_path_factory.mktemp("concrete")
    table, strength = dt.datasets.load_concrete()
    table.assign(y=strength * 5000).to_csv(folder / "t.csv", index=False)
    assert main(["fit", str(folder / "t.csv"), "-t", "y", "--folds", "2", "--report", str(folder / "r.html")]) == 0
    return (folder / "r.html").as_uri()


def test_a_large_tree_prints_on_a_few_pages(page, concrete):
    page.goto(concrete)
    assert page.locator("td[data-name=leaf]").count() > 60
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) <= 6
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator("td:visible, th:visible").evaluate_all(CLIPPED) == 0


def test_it_fits_a_phone(page, written):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(written[0])
    assert page.evaluate("document.documentElement.scrollWidth") == 360 and page.evaluate(BEYOND, 360) == []
    assert page.locator("td:visible, th:visible").evaluate_all(CLIPPED) == 0
    assert page.locator("td[data-name=if]").evaluate_all("all => Math.min(...all.map(e => e.offsetWidth))") > 300
    assert page.locator("td[data-name=values], tbody th").evaluate_all("all => all.every(e => e.offsetWidth > 60)")
    assert page.get_by_text("It is right in").first.bounding_box()["y"] < 800
