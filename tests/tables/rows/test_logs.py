"""Sales logs: identical lines, days without a sale, and the advice that leads to their totals."""

import re
import shlex
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
from samples import series
from typer.testing import CliRunner
from written import read

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions
from foreloom.cli import app
from foreloom.core.notice import Caution

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")

DAYS = pd.date_range("2023-01-02", periods=280)
DAILY_SUM = {"freq": "1d", "aggregate": "sum"}
SEEDS = range(3)


def log(seed, clock=None, items=30, rate=0.5, ones=False):
    """Order lines with a receipt, an item, its price and a quantity. `clock` is the unit of their times of day."""
    rng = np.random.default_rng(seed)
    lines = rng.poisson(rng.lognormal(np.log(rate), 0.7, (items, 1)), (items, len(DAYS)))
    lines[0, [0, -1]] = 1
    item, day = (each.repeat(lines.ravel()) for each in np.indices(lines.shape).reshape(2, -1))
    when = DAYS[day]
    if clock:
        when = (when + pd.to_timedelta(rng.integers(9 * 3600, 18 * 3600, len(day)), "s")).floor(clock)
    table = pd.DataFrame({"wann": when, "was": [f"A{each}" for each in item]})
    table["wieviel"] = 1 if ones else rng.geometric(0.5, len(day))
    table["zu"] = rng.uniform(1, 30, items).round(2)[item]
    return table.sort_values("wann", kind="stable", ignore_index=True)


def advised(table, **options):
    """The rows as they are read once each question has been given the first answer that it offers."""
    for _ in range(4):
        try:
            return read(table, **options)
        except fl.DataError as question:
            advice = re.search(r"use ((\w+=('[^']*'|\[.*?\]) ?)+)", str(question))[1]
            options |= {name: literal_eval(value) for name, value in re.findall(r"(\w+)=('[^']*'|\[.*?\])", advice)}
    raise AssertionError("The advice does not end.")


def cautions(table, **options):
    return {note.code for note in Job.read(table, TableOptions(**options)).rows.notes if isinstance(note, Caution)}


@pytest.mark.parametrize("count", [2, 3, 20, 24])
@pytest.mark.parametrize("hours", [0, 12])
def test_identical_sales_all_count_in_a_sum(count, hours):
    till = pd.DataFrame({"ds": (DAYS[:40] + pd.Timedelta(hours=hours)).repeat(count), "y": 1})
    assert fl.forecast(till, horizon=1, model="naive", **DAILY_SUM).forecast.tolist() == [count]
    assert "repeats-merged" in cautions(till, **DAILY_SUM)


def test_many_identical_sales_count_though_their_size_varies_by_day():
    sizes = np.random.default_rng(0).integers(1, 4, 40)
    till = pd.DataFrame({"ds": DAYS[:40].repeat(20), "y": sizes.repeat(20)})
    np.testing.assert_array_equal(read(till, **DAILY_SUM).y, 20 * sizes)


def test_identical_sales_are_asked_about_when_nothing_says_to_add_them():
    till = pd.DataFrame({"ds": DAYS[:40].repeat(20), "y": 1})
    with pytest.raises(fl.DataError, match=r"identical.*duplicates='sum'.*duplicates='drop'"):
        read(till)
    assert set(advised(till).y) == {20}
    assert set(read(till, duplicates="drop").y) == {1}


@pytest.mark.parametrize("pasted", [slice(None), slice(100, 300), slice(77, 78)])
def test_a_meters_export_that_was_pasted_twice_counts_once(pasted):
    meter = series(24 * 20, "h")
    twice = pd.concat([meter, meter[pasted]])
    for table in (twice, twice.sort_values("ds")):
        np.testing.assert_allclose(read(table, **DAILY_SUM).y, meter.resample("D", on="ds").y.sum())
        assert "copies-dropped" in cautions(table, **DAILY_SUM)


def test_copies_that_could_be_sales_are_asked_about():
    meter, lines = series(24 * 20, "h").assign(y=10), log(0, "s").drop(columns="zu")
    for table, part in ((meter, meter[:100]), (lines, lines[500:700])):
        with pytest.raises(fl.DataError, match="pasted in twice, use duplicates='drop'"):
            read(pd.concat([table, part]), **DAILY_SUM)
        assert read(pd.concat([table, part]), duplicates="drop", **DAILY_SUM).y.equals(read(table, **DAILY_SUM).y)


@pytest.mark.parametrize(("seed", "clock"), [(0, None), (1, "min"), (2, "s")])
@pytest.mark.parametrize("ones", [False, True])
@pytest.mark.parametrize(
    "start", [{}, {"id": ["was"]}, {"id": ["was"], "duplicates": "sum"}, {"id": ["was"], **DAILY_SUM}]
)
def test_following_the_advice_gives_a_logs_daily_sales(seed, clock, ones, start):
    table = log(seed, clock, ones=ones)
    got = advised(table, target="wieviel", **start).dropna().set_index(["was", "ds"]).y
    sold = table.groupby(["was", table.wann.dt.floor("D")]).wieviel.sum()
    np.testing.assert_array_equal(got, sold.reindex(got.index, fill_value=0))
    assert len(got) > 0.95 * 30 * len(DAYS) and got.sum() > 0.99 * table.wieviel.sum()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("items", [1, 20])
