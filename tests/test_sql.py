"""Queries run on real databases and compared with `predict`.

PostgreSQL and MariaDB are started for the purpose, each in a temporary folder and on a socket of its own. If
DTLEARN_MYSQLD is the path of Oracle's `mysqld`, that takes MariaDB's place.
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pymysql
import pytest
from awkward import MODELS, NAME, awkward_table, fitted
from helpers import SURVIVAL
from programs import needs
from sklearn.datasets import load_iris

import dtlearn as dt
from dtlearn.io.dialects import DIALECTS
from dtlearn.model.tree import THRESHOLD, Split, pack

pytestmark = pytest.mark.filterwarnings("ignore:Values not seen", "ignore:DuckDB may take")
# Debian keeps the servers off a user's PATH.
PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
INITDB, MARIADBD = shutil.which("initdb", path=PATH), shutil.which("mariadbd", path=PATH)
MYSQLD = os.environ.get("DTLEARN_MYSQLD")
TYPES = {  # real, whole, text, truth, date, zoned date, duration
    "sqlite": ["REAL", "INTEGER", "TEXT", "INTEGER", "TEXT", "TEXT", "REAL"],
    "duckdb": ["DOUBLE", "INTEGER", "TEXT", "BOOLEAN", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL"],
    "postgresql": ["FLOAT8", "INTEGER", "TEXT", "BOOLEAN", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL"],
    "mysql": ["DOUBLE", "INTEGER", "VARCHAR(40)", "BOOLEAN", "DATETIME(6)", "DATETIME(6)", "DOUBLE"],
}


@contextmanager
def server(prepare, start, connect):
    """A connection to a server that lives as long as the block. Servers refuse to run as root."""
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.getuid() == 0 else None
        shutil.chown(folder, user or os.getuid())
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(prepare(folder), check=True, **options)
        with subprocess.Popen(start(folder), **options) as process:
            try:
                for attempts_left in reversed(range(120)):
                    try:
                        connection = connect(folder)
                        break
                    except Exception:
                        if not attempts_left:
                            raise
                        time.sleep(0.5)
                with closing(connection):
                    yield connection
            finally:
                process.terminate()


def postgresql():
    programs = Path(INITDB).resolve().parent
    return server(
        lambda at: [programs / "initdb", "-D", f"{at}/data", "-U", "test", "-E", "UTF8", "--locale=C", "--no-sync"],
        lambda at: [programs / "postgres", "-D", f"{at}/data", "-k", at, "-h", "", "-F"],
        lambda at: psycopg.connect(host=at, user="test", dbname="postgres", autocommit=True),
    )


def mysql():
    def connect(at):
        connection = pymysql.connect(unix_socket=f"{at}/socket", autocommit=True)
        connection.query("CREATE DATABASE loans CHARACTER SET utf8mb4")
        connection.select_db("loans")
        return connection

    private = ["--skip-networking", "--skip-grant-tables"]
    program, install = MARIADBD, ["mariadb-install-db", "--no-defaults"]
    if MYSQLD:
        program, install = MYSQLD, [MYSQLD, "--no-defaults", "--initialize-insecure"]
        private.append("--mysqlx=OFF")
    return server(
        lambda at: [*install, f"--datadir={at}/data"],
        lambda at: [program, "--no-defaults", f"--datadir={at}/data", f"--socket={at}/socket", *private],
        connect,
    )


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.cursor = dialect, connection.cursor()

    def stored(self, value):
        if pd.isna(value):
            return None
        if isinstance(value, pd.Timedelta):
            return value.total_seconds() if self.dialect in ("sqlite", "mysql") else value.to_pytimedelta()
        if isinstance(value, pd.Timestamp):
            return str(value.tz_convert(None) if value.tz and self.dialect == "mysql" else value)
        return value

    def load(self, X, declared=None):
        """As the table "new rows". Values go in as parameters, so the exporter's quoting has no part in it."""
        quote, mark = "`" if self.dialect == "mysql" else '"', "?" if self.dialect in ("sqlite", "duckdb") else "%s"
        rows = [[k, *map(self.stored, row)] for k, row in enumerate(X.astype(object).to_numpy().tolist())]
        columns = ["row_id INTEGER"]
        for name, values in X.items():
            first = values.dropna().astype(object).iloc[0]
            kind = {float: 0, int: 1, str: 2, bool: 3, pd.Timestamp: 4, pd.Timedelta: 6}[type(first)]
            kind += kind == 4 and first.tz is not None
            columns.append(f"{quote}{name.replace(quote, 2 * quote)}{quote} {declared or TYPES[self.dialect][kind]}")
        table, marks = f"{quote}new rows{quote}", f"({', '.join([mark] * len(columns))})"
        self.cursor.execute(f"DROP TABLE IF EXISTS {table}")
        self.cursor.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        self.cursor.execute(
            f"INSERT INTO {table} VALUES {', '.join([marks] * len(rows))}", [v for r in rows for v in r]
        )

    def check(self, model, X, declared=None):
        self.load(X, declared)
        self.cursor.execute(model.to_sql("new rows", dialect=self.dialect))
        names = [column[0] for column in self.cursor.description]
        rows = self.fetch()
        assert names[: 1 + X.shape[1]] == ["row_id", *X.columns] and names[-1] == "prediction"
        added = rows.sort_values(rows.columns[0]).iloc[:, 1 + X.shape[1] :]
        if hasattr(model, "classes_"):
            np.testing.assert_allclose(added.iloc[:, :-1], model.predict_proba(X), rtol=0, atol=1e-12)
            assert added.iloc[:, -1].tolist() == model.predict(X).tolist()
        else:
            np.testing.assert_allclose(added.iloc[:, 0], model.predict(X), rtol=0, atol=1e-12)
        return names[1 + X.shape[1] :]

    def check_leaves(self, model, X):
        self.load(X)
        self.cursor.execute(model.to_sql("new rows", dialect=self.dialect, prefix="m_", leaf=True))
        names = [column[0] for column in self.cursor.description]
        rows = self.fetch().set_axis(names, axis=1).sort_values("row_id")
        assert rows["m_leaf"].dtype.kind == "i" and rows["m_leaf"].tolist() == model.apply(X).tolist()
        assert rows["m_prediction"].tolist() == pytest.approx((model.predict(X) * 1).tolist())

    def fetch(self):
        return self.cursor.df() if self.dialect == "duckdb" else pd.DataFrame(list(self.cursor.fetchall()))


