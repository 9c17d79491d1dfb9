"""Trees that are hard to draw."""

from functools import cache

import numpy as np
import pandas as pd

import dtlearn as dt

HOSTILE = ["<b>R&D</b>", "</script><i>", "]]>&amp;", r"$\oops$", "q\"x it's", r"a\n\N", "雨 100%"]
NAMES = ["credit", "soybean-sized", "chinese", "26 classes", "200 leaves", "regression", "linear", "markup"]


@cache
def drawn_model(name):
    rng = np.random.default_rng(0)
    if name == "credit":
        return dt.C50Classifier(costs={("bad", "good"): 5}).fit(*dt.datasets.load_german_credit())
    if name == "soybean-sized":  # 683 rows, 35 categorical columns with gaps, 19 classes
        y, values = rng.integers(0, 19, 683), np.array(["absent", "lower-surf", "dk-brown-blk", "above-sec-nde"])
        codes = np.where(rng.random((683, 35)) < 0.2, rng.integers(0, 4, (683, 35)), rng.integers(0, 4, (19, 35))[y])
        X = pd.DataFrame(values[codes]).add_prefix("leafspot-size-").mask(rng.random(codes.shape) < 0.05)
        return dt.C45Classifier().fit(X, [f"diaporthe-stem-canker-{k}" for k in y])
    if name == "chinese":
        return dt.ID3Classifier().fit(*dt.datasets.load_watermelon("2.0a", language="zh"))
    if name == "26 classes":  # with labels of 40 characters, some of them as wide as letters get
        k = rng.integers(0, 26, 400)
        X = pd.DataFrame(
            {"W" * 40: k // 2, "months_since_the_last_recorded_late_fees": np.where(k % 2, "M" * 40, "长" * 40)}
        )
        return dt.CARTClassifier(pruning=None).fit(X, [chr(65 + i) * 40 for i in k])
    if name == "200 leaves":
        model = dt.CARTClassifier(pruning=None, min_samples_leaf=1, max_leaf_nodes=200)
        return model.fit(rng.normal(size=(1500, 4)), rng.integers(0, 3, 1500))
    if name == "linear":
        X, y = dt.datasets.load_concrete()
        return dt.ObliqueClassifier(pruning=None, max_depth=3).fit(X, y > 35)
    if name == "regression":
        return dt.CARTRegressor(pruning=None, max_depth=4).fit(*dt.datasets.load_concrete())
    return dt.ID3Classifier().fit(pd.DataFrame({HOSTILE[0]: HOSTILE}), HOSTILE[::-1])


def overlapping(boxes):
    """The pairs of (left, top, right, bottom) boxes that share some area."""
    boxes = np.asarray(boxes)
    starts_before_end = (boxes[:, None, :2] < boxes[None, :, 2:]).all(axis=2)
    return np.argwhere(np.triu(starts_before_end & starts_before_end.T, 1)).tolist()
