"""The engine is held to the plain layer, tree for tree."""

import itertools
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import FunctionType

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table, target_for

import dtlearn as dt
from dtlearn.data.folds import make_folds, sample_weights
from dtlearn.data.training import prepare
from dtlearn.engine import (
    candidates,
    cases,
    compiling,
    frontier,
    groupings,
    grower,
    prediction,
    pruning,
    ranks,
    scans,
    surrogates,
    tallies,
)
from dtlearn.engine.committees import bagged_trees
from dtlearn.engine.grower import grow_trees
from dtlearn.engine.learner import Learner, row_hashes
from dtlearn.engine.prediction import predict_values
from dtlearn.engine.pruning import error_based_prune, fast_links
from dtlearn.engine.ranks import Ranked
from dtlearn.ensembles.bagging import bag
from dtlearn.estimators.base import draw_seeds
from dtlearn.model.tree import SHARED
from dtlearn.pruning.c45 import c45, id3
from dtlearn.pruning.c50 import c50
from dtlearn.pruning.cost_complexity import cart, weakest_links
from dtlearn.pruning.error_based import make_bound, prune_by_estimate
from dtlearn.splits.choosing import Recipe, Sample, grow_tree
from dtlearn.splits.own_criterion import CRITERIA
from dtlearn.splits.value_subsets import FULL_SEARCH, MAX_GROUPS
from dtlearn.trees.prediction import predict

pytestmark = pytest.mark.filterwarnings("ignore:Column")
NUMERIC = [name for name, kind in CRITERIA.items() if kind.symbol not in ("Ent", "Gini")]
SEARCHES = [
    (name, style) for name, kind in CRITERIA.items() for style in ["multiway", "binary"] + ["grouped"] * kind.in_bits
]


@pytest.fixture(params=["compiled", "interpreted"])
def mode(request, monkeypatch):
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    if request.param == "interpreted":
        monkeypatch.setattr(compiling, "jit_disabled", lambda: True)
    return request.param


def table_for(name, seed, rows, classes=3, weighted=True, missing=0.12):
    """Every kind of column. Beyond 63 distinct values a column is presorted, and otherwise binned."""
    X, y = random_table(seed, rows, missing, 0 if name in NUMERIC else classes)
    rng, rank = np.random.default_rng(seed), y.rank(pct=True).to_numpy()

    def level(n):
        return np.clip((rank + rng.normal(scale=0.5, size=rows)) * n, 0, n - 1).astype(int)

    X["town"] = pd.Series(level(14 if rows < 1000 else 80).astype(str)).mask(rng.random(rows) < missing)
    X["grade"] = pd.Categorical(level(5), ordered=True)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(level(90), unit="D")
    y = rng.poisson(np.exp(y / 2 - 1)) if name == "poisson" else y
    return prepare(
        X,
        y,
        rng.uniform(0.5, 3, rows) if weighted else None,
        target=target_for(name in NUMERIC),
    )


def essence(split):
    return split.feature, split.routes or (split.terms, split.threshold, split.below, split.above)


def assert_same_tree(fast, plain):
    assert fast.nodes[["n_children", "default"]].tolist() == plain.nodes[["n_children", "default"]].tolist()
    for node in range(fast.node_count):
        assert list(map(essence, fast.splits(node))) == list(map(essence, plain.splits(node))), node
    for field in "agreement", "adjusted":
        np.testing.assert_allclose(fast.tests[field], plain.tests[field], atol=1e-9)
    shared = fast.nodes["default"][fast.parent] == SHARED
    np.testing.assert_allclose(fast.nodes["share"][shared], plain.nodes["share"][shared], atol=1e-9)
    np.testing.assert_allclose(fast.cases, plain.cases, atol=1e-7)
    np.testing.assert_allclose(fast.stats[fast.cases > 0], plain.stats[fast.cases > 0], rtol=1e-7, atol=1e-7)


