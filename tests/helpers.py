"""Tables and lists of estimators that several test files use."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import get_tags

import dtlearn as dt
from dtlearn.data.target import ClassTarget, NumberTarget
from dtlearn.estimators.compact import CompactTree

PUBLIC = [getattr(dt, name) for name in dt.__all__]
EVERY_ESTIMATOR = [item for item in PUBLIC if isinstance(item, type) and issubclass(item, BaseEstimator)]
SURVIVAL = [estimator for estimator in EVERY_ESTIMATOR if hasattr(estimator, "predict_survival")]
ESTIMATORS = [estimator for estimator in EVERY_ESTIMATOR if estimator not in SURVIVAL]  # whose y is one column
CLASSIFIERS = [estimator for estimator in ESTIMATORS if is_classifier(estimator())]
MULTICLASS = [estimator for estimator in CLASSIFIERS if get_tags(estimator()).classifier_tags.multi_class]
REGRESSORS = [estimator for estimator in ESTIMATORS if is_regressor(estimator())]
TREES = [estimator for estimator in CLASSIFIERS if hasattr(estimator, "explain_node")]  # those grown greedily
POLICIES = ["fractional", "surrogate", "branch", "most_common"]


def target_for(regression):
    return NumberTarget() if regression else ClassTarget()


def most_classes(estimator):
    """For a test that would like three."""
    return 3 if estimator in MULTICLASS else 2


def small(estimator, **parameters):
    """An estimator with its defaults, except that a committee has few members and a compact tree few folds."""
    if "n_estimators" in estimator().get_params():
        parameters = {"n_estimators": 10} | parameters
    if issubclass(estimator, CompactTree):
        parameters = {"n_folds": 3} | parameters
    return estimator(**parameters)


def random_table(seed, rows=200, gaps=0.1, classes=3):
    """Numbers with and without ties, categories and gaps, and a noisy target; numeric if `classes` is 0."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "real": rng.normal(size=rows),
            "count": rng.integers(0, 8, rows).astype(float),
            "colour": rng.choice(list("abcde"), rows),
            "flag": rng.choice(["off", "on"], rows),
            "size": rng.exponential(size=rows).round(3),
        }
    )
    signal = X["real"] + 0.3 * X["count"] + X["colour"].isin(["a", "d"]) - (X["flag"] == "on") * X["size"]
    signal += rng.normal(scale=0.7, size=rows)
    y = pd.qcut(signal, classes, labels=False) if classes else signal
    return X.mask(rng.random(X.shape) < gaps), y.rename("target")