@pytest.mark.parametrize("size", [1, 6, 2.49])
def test_daily_totals_without_their_zeros_are_asked_about(seed, items, size):
    table = log(seed, items=items, rate=0.3).groupby(["was", "wann"], as_index=False).wieviel.sum()
    table["wieviel"] *= size
    with pytest.raises(fl.DataError, match=r"never zero.*gaps='zero'.*gaps='interpolate'"):
        read(table, id="was")
    assert len(read(table, id="was", gaps="interpolate")) == len(table)
    weeks = read(table, id="was", freq="1w", aggregate="sum").dropna().set_index(["was", "ds"]).y
    sold = table.groupby(["was", table.wann.dt.to_period("W").dt.start_time]).wieviel.sum()
    np.testing.assert_allclose(weeks, sold.reindex(weeks.index, fill_value=0))
    assert len(weeks) > 0.9 * 40 * items


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("kind", ["level", "whole", "wind", "counts"])
@pytest.mark.parametrize("lost", ["outages", "scattered"])
def test_a_sensors_absent_rows_stay_missing(seed, freq, kind, lost):
    rng, table = np.random.default_rng(seed), series(1500, freq, seed=seed)
    drifting = np.abs(pd.Series(rng.normal(size=1500)).ewm(alpha=0.05).mean()) * 30
    values = {
        "level": table.y,
        "whole": (table.y + 400).round(),
        "wind": drifting.round() + 1,
        "counts": rng.poisson(2, 1500),
    }
    kept = rng.random(1500) > 0.3 if lost == "scattered" else (rng.random(30) > 0.3).repeat(50)
    table = table.assign(y=values[kind])[kept]
    assert len(read(table)) == len(table)
    assert read(table, freq="1d" if freq == "h" else "1w", aggregate="sum").y.min() > 0


@pytest.mark.parametrize("amounts", [(9.5, 10, 10.5), (-80.25, -3.1, -41), (0, 1, 2, 3, 4, 5)])
def test_empty_sums_are_reported_whatever_the_amounts(amounts):
    random = np.random.default_rng(0)
    times = DAYS[0] + pd.to_timedelta(np.sort(random.integers(0, 90 * 86_400, 70)), unit="s")
    rows = Job.read(
        pd.DataFrame({"ds": times, "y": random.choice(amounts, 70)}), TableOptions(freq="1d", aggregate="sum")
    ).rows
    assert "empty-sums" in {note.code for note in rows.notes if isinstance(note, Caution)}


def test_numbers_that_could_be_hours_or_shops_are_offered_as_both():
    table = pd.DataFrame({"ds": DAYS[:40].repeat(10), "godzina": np.tile(np.arange(8, 18), 40), "y": series(400).y})
    with pytest.raises(fl.DataError, match=r"use id='godzina', .* use time=\['ds', 'godzina'\]"):
        read(table)
    assert read(table, time=["ds", "godzina"]).ds[1] == pd.Timestamp("2023-01-02 09:00")


def test_a_saved_model_reads_a_later_log_as_it_read_the_first(tmp_path):
    table = log(0, "min")
    fl.fit(table, target="wieviel", id="was", horizon=1, model="naive", save=tmp_path / "m", **DAILY_SUM)
    later = pd.DataFrame(
        {"wann": DAYS[[0, 0, 3, 3, 3]], "was": ["A1", "A1", "A2", "A2", "A2"], "wieviel": 1, "zu": 2.0}
    )
    assert fl.load(tmp_path / "m").predict(later).forecast.tolist() == [0, 3]


def test_a_price_that_only_sales_have_cannot_be_known_in_advance():
    table = log(0).assign(zu=lambda t: t.zu + np.random.default_rng(0).integers(0, 9, len(t)))
    options = {"target": "wieviel", "id": "was", "duplicates": "sum", "horizon": 7, "windows": 1, "models": ["ridge"]}
    with pytest.raises(fl.DataError, match=r"'zu' has no value on the .* steps that are read as zero"):
        fl.backtest(table, known="zu", **options)
    fewer = table[(table.wann < DAYS[-7]) | (table.was == "A0")]
    first, second = (fl.backtest(each, **options).forecasts.forecast for each in (table, fewer))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", ["dates", "clock", "daily", "numbered", "whole prices", "busy"])
def test_inspect_suggests_a_logs_quantity_summed_by_item_with_zeros(seed, shape, tmp_path):
    table = log(seed, "min" if shape == "clock" else None)
    if shape == "daily":
        table = table.groupby(["wann", "was", "zu"], as_index=False).wieviel.sum()
    elif shape == "numbered":
        table = table.assign(was=table.was.str[1:].astype(int) + 1, beleg=np.arange(len(table)) // 3 + 5000)
    elif shape == "whole prices":
        table = table.assign(zu=(table.zu * 100).round(), betrag=lambda t: t.zu * t.wieviel)
    elif shape == "busy":
        table = log(seed, items=3, rate=20).assign(zu=lambda t: np.random.default_rng(0).uniform(1, 9, len(t)).round(2))
    table.to_csv(tmp_path / "log.csv", index=False)
    command = fl.inspect(tmp_path / "log.csv").command
    assert "--target wieviel --id was " in command and " sum " in command and "--gaps zero" in command
    if (seed, shape) == (0, "clock"):
        assert CliRunner().invoke(app, [*shlex.split(command)[1:], "--model", "naive"]).exit_code == 0


def test_the_retail_log_is_read_by_item_and_trading_day(real_data):
    path = real_data / "competitions" / "online_retail_log.parquet"
    got, lines = advised(path).dropna(), pd.read_parquet(path)
    assert got.ds.max() == pd.Timestamp("2011-12-08") and 5 not in set(got.ds.dt.day_of_week)
    assert got.y.sum() == lines.y[lines.ds < "2011-12-09"].sum()
