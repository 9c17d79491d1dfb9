"""Rows that are not data are found by arithmetic and layout, and real rows stay."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from dtlearn.io.totals import find_summaries

pytestmark = pytest.mark.filterwarnings("error")
HEADER = "firm,sales,staff\n"
NORTH = "Eni,937,31\nBP,2101,87\nShell,3166,103\n"
SOUTH = "Repsol,589,25\nGalp,207,7\nOMV,394,20\n"
FIRMS = HEADER + NORTH + SOUTH


@pytest.mark.parametrize(
    "content",
    [
        FIRMS + "Total,7394,273\n",
        FIRMS + ",7394,273\n",
        FIRMS + 'Yhteensä,"$7,394",\n',
        FIRMS + "Total,7395,273\n",  # the rows were rounded
        FIRMS + "Total,7394,273\nMean,1232.33,45.5\n",
        HEADER + "All,7394,273\n" + NORTH + SOUTH,
        HEADER + NORTH + "North,6204,221\n" + SOUTH,
        HEADER + NORTH + ",6204,221\n" + SOUTH + ",1190,52\n,7394,273\n",
        FIRMS + "\nSource: reports,,\n",
        FIRMS + "Figures are in millions,,\n",
        "Oil\n" + HEADER + NORTH + "\nOil (page 2),,\n" + HEADER + SOUTH,
    ],
)
def test_rows_that_are_not_data(read, content):
    with pytest.warns(UserWarning, match="Left out"):
        pd.testing.assert_frame_equal(read(content), read(FIRMS))


@pytest.mark.parametrize("last", ["Total,2189,101", "Average,1200,45", "Max,3166,103", "Petro Canada,,"])
def test_a_label_decides_nothing(read, last):
    assert read(FIRMS + last)["firm"].iloc[-1] == last.split(",")[0]


def test_a_match_that_may_be_chance_stays(read):
    content = "shop,staff\na,1\nb,2\nc,4\nd,5\ne,12\n"
    with pytest.warns(UserWarning, match=r"read as data.*skip_rows=\[6\]"):
        assert len(read(content)) == 5
    assert len(read(content, skip_rows=[])) == 5 and len(read(FIRMS + ",7394,273\n", skip_rows=[])) == 7


@pytest.mark.parametrize(
    "middle", ["Gas,,\nname,revenue,people\n", "Gas, in euros, by firm, 2024\nOne,two,three,four\n"]
)
def test_advice_on_a_second_title_and_header_works(read, middle):
    rows = "".join(f"f{i},{i * i + 50},{i + 70}\n" for i in range(20))
    content = HEADER + rows + middle + SOUTH
    with pytest.raises(ValueError, match="skip_rows") as caught:
        read(content)
    advised = ast.literal_eval(re.search(r"skip_rows=(\[.*?\])", str(caught.value))[1])
    pd.testing.assert_frame_equal(read(content, skip_rows=advised), read(HEADER + rows + SOUTH))


def random_columns(rng, n):
    return [
        rng.lognormal(5, 1.5, n).round(2),
        rng.integers(18, 80, n),
        rng.integers(1, 20, n) * 100,
        rng.normal(0, 20, n).round(),
        rng.integers(0, 2, n),
        rng.poisson(0.3, n),
        np.arange(1, n + 1),
    ]


def test_no_row_of_an_ordinary_table_is_dropped():
    rng = np.random.default_rng(0)
    for n in rng.choice([4, 6, 12, 40, 300], 300):
        table = pd.DataFrame(np.transpose(random_columns(rng, n))).sample(rng.integers(1, 5), axis=1, random_state=rng)
        assert find_summaries(table.mask(rng.random(table.shape) < 0.03))[0] == []


@pytest.mark.parametrize("n", [12, 100, 20_000])
def test_two_levels_of_subtotals_are_found(n):
    table = pd.DataFrame(np.transpose(random_columns(np.random.default_rng(n), n)[:4]))
    parts = []
    for half in np.split(np.arange(n), [n // 2]):
        for group in np.split(half, [1, 4]):
            parts += [table.iloc[group], table.iloc[group].sum().to_frame("sum").T]
        parts.append(table.iloc[half].sum().to_frame("sum").T)
    report = pd.concat([*parts, table.sum().to_frame("sum").T])
    assert find_summaries(report.reset_index(drop=True)) == (np.flatnonzero(report.index == "sum").tolist(), [])
