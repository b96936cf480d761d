"""The time found by its values, the numbering of weeks, and the century of two-digit years."""

import numpy as np
import pandas as pd
import pytest
from written import read, saved

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions
from foreloom.core.notice import Caution, Notice
from foreloom.tables.parse.times.week_numbers import week_start

HOURS = pd.date_range("2023-12-28", periods=24 * 9, freq="h")
QUARTER_HOURS = pd.date_range("2023-12-28", periods=96 * 6, freq="15min")
DAYS = pd.date_range("2023-11-20", periods=80)
WEEKDAYS = pd.bdate_range("2023-11-20", periods=80)
WEEKS = pd.date_range("2019-10-07", periods=90, freq="W-MON")
MONTHS = pd.date_range("2019-04-01", periods=40, freq="MS")
QUARTERS = pd.date_range("2019-04-01", periods=14, freq="QS")
YEARS = np.arange(1985, 2020)
DAYS_IN_YEAR = 365 + DAYS.is_leap_year


def digits(times, pattern):
    return times.strftime(pattern).astype(np.int64)


FORMS = {
    "yyyymmdd": (DAYS, [digits(DAYS, "%Y%m%d")]),
    "yyyymmdd on weekdays": (WEEKDAYS, [digits(WEEKDAYS, "%Y%m%d")]),
    "yyyymmddhh": (HOURS, [digits(HOURS, "%Y%m%d%H")]),
    "yyyymm": (MONTHS, [digits(MONTHS, "%Y%m")]),
    "yyyyww": (WEEKS, [digits(WEEKS, "%G%V")]),
    "yyyy-ww": (WEEKS, [WEEKS.strftime("%G-%V")]),
    "KW ww/yyyy": (WEEKS, [WEEKS.strftime("KW %V/%G")]),
    "yymmdd": (DAYS, [digits(DAYS, "%y%m%d")]),
    "ddmmyyyy": (DAYS, [digits(DAYS, "%d%m%Y")]),
    "mmddyyyy": (DAYS, [digits(DAYS, "%m%d%Y")]),
    "yyyyddd": (DAYS, [digits(DAYS, "%Y%j")]),
    "yyyyq": (QUARTERS, [QUARTERS.year * 10 + QUARTERS.quarter]),
    "years": (YEARS, [YEARS]),
    "twelfths": (MONTHS, [np.round(MONTHS.year + (MONTHS.month - 1) / 12, 3)]),
    "mid-months": (MONTHS, [np.round(MONTHS.year + (MONTHS.day_of_year + 13.5) / 365, 4)]),
    "decimal days": (DAYS, [np.round(DAYS.year + (DAYS.day_of_year - 0.5) / DAYS_IN_YEAR, 4)]),
    "epoch seconds": (HOURS, [HOURS.as_unit("s").asi8]),
    "epoch milliseconds": (DAYS, [DAYS.as_unit("ms").asi8]),
    "serials": (DAYS, [(DAYS - pd.Timestamp("1899-12-30")).days]),
    "elapsed": (np.arange(60) / 4, [np.arange(60) / 4]),
    "elapsed minutes": (np.arange(10, 600, 10), [np.arange(10, 600, 10)]),
    "year, month": (MONTHS, [MONTHS.year, MONTHS.month]),
    "month, year": (MONTHS, [MONTHS.month, MONTHS.year]),
    "short year, month": (MONTHS, [MONTHS.year % 100, MONTHS.month]),
    "year, month's name": (MONTHS, [MONTHS.year, MONTHS.strftime("%b")]),
    "year, month, decimal": (MONTHS, [MONTHS.year, MONTHS.month, np.round(MONTHS.year + (MONTHS.month - 0.5) / 12, 4)]),
    "year, quarter": (QUARTERS, [QUARTERS.year, QUARTERS.quarter]),
    "year, T1": (QUARTERS, [QUARTERS.year, [f"T{q}" for q in QUARTERS.quarter]]),
    "year, week": (WEEKS, [digits(WEEKS, "%G"), digits(WEEKS, "%V")]),
    "year, day": (DAYS, [DAYS.year, DAYS.day_of_year]),
    "year, month, day": (WEEKDAYS, [WEEKDAYS.year, WEEKDAYS.month, WEEKDAYS.day]),
    "day, month, year": (DAYS, [DAYS.day, DAYS.month, DAYS.year]),
    "one month": (DAYS[11:42], [DAYS[11:42].year, DAYS[11:42].month, DAYS[11:42].day]),
    "year to hour": (HOURS, [HOURS.year, HOURS.month, HOURS.day, HOURS.hour]),
    "date, hour": (HOURS, [digits(HOURS, "%Y%m%d"), HOURS.hour]),
    "date, hhmm": (QUARTER_HOURS, [QUARTER_HOURS.strftime("%F"), digits(QUARTER_HOURS, "%H%M")]),
    "date, hour, minute": (QUARTER_HOURS, [QUARTER_HOURS.strftime("%F"), QUARTER_HOURS.hour, QUARTER_HOURS.minute]),
}


