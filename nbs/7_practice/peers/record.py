"""Record a peer's results on the benchmark's folds.

    python record.py PEER FILE...

prints lines for errors.csv if PEER is j48, sk_bagging or sk_forest, and otherwise for scores.csv.
J48 needs Weka on the CLASSPATH. record.R does the same for R's C50 and rpart.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, tree


class Fold(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    held: np.ndarray
    n_classes: int  # 0 for regression


class Result(NamedTuple):
    error: float
    log_loss: float = np.nan
    leaves: float = np.nan


def judged(fold: Fold, predicted: np.ndarray, leaves: float = np.nan) -> Result:
    """From the numbers, classes or [row, class] probabilities that were predicted for the held-out rows."""
    actual = fold.y[fold.held]
    if not fold.n_classes:
        return Result(np.mean((predicted - actual) ** 2) / fold.y.var(ddof=1), leaves=leaves)
    if predicted.ndim == 1:
        return Result(np.mean(predicted != actual), leaves=leaves)
    log_loss = -np.log(predicted[np.arange(len(actual)), actual].clip(1e-4)).mean()
    return Result(np.mean(predicted.argmax(axis=1) != actual), log_loss, leaves)


def filled(fold: Fold) -> np.ndarray:
    """One-hot columns, with the training rows' median for a missing number."""
    X = pd.get_dummies(fold.X).astype(float)
    return X.fillna(X[~fold.held].median()).fillna(0).to_numpy()


def prior(fold: Fold) -> np.ndarray:
    return np.bincount(fold.y[~fold.held], minlength=fold.n_classes) / (~fold.held).sum()


def constant(fold: Fold) -> Result:
    return judged(fold, np.tile(prior(fold), (fold.held.sum(), 1)), leaves=1)


def small_tree(n_leaves: int, fold: Fold) -> Result:
    """Each leaf gets one more case, shared as the prior is, so that the log loss is finite."""
    X, y, held, n_classes = filled(fold), *fold[1:]
    kind = tree.DecisionTreeClassifier if n_classes else tree.DecisionTreeRegressor
    model = kind(max_leaf_nodes=n_leaves, random_state=0).fit(X[~held], y[~held])
    if not n_classes:
        return judged(fold, model.predict(X[held]), model.get_n_leaves())
    counts = np.tile(prior(fold), (model.tree_.node_count, 1))
    np.add.at(counts, (model.apply(X[~held]), y[~held]), 1)
    return judged(fold, (counts / counts.sum(axis=1, keepdims=True))[model.apply(X[held])], model.get_n_leaves())


def contree(fold: Fold) -> Result:
    from pycontree import ConTree

    X, y, held = filled(fold), fold.y, fold.held
    return judged(fold, ConTree(max_depth=3, time_limit=5).fit(X[~held], y[~held]).predict(X[held]), 8)


def forest(fold: Fold, **options: None) -> Result:
    X, y, held = pd.get_dummies(fold.X).to_numpy(float), fold.y, fold.held
    kind = ensemble.RandomForestClassifier if fold.n_classes else ensemble.RandomForestRegressor
    model = kind(random_state=0, **options).fit(X[~held], y[~held])
    return judged(fold, model.predict(X[held]), sum(member.get_n_leaves() for member in model))


def boosted(fold: Fold, classifier: type, regressor: type, **options: object) -> Result:
    X, y, held, n_classes = fold
    model = (classifier if n_classes else regressor)(**options).fit(X[~held], y[~held])
    if not n_classes:
        return judged(fold, model.predict(X[held]))
    probabilities = np.zeros((held.sum(), n_classes))
    probabilities[:, np.ravel(model.classes_)] = model.predict_proba(X[held])
    return judged(fold, probabilities)


def lightgbm(fold: Fold) -> Result:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return boosted(fold, LGBMClassifier, LGBMRegressor, verbose=-1, n_jobs=1)


def catboost(fold: Fold) -> Result:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = {name: column.cat.codes.astype(str) for name, column in fold.X.select_dtypes("category").items()}
    options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "cat_features": list(text)}
    return boosted(fold._replace(X=fold.X.assign(**text)), CatBoostClassifier, CatBoostRegressor, **options)


def ours(kind: str, fold: Fold) -> Result:
    """The yardstick for scorecards."""
    import dtlearn as dt

    return boosted(fold, getattr(dt, f"{kind}Classifier"), getattr(dt, f"{kind}Regressor"))