@pytest.fixture(
    scope="module",
    params=[
        "sqlite",
        "duckdb",
        pytest.param("postgresql", marks=needs("PostgreSQL", INITDB)),
        pytest.param("mysql", marks=needs("MariaDB", MYSQLD or MARIADBD)),
    ],
)
def database(request):
    connect = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}),
        "postgresql": postgresql,
        "mysql": mysql,
    }
    with connect[request.param]() as connection:
        yield Database(request.param, connection)


def hard_rows(model):
    """New rows with 30% gaps and unseen categories, many of whose values lie on one of the model's thresholds."""
    X, rng, part = awkward_table(1, rows=250)[0], np.random.default_rng(0), model._predictor
    X.loc[::11, NAME] = "never seen"
    X["zone"] = X["zone"].astype(object).mask(X.index % 13 == 5, 99)
    trees = getattr(part, "trees", [part] if hasattr(part, "tests") else [])
    cuts = [
        cut for tree in trees for cut in tree.tests[tree.tests["kind"] == THRESHOLD][["feature", "threshold"]].tolist()
    ]
    for condition in (condition for rule in getattr(part, "rules", ()) for condition in rule.conditions):
        cuts += [(condition.feature, cut) for cut in (condition.low, condition.high) if cut is not None]
    for j, column in enumerate(model.schema_.columns):
        mine = [cut for feature, cut in cuts if feature == j and np.isfinite(cut)]
        if mine and column.kind in ("number", "date", "duration"):
            rows = X.index[(rng.random(len(X)) < 0.4) & X[column.name].notna()]
            codes = rng.choice(mine, len(rows))
            above = np.nextafter(codes, np.inf) if column.kind == "number" else codes + 1
            codes = np.where((rng.random(len(rows)) < 0.5) | (codes == 0), codes, above)
            X[column.name] = pd.Series(map(column.decode, codes), rows).combine_first(X[column.name])
    return X


