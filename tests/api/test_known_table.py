"""The second table of known columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from samples import series, turbine, weather_runs

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import Options
from foreloom.core.issues import Issues
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.roles import infer_schema

TABLE = turbine()
POWER, RUNS = TABLE[["ds", "y"]], weather_runs(TABLE)
HISTORY = POWER[POWER.ds < "2024-03-22 10:00"]
DAY_AHEAD = {"gap": "14h", "horizon": "1d", "model": "ridge", "issued": "issued"}


def joined(data, second, **options):
    """The known table's columns as the data's panel holds them."""
    job = Job.read(data, Options(horizon=1, known_file=second, **options))
    schema = infer_schema(job.rows, job.options.roles)
    panel = encode(job.rows, schema, job.rows.ends)
    return {each.name: column for each, column in zip(schema.covariates, panel.columns, strict=False)}


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 5), st.integers(-5, 5)), max_size=25))
def test_a_lookup_gives_the_latest_issue_up_to_the_cutoff(entries):
    group, ticks, usable = np.array(entries, dtype=np.int64).reshape(-1, 3).T
    issues = Issues.of(np.array([1, 0, -1]), group, ticks, usable, np.arange(len(entries), dtype=float))
    asked = np.stack(np.meshgrid(range(3), range(-7, 8), range(-7, 8))).reshape(3, -1)
    expected = [
        max(
            ((u, i) for i, (g, t, u) in enumerate(entries) if (g, t) == (1 - one, tick) and u <= cutoff),
            default=[np.nan],
        )[-1]
        for one, tick, cutoff in asked.T
    ]
    np.testing.assert_array_equal(issues.at(*asked), expected)


def test_a_coarser_table_in_another_zone_is_interpolated_and_its_flags_are_held():
    data = series(30, "10min", "2024-07-01 12:00")
    known = pd.DataFrame(
        {"valid": pd.date_range("2024-07-01 10:00", periods=4, freq="h"), "x": [0.0, 6, 18, 12], "flag": [0, 1, 1, 0]}
    )
    for zoning, table in (
        ({"known_timezone": "UTC"}, known),
        ({}, known.assign(valid=known.valid.dt.tz_localize("UTC"))),
    ):
        columns = joined(data, table, timezone="Europe/Berlin", **zoning)
        np.testing.assert_allclose(columns["x"], [*np.interp(range(24), [0, 6, 12, 18], known.x), *[np.nan] * 6])
        np.testing.assert_array_equal(columns["flag"][:24], known.flag.repeat(6))


def test_a_finer_table_is_averaged_and_a_monthly_one_is_held():
    data, hours = series(90, start="2024-01-01"), series(24 * 90, "h", "2024-01-01").rename(columns={"y": "x"})
    np.testing.assert_allclose(joined(data, hours)["x"], hours.set_index("ds").x.resample("D").mean())
    months = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=3, freq="MS"), "x": [5.0, 7, 2]})
    np.testing.assert_array_equal(joined(data, months)["x"], np.repeat([5.0, 7, 2], [31, 29, 30]))


def test_it_is_joined_on_the_ids_that_it_has_and_known_chooses_its_columns():
    data = pd.concat([series(9).assign(site=site, unit=unit) for site, unit in ("a1", "a2", "b1")])
    known = pd.concat([series(9).assign(site=site, x=x) for site, x in (("b", 2.0), ("a", 1.0))])
    np.testing.assert_array_equal(joined(data, known, id=["site", "unit"], known="x")["x"], np.repeat([1, 1, 2], 9))


def test_a_forecast_follows_the_latest_issue_and_equals_the_backtests(tmp_path):
    RUNS.to_csv(tmp_path / "runs.csv", index=False)
    fl.fit(HISTORY, known_file=tmp_path / "runs.csv", save=tmp_path / "m", **DAY_AHEAD)
    model, tomorrow = fl.load(tmp_path / "m"), POWER[POWER.ds.dt.day == 23]
    forecast = model.predict(HISTORY)
    np.testing.assert_allclose(forecast.forecast, tomorrow.y, atol=120)
    stale = RUNS.assign(nwp=RUNS.nwp.mask((RUNS.issued.dt.day != 22) & (RUNS.ds.dt.day == 23), 0))
    assert_frame_equal(model.predict(HISTORY, known_file=stale), forecast)
    result = fl.backtest(POWER, known_file=RUNS, origin="2024-03-22 10:00", windows=1, **DAY_AHEAD)
    np.testing.assert_allclose(result.forecasts.forecast[:24], forecast.forecast)


def test_training_sees_the_errors_of_the_issues_that_it_would_have_had():
    """Each hour is known exactly only from the issues made within a day of it, too late for a day-ahead forecast."""
    early = RUNS.ds - RUNS.issued > pd.Timedelta(hours=24)
    runs = RUNS.assign(nwp=RUNS.nwp.mask(early, np.random.default_rng(1).uniform(2, 12, len(RUNS))))
    forecast = fl.forecast(HISTORY, known_file=runs, **DAY_AHEAD | {"gap": "1d"})
    assert forecast.forecast.std() < 0.4 * POWER.y.std()


def test_a_backtest_lists_the_columns_whose_actual_values_it_used():
    options = {"horizon": 3, "model": "naive", "known": "wind"}
    notes = fl.backtest(TABLE, known_file=RUNS, issued="issued", **options).notes
    assert "Actual future values were used for the known column(s) 'wind'." in notes
    assert "The latest issue up to each cutoff was used for 'nwp'." in notes
    notes = fl.backtest(TABLE, known_file=RUNS.drop(columns="issued").drop_duplicates("ds"), **options).notes
    assert "Actual future values were used for the known column(s) 'nwp', 'wind'." in notes


@pytest.mark.parametrize(
    ("known", "changes", "message"),
    [
        (RUNS, {"issued": None}, "has the times 'ds', 'issued'; name the one .* with issued="),
        (RUNS.drop(columns="issued"), {"issued": None}, "are both for .*issued="),
        (RUNS, {"issued": "run"}, "no column 'run' in the known table"),
        (RUNS[RUNS.issued.dt.day < 20], {}, "no 'nwp' for the series at 2024-03-23 in an issue from 2024-03-22 09:00"),
        (RUNS[RUNS.issued.dt.day == 22], {}, "Only 3 rows of the history have an issue"),
        (RUNS.assign(ds=RUNS.ds.dt.tz_localize("UTC")), {}, "have a zone and the data's have none"),
        (RUNS.rename(columns={"nwp": "y"}), {}, "both have a column 'y'"),
        (RUNS[["issued", "ds"]], {}, "no column beside its times"),
        (None, {}, "issued= describes a second table"),
    ],
)
@pytest.mark.filterwarnings("ignore:The known table has no")
def test_a_wrong_known_table_is_refused_with_the_fix(known, changes, message):
    with pytest.raises(fl.ForeloomError, match=message):
        fl.forecast(HISTORY, known_file=known, **DAY_AHEAD | changes)


def test_a_model_asks_for_its_known_table_and_for_the_recent_past_in_it():
    model = fl.fit(HISTORY, known_file=RUNS, **DAY_AHEAD)
    with pytest.raises(fl.DataError, match="reads 'nwp' from a second table; give it with known_file="):
        model.predict(HISTORY)
    with pytest.warns(fl.ForeloomWarning, match="keep its earlier rows"):
        model.predict(HISTORY, known_file=RUNS[RUNS.issued.dt.day == 22])


@pytest.mark.parametrize("days", [(1, 12), (12, 24)])
def test_issues_that_cover_a_part_of_the_history_are_enough(days):
    runs = RUNS[RUNS.issued.dt.day.between(*days) | RUNS.issued.dt.day.isin([20, 21, 22])]
    forecast = fl.forecast(HISTORY, known_file=runs, **DAY_AHEAD)
    assert np.corrcoef(forecast.forecast, POWER.y[POWER.ds.dt.day == 23])[0, 1] > 0.9


def test_a_known_table_that_misses_the_history_is_reported():
    known = TABLE[["ds", "wind"]]
    with pytest.raises(fl.DataError, match="no 'wind' for any time of the history"):
        fl.backtest(POWER, known_file=known.assign(ds=known.ds - pd.Timedelta(days=365)), horizon=2)
    with pytest.warns(fl.ForeloomWarning, match="'wind' for only 50% of the history"):
        fl.fit(POWER, known_file=known[288:], horizon=2, model="naive")