def grown_both_ways(data, criterion, recipe):
    [fast] = grow_trees(Ranked(data, criterion, recipe), recipe, criterion)
    assert fast.n_leaves > 1
    assert_same_tree(fast, grow_tree(Sample(data, criterion, recipe), criterion, recipe))
    return fast


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("name, style", SEARCHES)
def test_growth(name, style, missing, mode):
    seed = len(name + style + missing)
    sizes = (
        [(150, 3, True, 4)] if mode == "interpreted" else [(200, 4, True, 6), (1500, 2, False, 3), (1500, 3, True, 3)]
    )
    for rows, classes, weighted, depth in sizes:
        data = table_for(name, seed, rows, classes, weighted)
        recipe = Recipe(style, missing, max_surrogates=3, max_depth=depth, least_leaf=1 + seed % 3)
        grown_both_ways(data, CRITERIA[name](data.n_classes), recipe)


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize(
    "name, options",
    [
        ("gain_ratio", {"categorical_split": "multiway", "penalty": "c4.5", "centred": False}),
        ("gain_ratio", {"categorical_split": "grouped", "penalty": "c5.0", "centred": False}),
        ("gain_ratio", {"categorical_split": "grouped", "penalty": "c5.0", "centred": False, "max_terms": 3}),
        ("entropy", {"penalty": "c5.0", "least_split": 30}),
        ("gini", {"max_terms": 2}),
        ("gini", {"max_leaves": 7}),
    ],
)
def test_growth_with_charges_limits_sums_and_costs(name, options, missing, mode):
    costs = np.array([[0.0, 1, 1], [4, 0, 2], [1, 1, 0]])
    for seed, stakes in enumerate([{}, {"costs": costs, "class_weight": np.array([1, 0.5, 2])}]):
        data = table_for(name, seed, 150 if mode == "interpreted" else 900, missing=0.05)
        recipe = Recipe(missing=missing, max_surrogates=2, max_depth=4, least_leaf=2, **options)
        grown_both_ways(data, CRITERIA[name](3, **stakes), recipe)


@pytest.mark.parametrize("style", ["binary", "grouped", "multiway"])
def test_a_limit_on_leaves_gives_the_top_of_the_whole_tree_for_less_growth(style, monkeypatch):
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    grown, keep_best = [], grower.keep_best
    monkeypatch.setattr(grower, "keep_best", lambda tree, *args: grown.append(tree.n_leaves) or keep_best(tree, *args))
    data, criterion = table_for("entropy", 5, 400, missing=0.03), CRITERIA["entropy"](3)
    table = Ranked(data, criterion, Recipe(style))
    weights = np.array([sample_weights(data, seed) for seed in range(8)])
    recipes = [Recipe(style, max_leaves=limit) for limit in (2, 3, 5, 9, 14, 17, 22, 31, 45)]
    sparing = [tree for recipe in recipes for tree in grow_trees(table, recipe, criterion, weights)]
    monkeypatch.setattr(grower, "LeafBudget", lambda *args: None)
    whole = [tree for recipe in recipes for tree in grow_trees(table, recipe, criterion, weights)]
    for pair in zip(sparing, whole, strict=True):
        assert_same_tree(*pair)
    assert sum(grown[: len(whole)]) < (0.7 if style == "binary" else 1) * sum(grown[len(whole) :])


@pytest.mark.parametrize("missing", POLICIES)
def test_pruning_and_prediction(missing, mode):
    raised = 0
    for seed, normal, costs in itertools.product(range(3), [False, True], [None, np.array([[0.0, 3], [1, 0]])]):
        data, criterion = (
            table_for("gini", seed, 100 if mode == "interpreted" else 600, 2),
            CRITERIA["gini"](2, None, costs),
        )
        recipe, bound = Recipe("binary", missing, max_surrogates=2, least_leaf=2), make_bound(0.25, normal)
        table = Ranked(data, criterion, recipe)
        [grown] = grow_trees(table, recipe, criterion)
        for rows in None, table.data:
            fast, decisions, _ = error_based_prune(grown, bound, rows)
            assert_same_tree(fast, prune_by_estimate(grown, table.data, bound, raising=rows is not None))
        raised += len(decisions) > grown.node_count - grown.n_leaves
        for budget in np.inf, 8:
            np.testing.assert_allclose(fast_links(grown, budget), weakest_links(grown, budget), atol=1e-8)
        np.testing.assert_allclose(predict_values(grown, data.X), predict(grown, data.X), atol=1e-12)
    assert raised


def kernel_lines():
    """The lines of every kernel of growth, pruning and prediction, and of all that they call, by function."""
    modules = cases, frontier, groupings, grower, prediction, pruning, ranks, scans, surrogates, tallies
    found = [item.function for module in modules for item in vars(module).values() if type(item) is compiling.kernel]
    for function in found:
        called = map(function.__globals__.get, function.__code__.co_names)
        found += [f for f in called if isinstance(f, FunctionType) and ".engine." in f.__module__ and f not in found]
    return {
        f.__code__: {line for _, _, line in f.__code__.co_lines()} - {None, f.__code__.co_firstlineno} for f in found
    }