@pytest.mark.parametrize("name", MODELS)
def test_sql_agrees_with_predict(database, name):
    database.check(fitted(name), hard_rows(fitted(name)))


@pytest.mark.parametrize("name", ["costs", "RulesetClassifier", "BoostedTreesClassifier", "CompactTreeClassifier"])
def test_a_cut_off_that_lies_on_a_probability(database, name):
    model, X = fitted(name), hard_rows(fitted(name))
    for k, label in enumerate(model.classes_):
        policy = model.with_threshold(label, np.sort(model.predict_proba(X)[:, k])[100])
        database.check(policy, X)


def test_a_cut_off_among_one_or_two_classes(database):
    X = pd.DataFrame({"x": np.arange(12.0)})
    database.check(dt.ID3Classifier(max_depth=1).fit(X, X.index % 4 == 0).with_threshold(True, 0.1), X)
    database.check(dt.ID3Classifier().fit(X, ["only"] * 12).with_threshold("only", 1), X)


NUMBERED = ["multiway-fractional", "multiway-branch", "binary-surrogate", "regression-fractional", "one-leaf"]


@pytest.mark.parametrize("name", [*NUMBERED, "CompactTreeClassifier", "CompactTreeRegressor"])
def test_leaves_are_numbered_as_by_apply(database, name):
    database.check_leaves(fitted(name), hard_rows(fitted(name)))


def test_a_shared_row_gets_its_heaviest_leaf_and_the_first_of_equals(database):
    X = pd.DataFrame({"a": list("ppppppqqqq"), "b": list("uuvvwwuvww")})
    new = pd.DataFrame({"a": [None, None, "p", "q", None], "b": [None, "v", None, None, "w"]})
    model = dt.ID3Classifier().fit(X, list("rrssttxxxx"))  # the lighter branch has the heaviest leaf
    assert model.apply(new)[0] == 2
    database.check_leaves(model, new)
    database.check_leaves(dt.ID3Classifier().fit(X, list("rrssttxxxz")), new)
    database.check_leaves(*staircase(40, "fractional"))


@pytest.mark.parametrize("missing", ["fractional", "surrogate"])
def test_linear_splits(database, missing):
    X, signal = awkward_table(0)
    model = dt.CARTClassifier(pruning=None, max_depth=1, missing=missing).fit(X, signal > 0)
    linear = Split(terms=((0, 0.1), (1, -0.3), (4, 1 / 3), (6, 1e-13), (8, 1e-8)), threshold=-0.3)
    tests, routes, terms = pack([linear, *model.tree_.splits(0)[1:]])
    model.tree_ = replace(model.tree_, tests=tests, routes=routes, terms=terms)
    assert len(set(model.predict(X))) == 2
    database.check(model, X)


@pytest.mark.parametrize(
    "low, high",
    [(1e-9, 2e-9), (0.3, 0.1 + 0.2), (1e308, 1.7e308), (2.0**53, 2.0**53 + 2), (1, np.inf), (-np.inf, np.inf)],
)
def test_close_and_extreme_numbers(database, low, high):
    X = pd.DataFrame({"x": [float(low), high] * 5})
    model = dt.ID3Classifier().fit(X, [-1, 10] * 5)
    database.check(model, X.clip(-1e308, 1.7e308) if database.dialect == "mysql" else X)


def test_sqlite_reads_every_threshold_to_the_last_bit():
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(":memory:")) as connection:
        for value in (rng.normal(size=1500) * 10.0 ** rng.integers(-307, 307, 1500)).tolist():
            assert connection.execute(f"SELECT {DIALECTS['sqlite'].exact(value)}").fetchone()[0] == value


