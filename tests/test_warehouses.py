"""Spark's queries run on Spark. Those of the other warehouses are translated by sqlglot, and run on DuckDB."""

import os
import re
import shutil
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from awkward import fitted
from helpers import SURVIVAL
from programs import needs
from sqlglot import exp
from test_sql import Database, assert_same_reasons, assert_same_survival, hard_rows, staircase, survival_model

import dtlearn as dt

pytestmark = pytest.mark.filterwarnings("ignore:Values not seen")
KINDS = [  # one of each kind of query
    "multiway-fractional",
    "binary-surrogate",
    "regression-branch",
    "costs",
    "RulesetClassifier",
    "CompactTreeClassifier",
    "BaggedTreesClassifier",
    "BoostedTreesClassifier",
    "GradientBoostedTreesClassifier",
    "GradientBoostedTreesRegressor",
    "ScorecardClassifier",
]


def assert_agrees(model, X, rows):
    """`rows` are in the order of X, and end with the query's new columns."""
    if hasattr(model, "classes_"):
        found = rows.iloc[:, -1 - len(model.classes_) : -1].astype(float)
        np.testing.assert_allclose(found, model.predict_proba(X), rtol=0, atol=1e-12)
        assert rows.iloc[:, -1].tolist() == model.predict(X).tolist()
    else:
        np.testing.assert_allclose(rows.iloc[:, -1], model.predict(X), rtol=0, atol=1e-12)


def in_seconds(X):
    return X.apply(lambda values: values.dt.total_seconds() if values.dtype.kind == "m" else values)


def on_duckdb(query, dialect):
    """DuckDB has none of these collations, and compares bytes by default. sqlglot leaves a + between texts as it is."""
    tree = sqlglot.parse_one(query, read={"sqlserver": "tsql"}.get(dialect, dialect))
    for collate in list(tree.find_all(exp.Collate)):
        collate.replace(collate.this)
    for plus in list(tree.find_all(exp.Add)):
        if isinstance(plus.expression, exp.National):
            plus.replace(exp.DPipe(this=plus.this, expression=plus.expression))
    for cast in tree.find_all(exp.Cast):  # SQL Server's FLOAT has 64 bits
        if cast.to.is_type("float"):
            cast.set("to", exp.DataType.build("double"))
    return re.sub("(INNER )?JOIN LATERAL", "CROSS JOIN LATERAL", tree.sql("duckdb"))  # from CROSS APPLY


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        database = Database("duckdb", connection)
        database.cursor.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
        yield database


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "sqlserver"])
@pytest.mark.parametrize("name", KINDS)
def test_a_translation_agrees_with_predict(duck, dialect, name):
    model = fitted(name)
    X, numbered = hard_rows(model)[:80], {"leaf": True} if hasattr(model, "apply") else {}
    duck.load(in_seconds(X))
    duck.cursor.execute(on_duckdb(model.to_sql("new rows", dialect=dialect, **numbered), dialect))
    rows = duck.fetch().sort_values("row_id")
    assert list(rows)[: 1 + X.shape[1]] == ["row_id", *X] and not rows.columns.str.startswith("dtlearn").any()
    assert_agrees(model, X, rows)
    assert not numbered or rows["leaf"].tolist() == model.apply(X).tolist()


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "sqlserver"])
def test_a_translation_gives_the_points_and_reasons(duck, dialect):
    model = fitted("ScorecardClassifier")
    duck.load(in_seconds(X := hard_rows(model)[:80]))
    duck.cursor.execute(on_duckdb(model.to_sql("new rows", dialect=dialect, points=True, reasons=2), dialect))
    assert_same_reasons(model, X, duck.fetch())


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "sqlserver"])
@pytest.mark.parametrize("estimator", SURVIVAL)
def test_a_translation_gives_the_survival(duck, dialect, estimator):
    model, X = survival_model(estimator)
    duck.load(X)
    duck.cursor.execute(on_duckdb(model.to_sql("new rows", dialect=dialect, times=[2, 12]), dialect))
    assert_same_survival(model, X, duck.fetch())


def test_what_passes_a_limit_is_refused():
    X = pd.DataFrame({"x": np.arange(4096.0)})
    balanced = dt.CARTRegressor(pruning=None, min_samples_leaf=1, missing="branch").fit(X, X["x"])
    with pytest.raises(ValueError, match="nest 12 deep, and the most is 10"):
        balanced.to_sql("t", dialect="sqlserver")
    assert staircase(200, "branch")[0].to_sql("t", dialect="sqlserver")
    for dialect in "snowflake", "bigquery":
        with pytest.raises(ValueError, match="longer than 1 MB"):
            dt.BaggedTreesRegressor(n_estimators=6).fit(X, X["x"]).to_sql("t", dialect=dialect)
    with pytest.raises(ValueError, match="for a variable"):
        dt.ID3Classifier().fit({"${x}": [1, 2]}, [0, 1]).to_sql("t", dialect="spark")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.session.timeZone": "America/New_York",  # which must not matter
        "spark.sql.codegen.wholeStage": "false",  # compiling takes longer than scoring so few rows
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts faster
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@needs("Java", shutil.which("java"))
def test_spark_agrees_with_predict(spark, tmp_path, subtests):
    """One test, so that Spark starts once."""
    dollars = pd.DataFrame({"x": ["${spark.app.name}", "a", "b"], "r": [0.2, np.nan, 0.4]})
    cases = {name: (fitted(name), hard_rows(fitted(name))) for name in KINDS}
    cases["variables"] = dt.ID3Classifier().fit(dollars, ["${a}", "b", "c"]), dollars
    cases["deep"] = staircase(15, "fractional")
    for name, (model, X) in cases.items():
        with subtests.test(name):
            numbered = {"leaf": True} if name in ("costs", "CompactTreeClassifier") else {}
            table = in_seconds(X).assign(row_id=range(len(X)))
            table.to_parquet(path := tmp_path / f"{name}.parquet", coerce_timestamps="us", index=False)
            spark.read.parquet(str(path)).createOrReplaceTempView("new_rows")
            scored = spark.sql(model.to_sql("new_rows", dialect="spark", **numbered))
            rows = pd.DataFrame(scored.collect(), columns=scored.columns).sort_values("row_id")
            assert_agrees(model, X, rows)
            assert not numbered or rows["leaf"].tolist() == model.apply(X).tolist()
            if name == "ScorecardClassifier":
                scored = spark.sql(model.to_sql("new_rows", dialect="spark", points=True, reasons=2))
                assert_same_reasons(model, X, pd.DataFrame(scored.collect(), columns=scored.columns))
    for model, X in map(survival_model, SURVIVAL):
        with subtests.test(type(model).__name__):
            X.assign(row_id=range(len(X))).to_parquet(path := tmp_path / f"{type(model).__name__}.parquet")
            spark.read.parquet(str(path)).createOrReplaceTempView("new_rows")
            scored = spark.sql(model.to_sql("new_rows", dialect="spark", times=[2, 12]))
            assert_same_survival(model, X, pd.DataFrame(scored.collect(), columns=scored.columns))