@contextmanager
def every_line_reached():
    waiting, before = kernel_lines(), sys.gettrace()
    assert {"count_nodes", "select_entries", "count_bits", "scan_poisson"} <= {code.co_name for code in waiting}

    def trace(frame, event, _):
        if lines := waiting.get(frame.f_code):
            lines.discard(frame.f_lineno)
            return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)
    assert {code.co_name: sorted(lines) for code, lines in waiting.items() if lines} == {}


def grow_on_wide_categories(name):
    """Few enough values to try every subset; too many for that; too many to merge; and too many for a histogram."""
    rng, rows = np.random.default_rng(1), 280
    score = rng.normal(size=rows)
    y = np.digitize(score, [-0.5, 0.5]) if name != "squared_error" else score
    for n in 5, FULL_SEARCH + 2, MAX_GROUPS + 3, 70:
        town = (score + rng.normal(scale=0.4, size=rows)).argsort().argsort() * n // rows
        data = prepare(
            pd.DataFrame({"town": rng.permutation(n)[town].astype(str)}),
            y,
            target=target_for(name in NUMERIC),
        )
        criterion = CRITERIA[name](data.n_classes)
        assert (Ranked(data, criterion, Recipe()).blocks[0].codes is None) == (n == 70)
        grown_both_ways(data, criterion, Recipe("grouped" if criterion.in_bits else "binary", max_depth=2))


def grow_with_tags_and_huge_nodes(name, monkeypatch):
    """Both shortcuts are for presorted columns with no missing value. Tags also need two classes and no weights."""
    tagged, score_cuts = set(), scans.score_cuts
    monkeypatch.setattr(candidates, "score_cuts", lambda *args: tagged.add(args[2]) or score_cuts(*args))
    monkeypatch.setattr(cases, "HUGE_NODE", 40)
    data = table_for(name, 0, 170, classes=2, weighted=False, missing=0)
    grown_both_ways(data, CRITERIA[name](data.n_classes), Recipe(max_depth=3, least_leaf=2))
    assert tagged == ({False} if name in NUMERIC else {False, True})


def grow_by_subtraction(name, seed=0, rows=60, **options):
    """Whole weights on binned columns: runs are handed down, and entropy is looked up."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(9, size=(rows, 3))).mask(rng.random((rows, 3)) < 0.1).add_prefix("x")
    X["town"] = rng.integers(rows // 20, size=rows).astype(str)
    y = (X["x0"].fillna(4) // 3 + rng.integers(2, size=rows)) % 3
    data = prepare(X, y, rng.integers(4, size=rows), weights_are_counts=True)
    grown_both_ways(data, CRITERIA[name](3), Recipe(**{"missing": "branch"} | options))


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("name, style", [("gini", "binary"), ("entropy", "binary"), ("gain_ratio", "grouped")])
def test_growth_with_whole_weights(name, style, missing, monkeypatch):
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    grow_by_subtraction(
        name, len(missing), 300, categorical_split=style, missing=missing, max_surrogates=2, max_depth=6
    )


def test_a_node_that_draws_more_columns_does_not_change_the_others():
    """The rare columns are constant in most nodes. Meanwhile other nodes of the level try sums of columns."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(200, 3)), rng.random((200, 3)) < 0.03])
    data, criterion = prepare(X, X[:, :3].sum(axis=1) > 0), CRITERIA["gini"](2)
    recipe, seeds = Recipe(max_features=2, max_terms=2), np.arange(6, dtype=np.uint64)
    table, weights = Ranked(data, criterion, recipe), np.ones((6, 200))
    for i, tree in enumerate(grow_trees(table, recipe, criterion, weights, seeds=seeds)):
        assert_same_tree(tree, grow_trees(table, recipe, criterion, seeds=seeds[i : i + 1])[0])


def sort_values_that_differ_in_their_last_bits():
    values = 1 + np.random.default_rng(0).permutation(100) * np.finfo(float).eps
    data = prepare(values[:, None], values > np.median(values))
    assert grown_both_ways(data, CRITERIA["gini"](2), Recipe()).n_leaves == 2


def bag_both_ways(name, monkeypatch):
    """Three trees, in a batch of two and a batch of one."""
    data, seeds = table_for(name, 2, 90), np.arange(3, dtype=np.uint64)
    criterion, recipe = CRITERIA[name](data.n_classes), Recipe(max_depth=2, least_leaf=2)
    monkeypatch.setattr(grower, "BATCH_ENTRIES", 2 * data.X.size)
    table = Ranked(data, criterion, recipe)
    plain = bag(lambda weight: grow_tree(table, criterion, recipe, weight), data, seeds)
    fast = bagged_trees(Learner(recipe), table, criterion, sample_weights, seeds, None)
    for pair in zip(fast, plain.trees, strict=True):
        assert_same_tree(*pair)


