"""What the releases promised still holds. The files in released/ were written by them: never write them again."""

import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from surface import surface
from test_saving import as_words, outputs

import dtlearn as dt
from dtlearn.io.migrations import OLD_NAMES, stand_in

RELEASED = Path(__file__).with_name("released")
ROWS = Path(__file__).with_name("saved_models") / "rows.parquet"
PROMISED = json.loads((RELEASED / "surface.json").read_bytes())


def test_every_released_call_still_works():
    now = surface()["calls"]
    assert PROMISED["calls"].keys() <= now.keys()
    for name, then in PROMISED["calls"].items():
        if then is not None:
            assert now[name]["positional"][: len(then["positional"])] == then["positional"], name
            assert set(now[name]["required"]) <= set(then["required"]), name
            assert now[name]["defaults"].keys() >= then["defaults"].keys(), name


def test_every_released_flag_still_works():
    now = surface()["flags"]
    for flag, then in PROMISED["flags"].items():
        assert now[flag]["nargs"] == then["nargs"], flag
        assert set(now[flag]["choices"]) >= set(then["choices"]), flag


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", sorted(path.stem for path in (RELEASED / "pickles").glob("*.pickle")))
def test_released_pickles_open_whole(name, tmp_path):
    model, X = pickle.loads((RELEASED / "pickles" / f"{name}.pickle").read_bytes()), pd.read_parquet(ROWS)
    expected = json.loads((RELEASED / "pickles" / f"{name}.json").read_bytes())
    assert type(model) is getattr(dt, name) and set(expected["attributes"]) <= set(dir(model))
    model.save(tmp_path / "model.json")
    for opened in model, dt.load(tmp_path / "model.json"):
        for method, result in outputs(opened, X).items():
            if isinstance(result, np.ndarray) and result.dtype.kind == "f":
                np.testing.assert_allclose(result, expected[method], rtol=0, atol=1e-14)
            else:
                assert as_words(result) == expected[method]
        if "feature_importances_" in expected:
            np.testing.assert_allclose(opened.feature_importances_, expected["feature_importances_"])
        if hasattr(opened, "explain"):
            assert str(opened.explain(X[:1])).startswith("Prediction") and "SELECT" in opened.to_sql("t")


def open_faulty(name):
    path = RELEASED / "faulty" / name
    return dt.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("name", ["shares.json", "shares.pickle"])
def test_a_model_saved_with_inconsistent_shares_opens(name, tmp_path):
    rng, model = np.random.default_rng(0), open_faulty(name)
    X = np.where(rng.random((2000, 10)) < 0.3, np.nan, rng.normal(size=(2000, 10)))
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-12)
    model.save(tmp_path / "again.json")
    assert model.get_n_leaves() == 47 and (dt.load(tmp_path / "again.json").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("suffix", [".json", ".pickle"])
@pytest.mark.parametrize(
    "name, offset",
    [("zone_dateutil_offset", "+01:00"), ("zone_dateutil_file", "+01:00"), ("zone_pytz_offset", "-05:30")],
)
def test_a_model_saved_with_an_unreadable_zone_opens(name, offset, suffix):
    model = open_faulty(name + suffix)
    assert model.to_text().splitlines()[0].endswith(f"{offset}: no (20)")
    assert model.predict({"when": ["2024-01-20", "2024-01-21"]}).tolist() == ["no", "yes"]


FORMAT_2 = zipfile.ZipFile(io.BytesIO((RELEASED / "format2.zip").read_bytes()))
EXPECTED = json.loads(FORMAT_2.read("expected.json"))


class WithoutInnerClasses(pickle.Unpickler):
    """Opens a pickle as a release would in which every inner class had been renamed."""

    def find_class(self, module, name):
        if not module.startswith("dtlearn."):
            return super().find_class(module, name)
        assert name in OLD_NAMES[module.removeprefix("dtlearn.")].split()
        return getattr(dt, name, None) or stand_in(name)


def without_rates(text):
    """A leaf's rate is worded differently now. Its cases must be the same."""
    text = re.sub(r"\nThe rates are .*", "", text)
    return re.sub(r"\((?=[^()]*%)[^()]*?([\d.]+ cases?)[^()]*\)", r"(\1)", text)


def assert_as_recorded(model, expected):
    X = pd.read_parquet(ROWS)[:12].assign(name="person 3")
    for method, recorded in expected["outputs"].items():
        result = getattr(model, method)(X)
        if isinstance(result, np.ndarray) and result.dtype.kind == "f":
            np.testing.assert_allclose(result, recorded, rtol=0, atol=1e-13)
        else:
            assert as_words(result) == recorded
    assert "text" not in expected or without_rates(model.to_text()) == without_rates(expected["text"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_models_of_format_2_open_whole(name, tmp_path):
    content, expected = FORMAT_2.read(f"{name}.pickle"), EXPECTED[name]
    opened = [pickle.loads(content), WithoutInnerClasses(io.BytesIO(content)).load()]
    if name != "pipeline":
        opened.append(dt.load(FORMAT_2.extract(f"{name}.json", tmp_path)))
    for model in opened:
        assert_as_recorded(model, expected)
        assert set(expected["attributes"]) <= set(dir(model))
        for attribute, numbers in expected["numbers"].items():
            np.testing.assert_allclose(getattr(model, attribute), numbers, atol=1e-13)
    assert_as_recorded(pickle.loads(pickle.dumps(opened[0])), expected)


FORMAT_3 = zipfile.ZipFile(io.BytesIO((RELEASED / "format3.zip").read_bytes()))
EXPECTED_3 = json.loads(FORMAT_3.read("expected.json"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", EXPECTED_3)
def test_models_of_format_3_open_whole(name, tmp_path):
    expected, X = EXPECTED_3[name], pd.read_parquet(ROWS)[:12]
    for model in pickle.loads(FORMAT_3.read(f"{name}.pickle")), dt.load(FORMAT_3.extract(f"{name}.json", tmp_path)):
        assert_as_recorded(model, expected)
        assert set(expected["attributes"]) <= set(dir(model))
        for method, (argument, recorded) in expected["further"].items():
            np.testing.assert_allclose(getattr(model, method)(X.assign(name="person 3"), argument), recorded)


def test_an_unfitted_pickle_keeps_its_settings():
    model = pickle.loads(FORMAT_2.read("unfitted.pickle"))
    assert model.threshold == ("no", 0.2) and model.estimator.max_depth == 1
    assert model.get_metadata_routing().fit.requests["sample_weight"] is True
    assert model.fit(*dt.datasets.load_buys_pc()).n_estimators_ == 3


def test_an_old_pickle_may_be_the_first_to_import_the_library():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).get_n_leaves())"
    content = (RELEASED / "faulty" / "shares.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True, check=True)
    assert int(done.stdout) == 47
