"""Anchored steps against pandas, and sums that lack some of their rows."""

import numpy as np
import pandas as pd
import pytest
from samples import series
from written import read

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions
from foreloom.tables.loader import read_later

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")

DAILY = series(1500, start="2019-03-13")


def notes(table, **options):
    return {note.code: note for note in Job.read(table, TableOptions(**options)).rows.notes}


@pytest.mark.parametrize(
    "freq", ["W-SAT", "w-mon", "W-SUN", "ME", "MS", "QE", "Q-NOV", "QE-JAN", "QS-FEB", "Y-JUN", "YS-APR", "YE", "BMS"]
)
@pytest.mark.parametrize("zone", [None, "America/Chicago"])
def test_anchored_bins_are_those_of_pandas(freq, zone):
    rule = {"w-mon": "W-MON", "Q-NOV": "QE-NOV", "Y-JUN": "YE-JUN"}.get(freq, freq)
    table = series(3000, "B" if freq == "BMS" else "D", "2019-03-13", tz=zone)
    sums = table.resample(rule, on="ds").y.sum()
    got = read(table, freq=freq, aggregate="sum").dropna().set_index("ds").y
    assert len(got) >= len(sums) - 2
    np.testing.assert_allclose(got, sums[got.index])
    forecast = fl.forecast(table, freq=freq, aggregate="sum", horizon=2, model="naive")
    assert forecast.ds.tolist() == pd.date_range(got.index[-1], periods=3, freq=rule)[1:].tolist()


def test_a_model_keeps_the_bins_that_it_was_fitted_with(tmp_path):
    table = pd.DataFrame({"ds": pd.date_range("2023-01-01", "2024-02-24"), "y": np.arange(420.0)})
    fl.fit(table[:300], freq="W-SAT", aggregate="sum", horizon=1, model="naive", save=tmp_path / "m")
    model = fl.load(tmp_path / "m")
    assert model.predict(table).iloc[0, :2].tolist() == [pd.Timestamp("2024-03-02"), sum(range(413, 420))]
    unanchored = model.schema.replace(reading=model.schema.reading.replace(anchor=None))
    rows = read_later(table, unanchored, None)
    assert rows.target[rows.observed][-1] == sum(range(407, 414))  # This is the week from Monday 12 February.


@pytest.mark.parametrize(
    ("freq", "origin", "first"), [("QS-FEB", "2022-04-15", "2022-02-01"), ("W-TUE", "2022-04-15", "2022-04-19")]
)
def test_an_origin_sees_nothing_of_the_anchored_bin_that_holds_it(freq, origin, first):
    forecast = fl.forecast(DAILY, freq=freq, aggregate="sum", origin=origin, horizon=1, model="naive")
    assert forecast.ds.tolist() == [pd.Timestamp(first)]


def test_an_anchor_that_cannot_apply_is_reported():
    assert "anchor-unused" in notes(series(30, "W-MON"), freq="W-SAT")
    assert not notes(series(30, "W-SAT"), freq="W-SAT")
    with pytest.raises(fl.SettingError, match="'W-JUN' is not a step"):
        read(DAILY, freq="W-JUN", aggregate="sum")


@pytest.mark.parametrize(("fine", "freq", "rows"), [("h", "1d", 24), ("5min", "1h", 12), ("D", "1w", 7)])
@pytest.mark.parametrize("where", ["start", "middle", "end"])
@pytest.mark.parametrize("how", ["absent", "blank", "jittered"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_last_sum_that_lacks_most_rows_is_left_out(fine, freq, rows, where, how, count):
    whole = series(rows * 30, fine).assign(y=10.0)
    if how == "jittered":
        whole["ds"] += pd.to_timedelta(np.random.default_rng(0).integers(0, 20, len(whole)), "s")
    first = {"start": 0, "middle": 1, "end": 2}[where] + rows * 29
    lost = whole.index.isin(range(first, first + rows - 2))
    broken = whole.assign(y=whole.y.mask(lost)) if how == "blank" else whole[~lost]
    table = pd.concat([broken.assign(unique_id=0), *(whole.assign(unique_id=i) for i in range(1, count))])
    forecast = fl.forecast(table, freq=freq, aggregate="sum", horizon=1, model="naive")
    assert forecast.forecast.tolist() == [10 * rows] * count


def test_sums_that_lack_rows_in_the_middle_are_missing_and_counted():
    table = series(24 * 30, "h").assign(y=10.0).drop(index=[*range(100, 115), 300])
    sums = read(table, freq="1d", aggregate="sum").y
    assert sums.index[sums.isna()].tolist() == [4, 12] and set(sums.dropna()) == {240}
    assert notes(table, freq="1d", aggregate="sum")["short-bins"].fields == {"count": 2, "example": "2022-01-15"}
    assert read(table, freq="1d", aggregate="sum", gaps="zero").y[[4, 12]].tolist() == [90, 230]


def test_shorter_hours_and_a_coarser_step_are_not_lacking_rows():
    hours = series(24 * 70, "h").assign(y=1.0)
    shop = hours[(hours.ds.dt.hour >= 8) & (hours.ds.dt.hour < np.where(hours.ds.dt.day_of_week == 5, 13, 18))]
    assert read(shop, freq="1d", aggregate="sum").y[:-1].tolist() == ([10] * 5 + [5, 10]) * 9 + [10] * 5 + [5]
    meter = pd.concat([hours[: 24 * 5 : 2].assign(y=2.0), hours[24 * 5 :]])
    assert read(meter, freq="1d", aggregate="sum").y.tolist() == [24] * 70


@pytest.mark.parametrize("kept", [(9, 11), (16, 18)])
def test_a_logs_last_day_is_left_out_for_every_item_if_most_of_it_is_absent(kept):
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 60, 6000) * 86_400 + rng.integers(9 * 3600, 18 * 3600, 6000)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    table = pd.DataFrame({"unique_id": rng.integers(0, 200, 6000), "ds": when, "y": 1})
    table = table[(when < "2024-02-29") | ((when.hour >= kept[0]) & (when.hour < kept[1]))]
    forecast = fl.forecast(table, freq="1d", aggregate="sum", horizon=1, model="naive")
    assert set(forecast.ds) == {pd.Timestamp("2024-02-29")}


def test_rows_that_fill_no_bin_are_not_called_blank():
    table = pd.DataFrame({"ds": pd.date_range("2024-01-03", periods=20), "y": 1.0})
    with pytest.raises(fl.DataError, match="cover no whole step of 1 month"):
        fl.forecast(table, freq="1mo", aggregate="sum", horizon=1, model="naive")
