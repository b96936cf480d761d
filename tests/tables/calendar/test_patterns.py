"""Steps that repeat in a pattern must continue as it does, and random gaps must not pass for one."""

import numpy as np
import pandas as pd
import pytest

import foreloom as fl
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import DAY, HOUR, WEEK

DAYS = pd.date_range("2019-01-01", "2024-12-31")
HOURS = pd.date_range("2024-01-01", "2024-04-30", freq="h")
MONTHS = pd.date_range("2012-01-01", "2024-12-01", freq="MS")


def fiscal(weeks, year_end, *, by_end=False, extra_in=-1, years=range(2008, 2031)):
    """The periods of years whose last days `year_end` gives. A 53rd week goes into the period `extra_in`."""
    labels = []
    for year in years:
        before, lengths = year_end(year - 1), np.array(weeks)
        lengths[extra_in] += (year_end(year) - before).days // 7 - 52
        days = 7 * lengths.cumsum() if by_end else 7 * (lengths.cumsum() - lengths) + 1
        labels += list(before + pd.to_timedelta(days, "D"))
    return pd.DatetimeIndex(labels)


def retail_end(year):
    """The Saturday nearest to the end of January."""
    return pd.offsets.Week(weekday=5).rollforward(pd.Timestamp(year + 1, 1, 28))


def september_end(year):
    return pd.offsets.Week(weekday=5).rollback(pd.Timestamp(year, 9, 30))


def iso_end(year):
    return pd.Timestamp.fromisocalendar(year + 1, 1, 1) - pd.Timedelta(days=1)


def opening(*closing, lunch=-1):
    return HOURS[(HOURS.hour >= 8) & (HOURS.hour < np.array(closing)[HOURS.day_of_week]) & (HOURS.hour != lunch)]


PAYDAYS = DAYS[(DAYS.day == 15) | DAYS.is_month_end]
PATTERNS = {
    "1/2 month (days 1, 15)": DAYS[DAYS.day.isin([1, 15])],
    "1/2 month (days 1, 16)": DAYS[DAYS.day.isin([1, 16])],
    "1/2 month (days 15, last)": PAYDAYS,
    "1/2 month (days 15, last, moved backward off weekends)": PAYDAYS.map(pd.offsets.BDay().rollback),
    "1/3 month (days 1, 11, 21)": DAYS[DAYS.day.isin([1, 11, 21])],
    "1/3 month (days 10, 20, last)": DAYS[DAYS.day.isin([10, 20]) | DAYS.is_month_end],
    "1/4 month (days 1, 8, 15, 22)": DAYS[DAYS.day.isin([1, 8, 15, 22])],
    "1 month (Fri number 3)": pd.date_range("2018", "2025", freq="WOM-3FRI"),
    "1 month (Thu number last)": pd.date_range("2018", "2025", freq="LWOM-THU"),
    "1/46 year (46 in every year)": DAYS[DAYS.day_of_year % 8 == 1],
    "4-4-5 weeks": pd.Timestamp("2020-01-05") + pd.to_timedelta(np.cumsum([28, 35, 28] * 20), "D"),
    "4-5-4 weeks (in years of 52 or 53 weeks)": fiscal((4, 5, 4) * 4, retail_end),
    "4-4-5 weeks (in years of 52 or 53 weeks)": fiscal((4, 4, 5) * 4, iso_end, by_end=True),
    "5-4-4 weeks (in years of 52 or 53 weeks)": fiscal((5, 4, 4) * 4, september_end, by_end=True, extra_in=2)[:232],
    "4 weeks (in years of 52 or 53 weeks)": fiscal((4,) * 13, iso_end),
    "13 weeks (in years of 52 or 53 weeks)": fiscal((13,) * 4, september_end, by_end=True),
    "1 day (Tue, Fri)": DAYS[DAYS.day_of_week.isin([1, 4])][:90],
    "1 day (Mon, Wed, Fri)": DAYS[DAYS.day_of_week.isin([0, 2, 4])][:90],
    "1 day (4 in every 8)": DAYS[np.arange(len(DAYS)) % 8 < 4][:120],
    "1 month (Jun, Jul, Aug)": MONTHS[MONTHS.month.isin([6, 7, 8])],
    "1 month (Apr, Sep)": MONTHS[MONTHS.month.isin([4, 9])] + pd.offsets.MonthEnd(),
    "1 hour (hours that differ by day, Mon, Tue, Wed, Thu, Fri, Sat)": opening(18, 18, 18, 20, 18, 13, 0, lunch=12),
    "1 hour (hours that differ by day, Mon, Tue, Wed, Thu, Fri)": opening(17, 17, 17, 17, 14, 0, 0),
    "2 hours (part of the day, Mon, Tue, Wed, Thu, Fri, Sat, Sun)": HOURS[HOURS.hour.isin([7, 11, 17])],
}