def table_of(columns, seed=0):
    """Columns under headings that no list knows, beside inputs in the ranges of months, days and hours."""
    rng, count = np.random.default_rng(seed), len(columns[0])
    table = pd.DataFrame({f"стовпець {'абвгд'[i]}": np.asarray(column) for i, column in enumerate(columns)})
    inputs = {"wind": rng.integers(1, 13, count), "cloud": rng.integers(0, 24, count), "rain": rng.random(count)}
    return table.assign(**inputs, v=np.sqrt(np.arange(count)))


def notes_on(data, **options):
    rows = Job.read(data, TableOptions(**options)).rows
    return {note.code: note for note in (*rows.source.notes, *rows.notes) if isinstance(note, Notice)}


@pytest.mark.parametrize("form", FORMS)
def test_a_time_is_found_under_any_heading_and_in_any_order(form, tmp_path):
    times, columns = FORMS[form]
    table = table_of(columns)
    panel = pd.concat([table.assign(shop=name) for name in "ab"]).sample(frac=1, random_state=0)
    for data, options in (
        (table, {"target": "v"}),
        (table[::-1], {"target": "v"}),
        (table.sample(frac=1, random_state=1), {"target": "v"}),
        (panel, {"target": "v", "id": "shop"}),
        (saved(tmp_path, table[::-1].to_csv(index=False, header=False)), {"target": str(table.shape[1])}),
    ):
        got = read(data, **options)[: len(times)]
        assert got.ds.tolist() == times.tolist()
        np.testing.assert_allclose(got.y, table.v)


@pytest.mark.parametrize("form", ["yyyymmdd", "years", "elapsed", "year, month", "serials"])
def test_a_panel_whose_id_was_not_named_is_asked_for_it(form):
    panel = pd.concat([table_of(FORMS[form][1], seed).assign(shop="abc"[seed]) for seed in range(3)])
    with pytest.raises(fl.DataError, match="shop"):
        read(panel, target="v")


def test_a_time_found_by_values_is_noted_and_can_be_declined():
    table = table_of(FORMS["year, month"][1])
    note = notes_on(table, target="v")["time-by-values"]
    assert "'стовпець а' as the year, 'стовпець б' as the month" in note and not isinstance(note, Caution)
    assert read(table, target="v", time="none").ds.tolist() == list(range(len(table)))
    assert not notes_on(pd.DataFrame({"date": DAYS, "y": 1.0}))


RANDOM = np.random.default_rng(0)
NOT_TIMES = {
    "price": np.round(9.99 + 0.1 * np.arange(300), 2),
    "price near 2000": RANDOM.integers(1990, 2020, 300),
    "rent": 1800 + 25 * RANDOM.integers(0, 12, 300),
    "order_id": 40_001 + np.arange(300),
    "customer": 1001 + np.arange(300),
    "row": 1 + np.arange(300),
    "odometer": 30_000 + RANDOM.integers(25, 36, 300).cumsum(),
    "meter": 10**9 + RANDOM.integers(10, 200, 300).cumsum(),
    "cumulative cases": RANDOM.poisson(3, 300).cumsum(),
    "co2": np.round(1750 + RANDOM.uniform(0.1, 1, 300).cumsum(), 2),
    "direction": np.arange(300) * 10 % 360,
    "article": RANDOM.integers(190_000, 210_000, 300),
    "position in the day": np.arange(300) % 24,
}


