"""Saved models come back whole, damaged files are refused, and files of every format version keep loading."""

import copy
import datetime
import decimal
import enum
import io
import json
import os
import pickle
import random
import warnings
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from awkward import MODELS, as_labels, awkward_table, fitted
from helpers import ESTIMATORS
from sklearn.exceptions import NotFittedError

import dtlearn as dt
from dtlearn.engine.compiling import kernel
from dtlearn.estimators.handover import to_hand_over
from dtlearn.io import parts, saving

TRANSFORMERS = {kind.__name__: kind for kind in ESTIMATORS if hasattr(kind, "transform")}
KEPT = Path(__file__).with_name("saved_models")


@cache
def model_named(name):
    if name in MODELS:
        return fitted(name)
    X, signal = awkward_table(0, rows=80, gaps=0.1)
    return TRANSFORMERS[name]().fit(X, as_labels(signal))


def outputs(model, X):
    methods = [name for name in ("predict", "predict_proba", "transform") if hasattr(model, name)]
    return {name: getattr(model, name)(X) for name in methods}


def assert_same(a, b):
    """Equal all the way down, as pickle sees the two."""
    if isinstance(a, pd.DataFrame | pd.Series):
        (pd.testing.assert_frame_equal if a.ndim == 2 else pd.testing.assert_series_equal)(a, b, check_exact=True)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        assert_same(list(a.values()), [b[key] for key in a])
    elif isinstance(a, list | tuple):
        assert type(a) is type(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif hasattr(a, "get_params"):
        assert_same(vars(a), vars(b))
    elif is_dataclass(a):
        assert_same(*([getattr(item, field.name) for field in fields(a) if field.init] for item in (a, b)))
    else:
        np.testing.assert_equal(a, b)


@pytest.mark.parametrize("name", [*MODELS, *TRANSFORMERS])
def test_a_loaded_model_is_the_same_model(name, tmp_path):
    model, X = model_named(name), awkward_table(1, rows=60)[0]
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    loaded = dt.load(tmp_path / "model.json")
    assert type(loaded) is type(model)
    assert_same(to_hand_over(model), loaded)
    assert_same(outputs(model, X), outputs(loaded, X))


class OnlyPublicNames(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("dtlearn."), f"{module}.{name}"
        return super().find_class(module, name)


@pytest.mark.parametrize("name", [*MODELS, *TRANSFORMERS])
def test_a_pickle_is_the_same_model_and_names_nothing_inner(name):
    model, X = model_named(name), awkward_table(1, rows=60)[0]
    opened = OnlyPublicNames(io.BytesIO(pickle.dumps(model))).load()
    assert_same(to_hand_over(model), opened)
    assert_same(outputs(model, X), outputs(opened, X))
    assert_same(model, copy.deepcopy(model))


class Colour(enum.Enum):
    RED, BLUE = 1, 2


class Audited(dt.CARTClassifier):
    def __init__(self, auditor, max_depth=2):
        super().__init__(criterion=np.std, max_depth=max_depth, pruning=None)
        self.auditor = auditor


def test_a_pickle_holds_what_a_file_cannot():
    X = pd.DataFrame({Colour.RED: [Colour.RED, Colour.BLUE, 1j, frozenset("a")] * 5})
    y = np.array(["a", "b", "b", "a"] * 5)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Audited(Colour.BLUE).fit(X, y).set_score_request(sample_weight=True)
    model.notes_ = {"seen by": Colour.RED}
    opened = pickle.loads(pickle.dumps(model.set_params(max_depth="nonsense")))
    assert type(opened) is Audited and opened.auditor is Colour.BLUE and opened.criterion is np.std
    assert opened.notes_ == model.notes_ and opened.max_depth == "nonsense" and opened.schema_ == model.schema_
    assert opened.get_metadata_routing().score.requests["sample_weight"] is True
    assert_same(outputs(model, X), outputs(opened, X))


def test_a_model_that_joblib_maps_from_disk(tmp_path):
    X = awkward_table(1, rows=60)[0]
    joblib.dump(model := fitted("hard-votes"), tmp_path / "model")
    assert_same(outputs(model, X), outputs(joblib.load(tmp_path / "model", mmap_mode="r"), X))


def test_a_pickle_of_a_later_format_is_refused():
    state = fitted("costs").__getstate__()
    with pytest.raises(ValueError, match="Upgrade dtlearn"):
        dt.C50Classifier().__setstate__(state | {"_stored": state["_stored"] | {"version": saving.VERSION + 1}})


def round_trip(model, folder):
    model.save(folder / "model.json")
    return dt.load(folder / "model.json")


@pytest.mark.parametrize(
    "values",
    [
        [1, "b"],
        [False, True],
        [-1.0, 2.0],
        [2**70, 5],
        ["\ud7ff\n", "inf"],
        [b"a", b"\xff"],
        [(1, "a"), (2, "b")],
        [decimal.Decimal("1.10"), decimal.Decimal(2)],
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        [datetime.time(9), datetime.time(17, 30)],
        list(pd.date_range("2024-01-01", periods=2, tz="Europe/Paris")),
        list(pd.date_range("2024-01-01", periods=2)),
        list(pd.period_range("2024-01", periods=2, freq="M")),
        list(pd.cut([1, 9], [0, 5, np.inf])),
    ],
)
def test_categories_and_labels_of_any_type(values, tmp_path):
    column = pd.Series(values * 3)
    model = dt.ID3Classifier(categorical_features=[0]).fit(column.to_frame(("a", 7)), column)
    assert_same(to_hand_over(model), round_trip(model, tmp_path))


def test_parameters_of_any_type(tmp_path):
    X, y = dt.datasets.load_buys_pc()
    costs = pd.DataFrame([[0, 1], [5, 0]], ["no", "yes"], ["no", "yes"])
    model = dt.C50Classifier(costs=costs, categorical_features=X.columns[:2], max_depth=np.int64(3))
    loaded = round_trip(model.set_params(random_state=np.random.RandomState(3)).fit(X, y), tmp_path)
    assert loaded.costs.equals(costs) and loaded.random_state.rand() == model.random_state.rand()
    assert loaded.fit(X, y).to_text() == model.to_text()


def test_a_very_deep_tree(tmp_path):
    x = np.arange(1200).repeat(2)[:, None]
    assert round_trip(dt.CARTClassifier(pruning=None).fit(x, x[:, 0] % 2), tmp_path).score(x, x[:, 0] % 2) == 1


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(NotFittedError):
        dt.C50Classifier().save(path)
    with pytest.raises(TypeError, match="Cannot save"):
        dt.ID3Classifier().fit({"x": [1j, "a"]}, [0, 1]).save(path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*model\.json"):
        patch.setattr(os, "fsync", full_disk)
        fitted("costs").save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
    fitted("costs").save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.fixture
def load_changed(tmp_path):
    def load_changed(name, place, value):
        fitted(name).save(path := tmp_path / "model.json")
        saved = part = json.loads(path.read_bytes())
        *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
        for key in keys:
            part = part[key]
        part[last] = value
        path.write_text(json.dumps(saved))
        return dt.load(path)

    return load_changed


@pytest.mark.parametrize(
    "place, value, message",
    [
        ("version", 4, "Upgrade dtlearn"),
        ("format", "other", "not a saved dtlearn model"),
        ("model", "read_table", "has no model 'read_table'"),
        ("parameters.cf", 25, "cf must be"),
        ("parameters.costs", {"eval": "1"}, "not a type of value"),
        ("fitted.tree.nodes.first_child.0", 0, "cycle"),
        ("fitted.tree.nodes.first_child.0", 10**6, "out of range"),
        ("fitted.tree.nodes.default.0", 99, "default branch"),
        ("fitted.tree.tests.feature.0", 9, "column that is out of range"),
        ("fitted.tree.tests.feature.0", 2**32, "whole numbers in range"),
        ("fitted.tree.routes.0", 77, "route is out of range"),
        ("fitted.tree.stats.1.0", "nan", "count is out of range"),
        ("schema.columns.2.categories", ["a"], "a route for each category"),
        ("schema.abridged", [0], "not one of categories"),
        ("schema.columns.7.timezone", "Nowhere/Land", "unknown zone"),
        ("fitted", {}, "lacks 'tree'"),
    ],
)
def test_named_damage(load_changed, place, value, message):
    with pytest.raises(ValueError, match=message):
        load_changed("multiway-fractional", place, value)


def test_parameters_of_other_releases(load_changed):
    assert load_changed("one-leaf", "parameters", {}).max_depth is None
    with pytest.warns(UserWarning, match="wishful"):
        assert load_changed("one-leaf", "parameters.wishful", {"future": 1}).max_depth == 0


def test_files_that_are_no_model(tmp_path):
    fitted("costs").save(path := tmp_path / "model.json")
    whole = path.read_bytes()
    for content in b"", whole[:-3], whole[: len(whole) // 2], b"[" * 10**5, b"[]", pickle.dumps(fitted("costs")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved dtlearn model"):
            dt.load(path)


def test_limits(tmp_path, monkeypatch):
    fitted("costs").save(path := tmp_path / "model.json")
    monkeypatch.setattr(parts, "MAX_NODES", 2)
    for action in dt.load, fitted("costs").save:
        with pytest.raises(ValueError, match="2 nodes"):
            action(path)
    os.truncate(path, saving.MAX_MODEL_BYTES + 1)
    with pytest.raises(ValueError, match="1,000,000,000 bytes"):
        dt.load(path)


JUNK = [
    -2,
    -1,
    0,
    1,
    2,
    3,
    7,
    2**31 - 1,
    -(2**31),
    10**30,
    0.5,
    1e308,
    "inf",
    "-inf",
    "nan",
    "x",
    None,
    True,
    [],
    {},
    [0],
]


def damage(saved, rng):
    """Replace, drop or repeat something, most often deep in the fitted part."""
    holder, key = saved, "fitted" if rng.random() < 0.75 else rng.choice(list(saved))
    while isinstance(part := holder[key], dict | list) and part and rng.random() < 0.95:
        holder, key = part, rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
    if (action := rng.random()) < 0.1:
        del holder[key]
    elif action < 0.2 and isinstance(holder, list):
        holder.append(holder[key])
    else:
        holder[key] = rng.choice(JUNK)


@pytest.mark.parametrize("name", sorted(path.stem for path in KEPT.glob("*.json")))
def test_random_damage_is_refused_or_harmless(name, tmp_path, monkeypatch):
    """The loops run interpreted here, where an index out of range raises instead of reading stray memory."""
    monkeypatch.setattr(kernel, "__call__", lambda self, *args, size=None: self.function(*args))
    X, rng, path, refused = awkward_table(1, rows=5)[0], random.Random(name), tmp_path / "model.json", 0
    for _ in range(rounds := int(os.environ.get("DTLEARN_DAMAGE_ROUNDS", 40))):
        damage(saved := json.loads((KEPT / f"{name}.json").read_bytes()), rng)
        path.write_text(json.dumps(saved))
        with warnings.catch_warnings(action="ignore"):
            try:
                model = dt.load(path)
            except ValueError:
                refused += 1
                continue
            if model.schema_.names == X.columns.tolist():
                assert all(len(result) == len(X) for result in outputs(model, X).values())
                assert not hasattr(model, "explain") or np.isfinite(model.explain(X[:1]).reasons["weight"]).all()
    assert rounds / 4 < refused < rounds


@pytest.mark.parametrize("name", sorted(kind.__name__ for kind in ESTIMATORS))
def test_kept_files_still_load(name):
    """The files in saved_models/ stand for users' files: add to them, but never write them again."""
    model, X = dt.load(KEPT / f"{name}.json"), pd.read_parquet(KEPT / "rows.parquet")
    expected = json.loads((KEPT / "expected" / f"{name}.json").read_bytes())
    assert type(model).__name__ == name
    for method, result in outputs(model, X).items():
        if isinstance(result, np.ndarray) and result.dtype.kind == "f":
            np.testing.assert_allclose(result, expected[method], rtol=0, atol=1e-14)
        else:
            assert as_words(result) == expected[method]


def as_words(result):
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in pd.DataFrame(result).to_numpy(dtype=object)]