def table_of(times):
    return pd.DataFrame({"ds": times, "y": 100.0 + np.arange(len(times))})


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("described", PATTERNS)
def test_a_pattern_is_continued_despite_missing_rows(described, zone, tmp_path):
    times = PATTERNS[described].tz_localize(zone)
    cut = 3 * len(times) // 4
    table = table_of(times[:cut].delete(np.random.default_rng(1).choice(cut - 1, cut // 12, replace=False)))
    fl.fit(table, horizon=len(times) - cut, model="naive", save=tmp_path / "model")
    model = fl.load(tmp_path / "model")
    assert model.schema.calendar.describe() == described
    assert model.predict(table.tail(1)).ds.tolist() == times[cut:].tolist()


@pytest.mark.parametrize("described", list(PATTERNS)[::3])
def test_several_series_share_a_pattern_in_a_backtest(described):
    times = PATTERNS[described]
    table = pd.concat(table_of(times[start:]).assign(unique_id=start) for start in (0, 5))
    forecasts = fl.backtest(table, horizon=2, windows=2, models=["ridge"]).forecasts
    assert sorted(set(forecasts.ds)) == times[-4:].tolist()


def test_one_53rd_week_is_enough_to_foresee_the_next():
    times = fiscal((4, 5, 4) * 4, retail_end, years=range(2015, 2025))
    assert fl.forecast(table_of(times[:72]), horizon=48, model="naive").ds.tolist() == times[72:].tolist()


@pytest.mark.parametrize("freq", ["D", "W", "MS"])
@pytest.mark.parametrize("share", [0.15, 0.5, 0.85])
def test_random_gaps_are_no_pattern(freq, share):
    for seed, length in enumerate([40, 80, 160, 400] * 2):
        times = pd.date_range("1990-01-01", periods=length, freq=freq)
        kept = np.random.default_rng(seed).random(length) < share
        kept[: length // 20 + 2] = True
        calendar = fl.fit(table_of(times[kept]), horizon=1, model="naive").schema.calendar
        assert calendar.cycle == "week"
        assert len(calendar.slots) == 0


def test_random_gaps_in_opening_hours_close_no_hour():
    times = opening(18, 18, 18, 18, 18, 18, 0)[:300]
    for seed in range(5):
        table = table_of(times[np.random.default_rng(seed).random(300) < 0.7])
        assert len(fl.fit(table, horizon=1, model="naive").schema.calendar.slots) == 60


def test_a_date_off_the_pattern_is_named():
    times = PATTERNS["1/2 month (days 1, 15)"].insert(31, pd.Timestamp("2020-04-09"))
    with pytest.raises(fl.DataError, match=r"2020-04-09.* off the step of 1/2 month"):
        fl.fit(table_of(times), horizon=1, model="naive")


@pytest.mark.parametrize(
    ("described", "seasons", "horizon", "steps"),
    [
        ("1/2 month (days 1, 15)", (24, 2), "3mo", 6),
        ("1/3 month (days 10, 20, last)", (36, 3), "1y", 36),
        ("4-4-5 weeks", (12, 3), "26w", 6),
        ("4-5-4 weeks (in years of 52 or 53 weeks)", (12, 3), "1q", 3),
        ("4 weeks (in years of 52 or 53 weeks)", (13,), "1y", 13),
        ("1 month (Jun, Jul, Aug)", (3,), "2y", 6),
        ("1 day (4 in every 8)", (4,), "16d", 8),
        ("1 hour (hours that differ by day, Mon, Tue, Wed, Thu, Fri)", (42,), "1w", 42),
    ],
)
def test_seasons_and_durations_follow_the_pattern(described, seasons, horizon, steps):
    task = fl.fit(table_of(PATTERNS[described]), horizon=horizon, model="naive").task
    assert (task.seasons, task.horizon) == (seasons, steps)


def test_the_53rd_week_raises_the_forecast_of_its_period():
    times = fiscal((4, 5, 4) * 4, retail_end, years=range(2014, 2025))
    weeks = np.diff(times).astype("timedelta64[D]").astype(float) / 7
    sales = 100 * weeks + np.random.default_rng(0).normal(0, 3, len(weeks))
    forecast = fl.forecast(pd.DataFrame({"ds": times[:117], "y": sales[:117]}), horizon=3, model="ridge").forecast
    np.testing.assert_allclose(forecast, [400, 500, 500], rtol=0.06)


@pytest.mark.parametrize("by_end", [False, True])
def test_fiscal_quarters_hold_three_periods(by_end):
    def year_end(year):
        return pd.offsets.Week(weekday=5).rollforward(pd.Timestamp(year, 12, 28))

    times = fiscal((4, 4, 5) * 4, year_end, by_end=by_end, years=range(2012, 2022))
    totals = fl.forecast(table_of(times[:96]), horizon=24, model="naive", total="quarter")
    assert totals.ds.tolist() == times[96::3].tolist()
    assert set(totals.steps) == {3}


@pytest.mark.parametrize(
    ("described", "first"), [("1/2 month (days 1, 15)", "2024-06-01"), ("1/2 month (days 15, last)", "2024-06-15")]
)
def test_an_origin_does_not_see_the_period_that_holds_it(described, first):
    forecast = fl.forecast(table_of(PATTERNS[described]), horizon=1, model="naive", origin="2024-06-07")
    assert forecast.ds.tolist() == [pd.Timestamp(first)]


@pytest.mark.parametrize("described", ["1/3 month (days 10, 20, last)", "4-4-5 weeks"])
def test_a_daily_known_table_is_averaged_over_each_period(described):
    times = PATTERNS[described][:54]
    days = pd.date_range("2018-12-01", "2025-12-31")
    heat = pd.Series(np.random.default_rng(0).normal(10, 5, len(days)), days)
    by_end = "last" in described
    means = heat.groupby(pd.cut(days, times, right=by_end), observed=False).mean().to_numpy()
    table = pd.DataFrame({"ds": times[1:] if by_end else times[:-1], "y": 10 * means})
    known = heat.rename("heat").rename_axis("ds").reset_index()
    forecast = fl.forecast(table, horizon=0, model="ridge", known_file=known).forecast
    np.testing.assert_allclose(forecast, table.y, rtol=0.03)


def test_half_months_add_up_to_months():
    table = table_of(PAYDAYS)  # The last two values are 242 and 243.
    assert fl.forecast(table, horizon=1, model="naive", freq="1mo", aggregate="sum").forecast.tolist() == [485]
    assert fl.forecast(table, horizon="2mo", model="naive", total="month", point="mean").forecast.tolist() == [486, 486]


def test_a_template_lists_the_steps_and_is_taken_back():
    times = PATTERNS["1/3 month (days 1, 11, 21)"]
    table = table_of(times[:-4]).assign(price=lambda table: table.index % 5)
    model = fl.fit(table, horizon=4, model="ridge", known="price")
    plan = model.future(table)
    assert plan.ds.tolist() == model.predict(table, future=plan.assign(price=1)).ds.tolist() == times[-4:].tolist()


@pytest.mark.parametrize(
    "calendar",
    [
        Calendar(unit="time", step=DAY, slots=(9, 19, 30), cycle="month", labels="end"),
        Calendar(unit="time", step=DAY, slots=(0, 14, 29), cycle="month", labels="start"),
        Calendar(unit="time", step=WEEK, slots=(0, 13, 26, 39), cycle="year", anchor=-40, labels="start"),
        Calendar(unit="time", step=HOUR, slots=(9, 10, 33), closed=(4, 12, 18), opened=(-5, 2, 3, 10)),
        Calendar(unit="month", step=1, slots=(2, 3, 11), cycle=12),
    ],
)
def test_ticks_and_times_undo_each_other(calendar):
    ticks = np.arange(-500, 500)
    instants = calendar.instants(ticks, 0 * ticks)
    assert (np.diff(instants) > 0).all()
    np.testing.assert_array_equal(calendar.locate(instants, 0 * ticks)[0], ticks)


@pytest.mark.parametrize("fields", [{"slots": (7,)}, {"slots": (28, 30), "cycle": "month"}, {"opened": (2,)}])
def test_an_impossible_pattern_is_refused(fields):
    with pytest.raises(fl.SettingError, match="do not fit their cycle"):
        Calendar(unit="time", step=DAY, **fields)