def ebm(fold: Fold) -> Result:
    from interpret import glassbox

    kinds = glassbox.ExplainableBoostingClassifier, glassbox.ExplainableBoostingRegressor
    return boosted(fold, *kinds, interactions=0, outer_bags=4, n_jobs=1)


def figs(fold: Fold) -> Result:
    from imodels import FIGSClassifier, FIGSRegressor

    return boosted(fold._replace(X=filled(fold)), FIGSClassifier, FIGSRegressor, max_rules=60)._replace(leaves=60)


def optbinning(fold: Fold) -> Result:
    """Logistic regression on weights of evidence. Columns are taken by information value, up to 60 bins with points."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    text = list(fold.X.select_dtypes("category"))
    X, y, held = fold.X.astype(dict.fromkeys(text, object)), fold.y, fold.held
    summary = BinningProcess(list(X), categorical_variables=text).fit(X[~held], y[~held]).summary()
    ranked = summary.sort_values("iv", ascending=False, kind="stable").set_index("name")
    lines = (ranked["n_bins"] - 1 + X[~held].isna().any()[ranked.index]).cumsum()
    names = list(lines.index[lines < 60])
    binning = BinningProcess(names, categorical_variables=[name for name in names if name in text])
    card = Scorecard(binning, LogisticRegression(max_iter=1000))
    card.fit(X.loc[~held, names], y[~held], metric_missing="empirical")
    return judged(fold, card.predict_proba(X.loc[held, names]), 1 + lines[names[-1]])


def j48(fold: Fold) -> Result:
    table, header = fold.X.assign(target=pd.Categorical(fold.y)), "@relation table\n"
    for name, column in list(table.items()):
        kind = "numeric"
        if column.dtype == "category":
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            table[name] = column.cat.codes.astype("Int64").replace(-1, pd.NA)
        header += f"@attribute {name} {kind}\n"
    with tempfile.TemporaryDirectory() as folder:
        training, test = Path(folder, "training.arff"), Path(folder, "test.arff")
        for path, rows in (training, ~fold.held), (test, fold.held):
            path.write_text(f"{header}@data\n{table[rows].to_csv(header=False, index=False, na_rep='?')}")
        command = ["java", "weka.classifiers.trees.J48", "-v", "-t", training, "-T", test]
        output = subprocess.check_output(command, text=True)
    wrong, leaves = (int(re.findall(rf"{words}\D+(\d+)", output)[0]) for words in ("Incorrectly", "Number of Leaves"))
    return Result(wrong / fold.held.sum(), leaves=leaves)


Peer = Callable[[Fold], Result]
ON_ALL_FOLDS: dict[str, Peer] = {"j48": j48, "sk_forest": forest, "sk_bagging": partial(forest, max_features=None)}
ON_FOLD0: dict[str, Peer] = {"constant": constant, "lightgbm": lightgbm, "catboost": catboost, "contree8": contree}
ON_FOLD0 |= {"ebm": ebm, "figs60": figs, "optbinning60": optbinning}
ON_FOLD0 |= {"dt_compact": partial(ours, "CompactTree"), "dt_gradient": partial(ours, "GradientBoostedTrees")}
ON_FOLD0 |= {f"sk_tree{n}": partial(small_tree, n) for n in (4, 8, 16)}


def record(peer: str, path: Path) -> Result:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X = table.iloc[:, :-4].set_axis([f"x{j}" for j in range(table.shape[1] - 4)], axis=1)
    X = X.astype({name: "category" for name in X if not pd.api.types.is_numeric_dtype(X[name])})
    y, classes = table["target"].to_numpy(), ()
    if path.parent.name != "regression":
        y, classes = pd.factorize(y, sort=True)
    repeats, run = 3 if peer in ON_ALL_FOLDS else 1, (ON_ALL_FOLDS | ON_FOLD0)[peer]
    held = [(table[f"fold{repeat}"] == fold).to_numpy() for repeat in range(repeats) for fold in range(5)]
    return Result(*np.mean([run(Fold(X, y, rows, len(classes))) for rows in held], axis=0))


if __name__ == "__main__":
    name = sys.argv[1]
    for file in map(Path, sys.argv[2:]):
        result = record(name, file)
        figures = (result.error, result.leaves) if name in ON_ALL_FOLDS else result
        cells = ("" if np.isnan(figure) else f"{figure:.5g}" for figure in figures)
        print(file.parent.name, file.name.split(".")[0], name, *cells, sep=",")