@pytest.mark.parametrize("name", NOT_TIMES)
def test_other_numbers_are_not_taken_for_the_time(name):
    table = table_of([NOT_TIMES[name]]).rename(columns={"стовпець а": name})
    rows = Job.read(table, TableOptions(target="v")).rows
    assert not rows.keys.parts and not any(isinstance(note, Caution) for note in rows.source.notes)


@pytest.mark.parametrize("values", [np.arange(50.0)[::-1] * 5, np.arange(1950.0, 2000), np.arange(50) / 2])
def test_the_only_column_of_numbers_is_the_target(values):
    assert read(pd.DataFrame({"balance": values})).y.tolist() == values.tolist()


def test_an_id_in_the_range_of_months_or_hours_is_not_one():
    years = pd.DataFrame({"rok": np.tile(YEARS, 12), "sklep": np.arange(1, 13).repeat(len(YEARS))})
    days = pd.DataFrame({"date": np.tile(DAYS, 24), "sklep": np.arange(1, 25).repeat(len(DAYS))})
    for table in (years, days):
        with pytest.raises(fl.DataError, match="sklep"):
            read(table.assign(y=np.arange(len(table)) ** 0.5))


def test_a_column_that_may_turn_the_rows_round_is_asked_about():
    table = table_of([500.0 + np.arange(40)[::-1]]).rename(columns={"стовпець а": "durée"})
    with pytest.raises(fl.DataError, match=r"'durée' .* falls steadily"):
        read(table, target="v")
    assert read(table, target="v", time="durée").y.tolist() == table.v[::-1].tolist()
    assert read(table, target="v", time="none").y.tolist() == table.v.tolist()
    assert read(table.rename(columns={"durée": "durée (s)"}), target="v").ds.iloc[-1] == 539
    assert isinstance(notes_on(table.sample(frac=1, random_state=0), target="v")["time-in-doubt"], Caution)


def test_a_log_of_uneven_counts_from_1970_is_not_passed_over_in_silence():
    seconds = int(pd.Timestamp.now().timestamp()) - 10**7 + RANDOM.integers(1, 5000, 200).cumsum()
    for values in (seconds, seconds[::-1]):
        assert isinstance(notes_on(table_of([values]), target="v")["time-in-doubt"], Caution)


def test_day_366_of_a_common_year_is_no_date():
    with pytest.raises(fl.DataError, match="no time '2023 366'"):
        read(pd.DataFrame({"year": 2023, "doy": np.arange(300, 367), "y": 1.0}))


def test_a_long_run_of_years_stays_in_years():
    years = np.arange(1900, 2020)
    assert read(pd.DataFrame({"people": 13 * 10**8 + (years - 1900) ** 3, "rok": years, "y": 1.0})).ds.tolist() == list(
        years
    )


def test_a_known_table_has_the_weeks_of_the_data():
    starts = pd.date_range("2012-01-01", "2016-03-01", freq="W-SUN")
    year, week = numbered(starts, "mmwr-weeks")
    plan = pd.DataFrame({"year": year, "week": week, "price": RANDOM.random(len(starts))})
    sales = plan.assign(y=500 + 100 * plan.price).drop(columns="price")[:-2]
    model = fl.fit(sales, known_file=plan, horizon=2, model="ridge")
    dated = pd.DataFrame({"ds": starts, "price": plan.price})
    by_week, by_date = (model.predict(sales, known_file=table[-6:]).forecast.tolist() for table in (plan, dated))
    assert by_week == by_date


