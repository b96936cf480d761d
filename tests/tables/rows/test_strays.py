"""Mistyped times, and the real gaps that they must be told from."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import series
from written import read

import foreloom as fl

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")


def panel(length, freq, count, start="2022-01-03"):
    return pd.concat([series(length, freq, start, seed=i).assign(unique_id=i) for i in range(count)], ignore_index=True)


@pytest.mark.parametrize(
    ("length", "freq", "row", "change"),
    [
        (728, "D", 2, {"year": 2099}),
        (728, "D", 400, {"year": 2026}),
        (728, "D", 727, {"year": 2025}),
        (728, "D", 300, {"year": 2012}),
        (728, "D", 300, {"year": 2021}),
        (100, "D", 99, {"month": 5}),
        (100, "D", 50, {"month": 4}),
        (100, "D", 88, {"day": 30}),
        (7, "D", 3, {"year": 2099}),
        (240, "h", 100, {"day": 17}),
        (100, "W-MON", 40, {"year": 2024}),
        (36, "MS", 35, {"year": 2026}),
        (20, "QS", 7, {"year": 2028}),
        (15, "YS", 7, {"year": 2091}),
    ],
)
@pytest.mark.parametrize(("count", "wrong"), [(1, 1), (3, 3), (5, 1)])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_mistyped_time_is_named(length, freq, row, change, count, wrong, ordered):
    table = panel(length, freq, count)
    typed = table.ds[row].replace(**change)
    table.loc[row + length * np.arange(wrong), "ds"] = typed
    table = table.sort_values("ds", kind="stable", ignore_index=True) if ordered else table
    with pytest.raises(fl.DataError, match=f"{typed:%F}") as error:
        read(table)
    assert [int(each.replace(",", "")) - 1 for each in re.findall(r"in row ([\d,]*\d)", str(error.value))] == list(
        table.index[table.ds == typed]
    )


@pytest.mark.parametrize("options", [{}, {"freq": "1d", "aggregate": "sum"}, {"freq": "1mo", "aggregate": "mean"}])
def test_a_whole_mistyped_day_of_hours_is_named(options):
    table = panel(24 * 90, "h", 2)
    table["ds"] = table.ds.mask(table.ds.dt.day_of_year == 40, table.ds + pd.DateOffset(years=1))
    with pytest.raises(fl.DataError, match=r"2023-02-09 in row 889, .* and 45 more"):
        read(table, **options)


def test_a_mistyped_week_of_a_short_history_is_named():
    table = series(40)
    table.loc[10:16, "ds"] += pd.DateOffset(years=3)
    with pytest.raises(fl.DataError, match=r"2025-01-13 in row 11, .* and 4 more .*perhaps 2022-01-13"):
        read(table)


def test_a_mistyped_year_is_named_though_other_series_have_rows_then():
    table = panel(900, "D", 2).drop(index=range(700)).reset_index(drop=True)
    table.loc[100, "ds"] = table.ds[100].replace(year=2022)
    with pytest.raises(fl.DataError, match=r"2022-03-13 in row 101 .*perhaps 2024-03-13"):
        read(table)


def test_an_extra_row_a_month_ahead_is_named_in_an_update():
    table = series(24 * 60, "h")
    model = fl.fit(table[:1000], horizon=1, model="naive")
    with pytest.raises(fl.DataError, match="2022-04-03 23:00:00 in row 1,441"):
        model.update(pd.concat([table, table.tail(1).assign(ds=lambda t: t.ds + pd.DateOffset(months=1))]))


def test_a_later_table_is_checked_and_a_real_gap_can_be_confirmed():
    table = series(500)
    model, later = fl.fit(table[:300], horizon=1, model="naive"), table.drop(index=range(300, 498))
    with pytest.raises(fl.DataError, match="add resumed='2023-05-16' if the gap is real"):
        model.predict(later)
    assert model.predict(later, resumed="2023-05-16").forecast.tolist() == [table.y.iloc[-1]]
    assert len(read(later, resumed="2023-05-16")) == 302


@pytest.mark.parametrize(
    ("freq", "length", "absent"),
    [
        ("h", 2000, range(1927, 1999)),
        ("h", 2000, range(1500, 1997)),
        ("D", 700, range(689, 699)),
        ("D", 700, range(650, 694)),
        ("D", 1000, range(400, 900)),
        ("D", 700, range(2, 90)),
        ("MS", 60, range(55, 59)),
    ],
)
def test_outages_and_resumptions_pass(freq, length, absent):
    assert len(read(series(length, freq).drop(index=absent))) == length - len(absent)


def test_launches_seasons_and_sparse_logs_pass():
    table = panel(700, "D", 2).drop(index=range(698))
    assert len(read(table)) == 702
    summers = series(365 * 3 + 150).loc[lambda t: t.ds.dt.month.isin([6, 7, 8])]
    assert len(read(summers)) == len(summers)
    for seed in range(40):
        days = np.unique(np.random.default_rng(seed).integers(0, 1500, 10 + 2 * seed))
        sales = pd.DataFrame({"ds": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "y": 1})
        assert read(sales, freq="1d", gaps="zero").y.sum() == len(days)


@pytest.mark.parametrize("typed", [2204, 2042, 1024])
def test_a_mistyped_year_is_named_where_the_times_are_plain_years(typed):
    table = pd.DataFrame({"ds": [*range(1980, 2024), typed], "y": np.arange(45.0)})
    with pytest.raises(fl.DataError, match=f"The time {typed} in row 45"):
        read(table)


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_rows_are_named_if_they_were_all_given_an_early_year(order):
    days = pd.date_range("2022-01-01", periods=400)
    table = pd.DataFrame({"ds": days[:-35].append(days[-35:] - pd.DateOffset(years=10)), "y": np.arange(400.0)})
    with pytest.raises(fl.DataError, match=r"32 more .* before the table's other rows"):
        read(table[::order])
