"""A table with every kind of column and awkward names, and every kind of model fitted to it."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from helpers import CLASSIFIERS, POLICIES, REGRESSORS, TREES

import dtlearn as dt

NAME = 'it\'s "a" `b`; -- 100% \\ 雨'
WORDS = ["a", "A", "a ", "it's", 'q"x', "back\\", "'); --", "雨", "two\nlines", "?", "007", "%s {0}"]
LABELS = np.array(["no", "it's \\ 是", "=1+1"], dtype=object)
SIZES = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)


def awkward_table(seed, rows=300, gaps=0.3):
    """(X, a numeric target). Every column bears on the target."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)

    def level(n):
        return np.clip((signal + rng.normal(size=rows) + 2.5) / 5 * n, 0, n - 1).astype(int)

    X = pd.DataFrame(
        {
            "real": signal + rng.normal(size=rows),
            "select": level(9).astype(float),
            NAME: np.array(WORDS, dtype=object)[level(len(WORDS))],
            "flag": pd.array(level(2) == 1, dtype="boolean"),
            "size": pd.Categorical.from_codes(level(4), dtype=SIZES),
            "zone": pd.Categorical(level(3) * 10),
            "day": pd.Timestamp("1969-12-01") + pd.to_timedelta(level(60), unit="D"),
            "moment": pd.Timestamp("2024-03-01", tz="Asia/Tokyo") + pd.to_timedelta(level(40) * 99_999, unit="us"),
            "wait": pd.to_timedelta(level(30) * 1500, unit="ms"),
        }
    )
    return X.mask(rng.random(X.shape) < gaps), signal


def as_labels(signal):
    return LABELS[np.digitize(signal, [-0.5, 0.6])]


def few(estimator, /, **parameters):
    return estimator(**parameters, **({"n_estimators": 3} if "n_estimators" in estimator().get_params() else {}))


MODELS = {estimator.__name__: few(estimator) for estimator in CLASSIFIERS + REGRESSORS}
for policy in POLICIES:
    MODELS[f"multiway-{policy}"] = dt.ID3Classifier(missing=policy, min_samples_leaf=3, max_depth=5)
    MODELS[f"binary-{policy}"] = dt.CARTClassifier(missing=policy, pruning=None, max_depth=7)
    MODELS[f"regression-{policy}"] = dt.CARTRegressor(missing=policy, pruning=None, max_depth=5)
MODELS |= {
    "one-leaf": dt.C50Classifier(max_depth=0),
    "costs": dt.C50Classifier(costs={("no", "=1+1"): 5, (LABELS[1], "no"): 3}, class_weight={"no": 2}),
    "hard-votes": few(dt.BaggedTreesClassifier, estimator=dt.CARTClassifier(pruning=None), voting="hard"),
    "out-of-bag": few(dt.BaggedTreesClassifier, max_features=2, oob_score=True, oob_importance=True),
    "adaboost": few(dt.BoostedTreesClassifier, algorithm="adaboost", costs={("no", "=1+1"): 2}),
}
SINGLE_TREES = [name for name, model in MODELS.items() if type(model) in TREES]


@cache
def fitted(name):
    X, signal = awkward_table(0, rows=200, gaps=0.15)
    signal = signal.clip(max=0.5) if name == "ScorecardClassifier" else signal  # two classes
    with warnings.catch_warnings(action="ignore"):
        return MODELS[name].fit(X, signal if type(MODELS[name]) in REGRESSORS else as_labels(signal))