def test_months_or_weeks_are_asked_for_only_where_nothing_tells():
    table = pd.DataFrame({"okres": np.arange(202401, 202411), "y": 1.0})
    with pytest.raises(fl.DataError, match="months or weeks"):
        read(table)
    assert str(read(table, time_format="digits").ds[9].date()) == "2024-10-01"
    assert str(read(table, time_format="iso-weeks").ds[9].date()) == "2024-03-04"
    assert str(read(table.rename(columns={"okres": "YearWeek"})).ds[9].date()) == "2024-03-04"
    assert str(read(table.rename(columns={"okres": "yyyymm"})).ds[9].date()) == "2024-10-01"


def numbered(starts, numbering):
    """The year and the number of the weeks that start on these days, by the standard library's rules."""
    middles = starts + pd.Timedelta(days=3)
    if numbering == "mmwr-weeks":
        return middles.year, (middles.day_of_year - 1) // 7 + 1
    if numbering == "jan1-sunday-weeks":
        ends = starts + pd.Timedelta(days=6)
        return ends.year, (ends.day_of_year - 1) // 7 + 1
    year, week = {"iso-weeks": ("%G", "%V"), "sunday-weeks": ("%Y", "%U"), "monday-weeks": ("%Y", "%W")}[numbering]
    return digits(middles, year), digits(middles, week)


NUMBERINGS = {"iso-weeks": "W-MON", "mmwr-weeks": "W-SUN", "sunday-weeks": "W-SUN", "monday-weeks": "W-MON",
              "jan1-sunday-weeks": "W-SUN"}  # fmt: skip


@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_weeks_start_where_the_standard_library_says(numbering):
    starts = pd.date_range("1990-01-01", "2050-01-01", freq=NUMBERINGS[numbering])
    wall, valid = week_start(*map(np.asarray, numbered(starts, numbering)), numbering)
    assert valid.all() and wall.tolist() == starts.as_unit("us").asi8.tolist()


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("form", ["columns", "number", "text"])
def test_the_numbering_of_weeks_is_found_and_saved(numbering, form, tmp_path):
    starts = pd.date_range("2011-06-01", "2021-03-01", freq=NUMBERINGS[numbering])
    year, week = numbered(starts, numbering)
    columns = {
        "columns": {"YEAR": year, "WEEK": week},
        "number": {"kiedy": year * 100 + week},
        "text": {"kiedy": [f"{y}-W{w:02}" for y, w in zip(year, week, strict=True)]},
    }[form]
    table = pd.DataFrame(columns).assign(y=np.sqrt(np.arange(len(starts))))
    assert read(table[::-1]).ds.tolist() == starts.tolist()
    fl.fit(table, horizon=6, model="naive", save=tmp_path / "model")
    got = fl.load(tmp_path / "model").predict(table[-14:-11])  # December 2020, which has a week 53 in most numberings.
    assert pd.to_datetime(got.iloc[:, 0]).tolist() == starts[-11:-5].tolist()


def test_weeks_that_the_values_cannot_tell_apart_say_what_was_assumed():
    def weeks(first, last):
        year, week = numbered(pd.date_range(first, last, freq="W-SUN"), "mmwr-weeks")
        return pd.DataFrame({"year": year, "week": week, "y": 1.0})

    assert type(notes_on(weeks("2022-03-01", "2023-06-01"))["weeks-assumed"]) is Notice
    table = weeks("2024-10-01", "2025-12-01")  # 2025 has 53 MMWR weeks and 52 ISO weeks.
    note = notes_on(table)["weeks-assumed"]
    assert isinstance(note, Caution) and "ISO" in note and "mmwr-weeks" in note
    assert str(read(table, time_format="mmwr-weeks").ds.iloc[-1].date()) == "2025-11-30"
    with pytest.warns(fl.ForeloomWarning, match="ISO weeks"):
        model = fl.fit(table, horizon=1, model="naive")
    with pytest.raises(fl.DataError, match=r"no week '2025 53'.*mmwr-weeks"):
        model.predict(weeks("2025-10-01", "2026-02-01"))


CENTURY = pd.date_range("1955-01-01", "2024-12-01", freq="MS")
SHORT_YEARS = {
    **{
        form: {"date": CENTURY.strftime(form)}
        for form in ("%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y", "%y-%b", "%m/%y", "%y%m%d")
    },
    "columns": {"yy": CENTURY.year % 100, "mm": CENTURY.month},
}