def staircase(steps, missing):
    X = pd.DataFrame({"x": np.arange(float(steps)).repeat(2)})
    model = dt.CARTClassifier(pruning=None, missing=missing).fit(X, X["x"] % 2 == 0)
    assert model.get_depth() == steps - 1
    return model, X.mask(X.index.to_series() % 7 == 0, axis=0)


def test_deep_trees(database):
    database.check(*staircase(1200, "branch"))
    database.check(*staircase(65 if database.dialect == "sqlite" else 140, "fractional"))
    with pytest.raises(ValueError, match="beyond the limits"):
        staircase(1200, "fractional")[0].to_sql("t", dialect=database.dialect)


def test_size_is_linear_in_depth_and_in_branches():
    lengths = [len(" ".join(staircase(steps, "fractional")[0].to_sql("t").split())) for steps in (20, 40)]
    assert lengths[1] < 2.2 * lengths[0]
    lengths = []
    for levels in 50, 200:  # each with enough cases not to be pooled
        X = pd.DataFrame({"kind": [f"v{k // 4:03}" for k in range(4 * levels)], "x": [0, 0, 1, 1] * levels})
        odd = X.index // 4 % 2
        y = odd + (X.index % 4 == 3) * 2 * odd + (X.index % 4 == 2) * (1 - odd) * 3
        model = dt.ID3Classifier().fit(X, y, np.full(len(X), 200), weights_are_counts=True)
        assert len(model.tree_.children(0)) == levels and model.get_depth() == 2
        lengths.append(len(" ".join(model.to_sql("t").split())))
    assert lengths[1] < 5.5 * lengths[0]


def test_many_classes_and_members(database):
    X = pd.DataFrame({"x": np.arange(150.0).repeat(2)})
    database.check(dt.ID3Classifier(max_depth=2).fit(X, X["x"].astype(int)), X.mask(X > 145))
    stumps = dt.BaggedTreesClassifier(dt.CARTClassifier(pruning=None, max_depth=1), n_estimators=450)
    database.check(stumps.fit(X, X["x"] % 50 > 20), X)


def test_names_of_the_new_columns(database):
    X = pd.DataFrame({"x": [1.0, 2]})
    assert database.check(dt.ID3Classifier().fit(X, ["no", "是"]), X) == [
        "probability_no",
        "probability_是",
        "prediction",
    ]
    for labels in ["a", "A"], ["x" * 70 + "1", "x" * 70 + "2"]:
        assert database.check(dt.ID3Classifier().fit(X, labels), X)[:2] == ["probability_0", "probability_1"]


@pytest.mark.parametrize("spell", [str.lower, str.upper])
@pytest.mark.parametrize("costs", [None, {("a", "b"): 2}])
def test_columns_of_an_earlier_scoring_have_no_effect(database, spell, costs):
    X = pd.DataFrame({"x": np.arange(40.0)})
    model = dt.C50Classifier(costs=costs).fit(X, ["a"] * 20 + ["b"] * 20)
    old = ["probability_a", "probability_b", "prediction", "p0", "p1", "s", "s0", "t", "value", "key", "json"]
    database.load(X.assign(**{spell(name): X["x"] * (-1) ** k for k, name in enumerate(old)}))
    database.cursor.execute(model.to_sql("new rows", dialect=database.dialect))
    assert [column[0] for column in database.cursor.description[-3:]] == old[:3]
    rows = database.fetch()
    assert rows.shape[1] == 2 + len(old) + 3 and rows.iloc[:, 2].tolist() == X["x"].tolist()
    np.testing.assert_allclose(rows.iloc[:, -3:-1], model.predict_proba(X), rtol=0, atol=1e-12)
    assert rows.iloc[:, -1].tolist() == model.predict(X).tolist()


LOOSE_TEXT = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["TEXT COLLATE NOCASE", "TEXT COLLATE NOCASE.NOACCENT"],
    "postgresql": ["TEXT COLLATE loose"],
    "mysql": ["VARCHAR(9) COLLATE utf8mb4_general_ci", "VARCHAR(9) COLLATE utf8mb4_bin", "TEXT CHARACTER SET latin1"],
}