def prune_and_predict(monkeypatch):
    data, bound = table_for("gini", 12, 200, 2), make_bound(0.25)
    for costs in None, np.array([[0.0, 3], [1, 0]]):
        criterion = CRITERIA["gini"](2, None, costs)
        [grown] = grow_trees(Ranked(data, criterion, Recipe()), Recipe(), criterion)
        assert_same_tree(error_based_prune(grown, bound, data)[0], prune_by_estimate(grown, data, bound))
    np.testing.assert_allclose(fast_links(grown), weakest_links(grown), atol=1e-8)
    X = np.vstack([data.X, np.full((9, data.X.shape[1]), np.nan)])
    np.testing.assert_allclose(predict_values(grown, X), predict(grown, X), atol=1e-12)
    assert (prediction.predict_labels(grown, X) == criterion.decide(predict(grown, X))).all()
    assert len(list(prediction.visit_batches(grown, X[-9:]))) > 1
    monkeypatch.setattr(pruning, "EXACT_RAISING", 0)  # the decisions may now differ, but the counts must be true
    pruned = error_based_prune(grown, bound, data)[0]
    assert 1 < pruned.n_leaves < grown.n_leaves
    np.testing.assert_allclose(pruned.stats[pruned.is_leaf].sum(axis=0), grown.stats[0])


def tour(monkeypatch):
    for name in CRITERIA:
        grow_on_wide_categories(name)
        grow_with_tags_and_huge_nodes(name, monkeypatch)
        bag_both_ways(name, monkeypatch)
    for name, recipe in [
        ("entropy", Recipe("multiway", "branch")),
        ("gini", Recipe("binary", "surrogate", max_surrogates=3)),
        ("gini", Recipe(max_terms=2)),
    ]:
        data = table_for(name, 1, 120)
        tree = grown_both_ways(data, CRITERIA[name](3), replace(recipe, max_depth=4))
        np.testing.assert_allclose(predict_values(tree, data.X), predict(tree, data.X), atol=1e-12)
        np.testing.assert_allclose(predict_values(tree, data.X, np.ones((tree.node_count, 1))), 1)
    grow_by_subtraction("entropy")
    grow_by_subtraction("entropy", seed=1, missing="surrogate", max_surrogates=1)
    sort_values_that_differ_in_their_last_bits()
    prune_and_predict(monkeypatch)


def test_a_tour_of_every_line_of_every_kernel(mode, monkeypatch):
    """The interpreter proves that the tour is complete. The compiled kernels then take the same tour."""
    with every_line_reached() if mode == "interpreted" else nullcontext():
        tour(monkeypatch)


@pytest.mark.parametrize("name", CRITERIA)
def test_threads_that_share_out_nodes(name, monkeypatch):
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    monkeypatch.setattr(grower, "WORTH_SHARING", 0)
    data, recipe, parts, part_of = table_for(name, 0, 300), Recipe(max_depth=4), [], grower.part_of
    monkeypatch.setattr(grower, "part_of", lambda *args: parts.append(args[1:]) or part_of(*args))
    criterion = CRITERIA[name](data.n_classes)
    table = Ranked(data, criterion, recipe)
    with grower.thread_pool(3) as pool:
        assert_same_tree(grow_trees(table, recipe, criterion, pool=pool)[0], grow_tree(table, criterion, recipe))
    assert parts


@pytest.mark.parametrize("rows", [17, 1000])
@pytest.mark.parametrize("program", ["id3", "c45", "c50", "cart"])
def test_the_chapters_programs_are_the_estimators(program, rows):
    X, y = dt.datasets.load_watermelon("2.0a") if rows == 17 else dt.datasets.load_german_credit()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03 * (rows > 17 and program != "id3"))
    data = prepare(X, y)
    if program == "cart":
        criterion, ranked = CRITERIA["gini"](2), Ranked(data, CRITERIA["gini"](2), Recipe())
        fold = make_folds(data, 2, row_hashes(ranked, int(draw_seeds(0, 1)[0])), 0).argmax(axis=0)
        assert_same_tree(dt.CARTClassifier(n_folds=2).fit(X, y).tree_, cart(data, criterion, fold))
    else:
        estimator, plain = {
            "id3": (dt.ID3Classifier, id3),
            "c45": (dt.C45Classifier, c45),
            "c50": (dt.C50Classifier, c50),
        }[program]
        assert_same_tree(estimator().fit(X, y).tree_, plain(data))