@pytest.mark.parametrize("form", SHORT_YEARS)
def test_two_digit_years_run_on_across_a_century(form):
    table = pd.DataFrame(SHORT_YEARS[form]).assign(y=np.sqrt(np.arange(len(CENTURY))))
    for rows in (table, table[::-1], table.sample(frac=1, random_state=0)):
        assert read(rows).ds.tolist() == CENTURY.tolist()
    model = fl.fit(table, horizon=1, model="naive")
    for rows, following in ((table[:24], "1957-01-01"), (table[-24:], "2025-01-01")):
        assert str(model.predict(rows).iloc[0, 0])[:10] == following


@pytest.mark.parametrize(
    ("first", "last", "step"), [(1925, 2024, 1), (1931, 1966, 1), (1930, 2020, 10), (2019, 2031, 1)]
)
def test_the_century_follows_from_the_run_of_years(first, last, step):
    years = range(first, last + 1, step)
    table = pd.DataFrame({"date": [f"31-Dec-{year % 100:02}" for year in years], "y": 1.0})
    assert read(table[::-1]).ds.dt.year.tolist() == list(years)


def test_a_column_of_two_digit_years_alone_runs_on_but_elapsed_years_stay():
    table = pd.DataFrame({"year": np.arange(1955, 2025) % 100, "y": 1.0})
    model = fl.fit(table, horizon=1, model="naive")
    assert model.predict(table).year.tolist() == model.predict(table[-3:]).year.tolist() == [2025]
    assert read(pd.DataFrame({"year": np.arange(30), "y": 1.0})).ds.tolist() == list(range(30))


@pytest.mark.parametrize("form", ["%m/%d", "%d-%b"])
def test_days_without_a_year_are_not_read_as_months(form):
    for days in (pd.date_range("2023-01-01", periods=365), DAYS, WEEKS[:50]):
        assert read(pd.DataFrame({"k": days.strftime(form), "y": 1.0})).ds.tolist() == list(range(len(days)))


def test_a_model_gives_a_later_file_its_own_century():
    days = pd.date_range("1911-01-13", periods=40)
    model = fl.fit(pd.DataFrame({"date": days, "y": 1.0}), horizon=1, model="naive")
    assert str(model.predict(pd.DataFrame({"date": days.strftime("%d/%m/%y"), "y": 1.0})).date[0])[:10] == "1911-02-22"


def test_two_digit_years_over_more_than_a_century_are_refused():
    table = pd.DataFrame({"date": [f"31/12/{year % 100:02}" for year in range(1900, 2025)], "y": 1.0})
    with pytest.raises(fl.DataError, match="four digits"):
        read(table)


