"""The estimators keep scikit-learn's conventions."""

import pickle
from itertools import islice

import numpy as np
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, most_classes, random_table, small
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import dtlearn as dt
from dtlearn.ensembles import early_stopping

BOOTSTRAP = {"check_sample_weight_equivalence_on_dense_data": "A bootstrap draws rows, so copies are drawn apart."}
EXPECTED_FAILURES = {  # estimator name: {check: reason}
    "BaggedTreesClassifier": BOOTSTRAP,
    "BaggedTreesRegressor": BOOTSTRAP,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_check_estimator(estimator, monkeypatch):
    """The checks' tables are mostly separable, and on those a scorecard's teacher would boost for 500 rounds."""
    monkeypatch.setattr(early_stopping, "until_no_gain", lambda losses: list(islice(losses, 40)))
    expected = EXPECTED_FAILURES.get(estimator.__name__)
    results = check_estimator(small(estimator), expected_failed_checks=expected, on_fail=None)
    assert {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 30


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_pickle(estimator):
    X, y = random_table(0, classes=most_classes(estimator))
    model = small(estimator).fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_grid_search_over_a_pipeline():
    X, y = dt.datasets.load_german_credit()
    search = GridSearchCV(make_pipeline(dt.C45Classifier()), {"c45classifier__max_depth": [0, 4]}, scoring="roc_auc")
    assert search.fit(X, y).best_params_ == {"c45classifier__max_depth": 4}


def test_select_from_model_credits_surrogates():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 5))
    X[:, 3] = X[:, 1] + rng.normal(scale=0.2, size=500)
    for surrogates, chosen in (5, [1, 3]), (0, [1]):
        selector = SelectFromModel(dt.CARTClassifier(max_surrogates=surrogates)).fit(X, X[:, 1] > 0)
        assert selector.get_support(indices=True).tolist() == chosen