@pytest.mark.parametrize("estimator", [dt.ID3Classifier(), dt.CARTClassifier(pruning=None), dt.CARTRegressor()])
@pytest.mark.parametrize("spaced", ["a ", "z"])
def test_collations_do_not_merge_categories(database, estimator, spaced):
    if database.dialect == "postgresql":
        options = "provider = icu, locale = 'und-u-ka-shifted-ks-level1', deterministic = false"
        database.cursor.execute(f"CREATE COLLATION IF NOT EXISTS loose ({options})")
    X = pd.DataFrame({"c": ["a", "A", "b", "B", "e", "é", "f", "F", "g", spaced, "h", "H", "i"] * 20})
    model = estimator.fit(X, X.index % 13 % 2)
    new = pd.DataFrame({"c": [*X["c"][:13], "E", "G", "I", "á", "b ", "", None]})
    for declared in LOOSE_TEXT[database.dialect]:
        database.check(model, new, declared)


@pytest.mark.parametrize("read_back", [False, True])
def test_padded_text(database, read_back):
    X = pd.DataFrame({"c": ["a", "bb", "ccc", None] * 10})
    if read_back:  # the model learns the values as the driver returns them
        database.load(X, "CHAR(3)")
        database.cursor.execute("SELECT c FROM " + DIALECTS[database.dialect].name("new rows") + " ORDER BY row_id")
        X = database.fetch().set_axis(["c"], axis=1)
    database.check(dt.ID3Classifier(missing="branch").fit(X, [0, 1, 2, 3] * 10), X, "CHAR(3)")