RUSSIAN = [
    "января",
    "февраля",
    "марта",
    "апреля",
    "мая",
    "июня",
    "июля",
    "августа",
    "сентября",
    "октября",
    "ноября",
    "декабря",
]
POLISH = [
    "Styczeń",
    "Luty",
    "Marzec",
    "Kwiecień",
    "Maj",
    "Czerwiec",
    "Lipiec",
    "Sierpień",
    "Wrzesień",
    "Październik",
    "Listopad",
    "Grudzień",
]
TURKISH = [
    "Ocak",
    "Şubat",
    "Mart",
    "Nisan",
    "Mayıs",
    "Haziran",
    "Temmuz",
    "Ağustos",
    "Eylül",
    "Ekim",
    "Kasım",
    "Aralık",
]
FIRST_DAYS = pd.date_range("2001", periods=20, freq="YS")
SPELLINGS = [
    (DAYS, lambda time: f"{time.day} {RUSSIAN[time.month - 1]} {time.year} г."),
    (DAYS, lambda time: f"{time.day} {TURKISH[time.month - 1]} {time.year}"),
    (MONTHS, lambda time: f"{POLISH[time.month - 1]} {time.year}"),
    (DAYS, lambda time: f"{time.year}년 {time.month}월 {time.day}일"),
    (MONTHS, lambda time: f"{time.year}년 {time.month}월"),
    (DAYS, lambda time: f"{time:%Y/%m/%d}({'月火水木金土日'[time.weekday()]})"),
    (DAYS, lambda time: f"{'MoDiMiDoFrSaSo'[2 * time.weekday() :][:2]}, {time:%d.%m.%Y}"),
    (DAYS, "{:%F %a}".format),
    (DAYS, "{:%YM%mD%d}".format),
    (HOURS, lambda time: f"{time.year}年{time.month}月{time.day}日 {time.hour}時"),
    (HOURS, lambda time: f"{time:%d/%m/%Y %I:%M} {'ap'[time.hour > 11]}. m."),
    (HOURS, "{:%d.%m.%Y %H:%M} Uhr".format),
    (HOURS, "{:%d/%m/%Y - %H:%M}".format),
    (HOURS, "{:%H:%M %d/%m/%Y}".format),
    (HOURS, "{:%Y_%m_%d_%H}".format),
    (HOURS, "{:%F-%H}".format),
    (QUARTER_HOURS, "{:%F %H%M}".format),
    (WEEKS, "Semana {:%V %G}".format),
    (MONTHS, "{:%b '%y}".format),
    (MONTHS, lambda time: f"{time:%Y-%m} (p)" if time == MONTHS[-1] else f"{time:%Y-%m}"),
    (QUARTERS, lambda time: f"{time.year}-T{time.quarter}"),
    (QUARTERS, lambda time: f"{time.quarter}. Quartal {time.year}"),
    (pd.date_range("2010", periods=20, freq="6MS"), lambda time: f"{time.year}-S{time.month // 6 + 1}"),
    (FIRST_DAYS, "FY{:%Y}".format),
    (FIRST_DAYS, lambda time: f"{time.year}/{(time.year + 1) % 100:02}"),
    (FIRST_DAYS[:10], lambda time: f"{time.year}-{(time.year + 1) % 100:02}"),
]


@pytest.mark.parametrize(("times", "spell"), SPELLINGS, ids=[spell(times[-1]) for times, spell in SPELLINGS])
def test_dates_as_other_countries_and_programs_write_them(times, spell, tmp_path):
    table = table_of([[spell(time) for time in times]])[::-1]
    assert read(saved(tmp_path, table.to_csv(index=False)), target="v").ds.tolist() == times.tolist()


@pytest.mark.parametrize("names", [POLISH, TURKISH])
def test_a_column_of_months_named_in_another_language(names):
    table = table_of([MONTHS.year, [names[month - 1] for month in MONTHS.month]])[::-1]
    assert read(table, target="v").ds.tolist() == MONTHS.tolist()


def test_the_days_of_a_season_are_found_under_any_heading():
    days = pd.date_range("2020", "2023-12-31")
    days = days[days.month.isin([6, 7, 8])]
    assert read(table_of([days.year, days.month, days.day])[::-1], target="v").ds.tolist() == days.tolist()


@pytest.mark.parametrize("years", [3, 12])
@pytest.mark.parametrize("season", [[5, 6, 7, 8, 9], [1, 2, 11, 12]])
def test_the_months_of_a_season_are_asked_about(years, season):
    months = pd.date_range("2010", periods=12 * years, freq="MS")
    months = months[months.month.isin(season)]
    table = table_of([months.year, months.month])[::-1]
    with pytest.raises(fl.DataError, match=r"'стовпець б' may hold some months.*both columns with time="):
        read(table, target="v")
    assert read(table, target="v", time=list(table.columns[:2])).ds.tolist() == months.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        [DAYS.strftime("%G-W%V-%u")],
        [DAYS.strftime("ngày %d tháng %m năm %Y")],
        [MONTHS.year, [f"kuukausi {'abcdefghijkl'[month - 1]}" for month in MONTHS.month]],
    ],
)
def test_a_time_that_cannot_be_read_is_not_passed_over_in_silence(columns):
    table = table_of(columns)
    assert isinstance(notes_on(table, target="v")["time-in-doubt"], Caution)
    assert "time-in-doubt" not in notes_on(table, target="v", time="none")