def test_32_bit_columns(database):
    declared = "FLOAT" if database.dialect == "mysql" else "REAL"
    X, y = load_iris(return_X_y=True, as_frame=True)
    for model in dt.CARTClassifier(pruning=None), dt.C45Classifier(), dt.BaggedTreesClassifier(n_estimators=10):
        database.check(model.fit(X, y), X, declared)
    rates = dt.ID3Classifier().fit({"rate": [0.2, 0.4]}, ["low", "high"])
    database.check(rates, pd.DataFrame({"rate": [0.2, 0.3, 0.4]}), declared)
    # Neighbours in 32 bits: a threshold narrowed to 32 bits would land on one of them.
    X = pd.DataFrame({"x": 1 + np.arange(12.0).repeat(2) * 2.0**-23})
    database.check(dt.CARTClassifier(pruning=None).fit(X, X.index // 2 % 2), X, declared)


def test_mistakes():
    model = dt.ID3Classifier().fit({"Prediction": [1, 2]}, ["a", "b"])
    with pytest.raises(ValueError, match="prefix"):
        model.to_sql("t")
    assert 'FROM "bank"."a""b" AS t' in model.to_sql('bank.a"b', prefix="new_")
    with pytest.raises(ValueError, match="already has a column 'leaf'"):
        dt.ID3Classifier().fit({"Leaf": [1, 2]}, ["a", "b"]).to_sql("t", leaf=True)
    with pytest.raises(ValueError, match="dialect must be"):
        model.to_sql("t", dialect="oracle")
    with pytest.raises(ValueError, match="table must be"):
        model.to_sql("")
    with pytest.raises(ValueError, match="NUL"):
        dt.ID3Classifier().fit({"x": ["a\0b", "c"]}, ["a", "b"]).to_sql("t")


def test_what_a_database_would_misread_is_refused():
    model = dt.ID3Classifier().fit(pd.DataFrame({"Rate": [0, 0, 0, 0], "rate": [1, 2, 3, 4]}), list("aabb"))
    assert '"rate"' in model.to_sql("t", dialect="postgresql")
    with pytest.raises(ValueError, match="differs from 'rate' only in case"):
        model.to_sql("t", dialect="duckdb")
    with pytest.raises(ValueError, match="too long"):
        model.to_sql("t", dialect="postgresql", prefix="p" * 52)
    with pytest.raises(ValueError, match="cannot compare bytes"):
        dt.ID3Classifier().fit({"x": [b"a", b"c"]}, ["a", "b"]).to_sql("t")


def test_sqlite_reads_every_form_of_offset():
    hours = pd.date_range("2024-01-02 06:30", periods=8, freq="h", tz="UTC")
    model = dt.ID3Classifier().fit({"at": hours}, np.arange(8))
    forms = ["10:00:00+00", "10:00:00+0200", "10:00:00.5-0130", "10:00+02", "10:00:00+02:00", "10:00:00Z"]
    X = pd.DataFrame({"at": [f"2024-01-02 {form}" for form in forms]})
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("t", connection)
        found = pd.read_sql(model.to_sql("t"), connection)["prediction"]
    assert found.tolist() == model.predict({"at": [pd.Timestamp(at).tz_convert("UTC") for at in X["at"]]}).tolist()


def assert_same_reasons(model, X, rows):
    rows = rows.sort_values("row_id")
    assert rows["total_points"].tolist() == model.get_total_points(X).tolist()
    found, expected = rows[["reason_1", "reason_2"]].fillna(""), model.get_reasons(X, n=2).fillna("")
    assert found.to_numpy().tolist() == expected.to_numpy().tolist() and found["reason_1"].nunique() > 1


def test_a_scorecards_points_and_reasons(database):
    model = fitted("ScorecardClassifier")
    database.load(X := hard_rows(model))
    database.cursor.execute(model.to_sql("new rows", dialect=database.dialect, points=True, reasons=2))
    names = [column[0] for column in database.cursor.description]
    assert_same_reasons(model, X, database.fetch().set_axis(names, axis=1))


@cache
def survival_model(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.normal(size=300), "plan": rng.choice(list("abc"), 300)})
    months = rng.exponential(10 / np.exp(X["price"] + (X["plan"] == "b")))
    y = pd.DataFrame({"months": months.clip(max=15), "left": months < 15})
    X = X.mask(rng.random(X.shape) < 0.05)
    return estimator(**{"n_estimators": 10} if hasattr(estimator, "n_estimators") else {}).fit(X, y), X[:60]


def assert_same_survival(model, X, rows):
    rows = rows.sort_values("row_id")
    np.testing.assert_allclose(rows["prediction"], model.predict(X))
    np.testing.assert_allclose(rows[["survival_2", "survival_12"]], model.predict_survival(X, [2, 12]), atol=1e-12)


@pytest.mark.parametrize("estimator", SURVIVAL)
def test_survival_at_stated_times(database, estimator):
    model, X = survival_model(estimator)
    database.load(X)
    database.cursor.execute(model.to_sql("new rows", dialect=database.dialect, times=[2, 12]))
    names = [column[0] for column in database.cursor.description]
    assert_same_survival(model, X, database.fetch().set_axis(names, axis=1))


def test_rules_are_written_a_fixed_number_of_times():
    X = pd.DataFrame({"x": np.arange(400.0)})
    model = dt.RulesetClassifier().fit(X, X.index // 20)
    assert model.to_sql("t").count("CASE WHEN CAST") == 3 * len(model.get_rules())


@pytest.mark.parametrize("kind", [dt.GradientBoostedTreesClassifier, dt.GradientBoostedTreesRegressor])
def test_postgresql_does_not_compile_a_committee(database, kind):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    model = kind(n_estimators=150, early_stopping=False).fit(X, 1 * (X.sum(axis=1) > 0))
    database.check(model, X)
    if database.dialect == "postgresql":
        database.cursor.execute('CREATE TEMP TABLE many AS SELECT t.* FROM "new rows" t, generate_series(1, 334)')
        database.cursor.execute("ANALYZE many")
        database.cursor.execute("EXPLAIN (FORMAT JSON) " + model.to_sql("many", dialect="postgresql"))
        [[[plan]]] = database.cursor.fetchall()
        database.cursor.execute(model.to_sql("many", dialect="postgresql"))  # repeated rows invite a cache
        assert len(database.cursor.fetchall()) == 100_200
        database.cursor.execute("DROP TABLE many")
        assert plan["Plan"]["Total Cost"] < 100_000  # the default jit_above_cost
