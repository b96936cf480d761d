"""Cleaning and missing-value codes against pandas and hand-worked values, and that none of it crosses a cutoff."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from samples import QUANTILES, panel_of, quick, series
from written import read

import foreloom as fl
from foreloom.core.cleaning import Recall, clip_outliers, differences, interpolated, repair_zeros

NAN = np.nan
VALUES = ["forecast", *QUANTILES]


def known_at(panel, revision, origin):
    recall = Recall(panel.filled[:, None], [(0, revision)] if revision else [])
    return recall.take(np.arange(panel.first[origin], origin + 1)[None])[0, :, 0]


@given(st.lists(st.lists(st.sampled_from([NAN, NAN, 1.0, 4.0, -7.5]), max_size=9), min_size=1, max_size=3))
def test_each_origin_sees_what_pandas_interpolates_from_the_rows_up_to_it(tails):
    panel = panel_of(*([2.0, *tail] for tail in tails))
    line = interpolated(panel.target, panel.first)
    for origin in range(len(panel.target)):
        history = pd.Series(panel.target[panel.first[origin] : origin + 1])
        np.testing.assert_allclose(known_at(panel, line, origin), history.interpolate(), atol=1e-12)


def test_a_brief_drop_is_repaired_and_a_long_one_is_real():
    panel = repair_zeros(panel_of([0, 4, 6, 0, 0, 8, 10, 0, 0, 0, 0, 3], [0, 5]))
    seen = {origin: known_at(panel, panel.revision, origin).tolist() for origin in (4, 6, 9, 10, 13)}
    assert seen[4] == [0, 4, 6, 5, 5]
    assert seen[6] == [0, 4, 6, 7, 7, 8, 10]
    assert (seen[9][7:], seen[10][7:], seen[13]) == ([9, 9, 9], [0, 0, 0, 0], [0, 5])


def test_clipping_matches_a_trailing_window():
    rng = np.random.default_rng(0)
    parts = [1e6 * i + rng.standard_t(2, length) for i, length in enumerate([150, 20, 75])]
    parts[0][[30, 31, 60]] = NAN, NAN, 1e12
    panel = panel_of(*parts)
    expected = []
    for part in parts:
        windows = [part[max(i - 25, 0) : i][~np.isnan(part[max(i - 25, 0) : i])] for i in range(len(part))]
        limits = [(w.mean() - 3 * w.std(), w.mean() + 3 * w.std()) if len(w) >= 12 else (None, None) for w in windows]
        expected += [np.clip(value, *each) for value, each in zip(part, limits, strict=True)]
    clipped = clip_outliers(panel.target, panel, 25)
    np.testing.assert_allclose(clipped, expected, rtol=1e-9)
    assert clipped[60] < 100


def test_differences_are_per_step_and_stay_in_their_series():
    np.testing.assert_array_equal(differences(panel_of([1, 3, NAN, 9], [100, 99])), [0, 2, NAN, 3, 0, -1])


@pytest.mark.parametrize(
    ("values", "clean", "expected"),
    [
        (5.0 + 2 * np.arange(40), "difference", [85, 87, 89]),
        (2.0 ** np.arange(40), "log,difference", 2.0 ** np.arange(40, 43)),
        (np.arange(40) % 5, "log", [4, 4, 4]),
        ([*[9, 11] * 20, 0], "zeros", [10, 10, 10]),
        ([*[9, 11] * 20, 500], "clip", [13, 13, 13]),
        ([*[9, 11] * 20, 0], [], [0, 0, 0]),
        ([*[9, 11] * 20, 500], [], [500, 500, 500]),
    ],
)
def test_cleaning_is_saved_and_undone(values, clean, expected, tmp_path):
    table = pd.DataFrame({"y": values})
    fl.fit(table, horizon=3, model="naive", clean=clean, save=tmp_path / "m")
    np.testing.assert_allclose(fl.load(tmp_path / "m").predict(table).forecast, expected, rtol=1e-9)


def test_the_log_is_refused_where_it_would_mislead():
    with pytest.raises(fl.DataError, match="no logarithm"):
        fl.fit(series().assign(y=lambda t: t.y - 50), horizon=1, clean="log")
    with pytest.raises(fl.SettingError, match="median, not a mean"):
        fl.fit(series(), horizon=1, clean="log", point="mean")


@pytest.mark.parametrize(
    ("values", "options", "blank"),
    [
        ([-200, 5, 7, -200, 6], {}, [0, 3]),
        ([5, -3, -9999, 7, -999.0], {}, [2, 4]),
        ([5, -150, -200, 7, -200], {}, []),
        ([*range(1, 12), 9999, 3], {}, [11]),
        ([999, 999, 949, 999], {}, []),
        ([5, -200, -200, 7], {"missing": "none"}, []),
        ([5, 0, -200, 7], {"missing": 0}, [1]),
        ([5, -1, -2, 7], {"missing": "-1,-2"}, [1, 2]),
        ([5, 0, -200, 7], {"missing": "x=0"}, [2]),
        (["5", "Offline", "-999", "7"], {"missing": "offline"}, [1, 2]),
    ],
)
def test_missing_value_codes(values, options, blank):
    rows = read(pd.DataFrame({"y": values, "x": 0.0}), **options).dropna()
    assert sorted(set(range(len(values))) - set(rows.ds)) == blank


def test_codes_reach_no_model_and_no_mean_and_are_remembered():
    table = series(24 * 30, "h").assign(x=lambda t: t.y.shift(-1).fillna(50) + np.cos(t.index**2))
    holes = np.random.default_rng(0).random((len(table), 2)) < 0.05
    coded, blank = (table.assign(y=table.y.mask(holes[:, 0], c), x=table.x.mask(holes[:, 1], c)) for c in (-200, NAN))
    for options in ({}, {"freq": "6h", "aggregate": "mean"}):
        assert_frame_equal(*(fl.forecast(each, horizon=2, model="ridge", **options) for each in (coded, blank)))
    model = fl.fit(coded, horizon=1, model="naive")
    assert f"-200 read as missing in {holes.sum()} cell(s) of " in model.notes[-1]
    with pytest.warns(fl.ForeloomWarning, match="-200 read as missing"):
        assert model.predict(table.head(2).assign(y=[-150, -200])).forecast.tolist() == [-150]
    with pytest.warns(fl.ForeloomWarning, match="-999 read as missing"):
        assert model.predict(table.head(2).assign(y=[7, -999])).forecast.tolist() == [7]


def faulty():
    """Two sensors with spikes, and with drops, gaps and codes that are still open at hour 300."""
    rng, parts = np.random.default_rng(0), []
    for name in "ab":
        part = series(360, "h", seed=len(parts)).assign(unique_id=name, x=rng.normal(10, 2, 360))
        for column, fault in (("y", 0.0), ("y", NAN), ("y", 400.0), ("y", -200.0), ("x", NAN), ("x", -999.0)):
            part.loc[rng.integers(1, 350, 8), column] = fault
        part.loc[296:303, ["y", "x"]] = 50.0, 10.0
        part.loc[298:300, ["y", "x"]] = 0.0 if name == "a" else -200.0, NAN
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("ridge", {}),
        ("ridge", {"clean": "zeros"}),
        ("ridge", {"clean": "clip"}),
        ("ridge", {"clean": "zeros,clip,log,difference"}),
        ("ridge", {"freq": "2h", "aggregate": "mean"}),
        ("ridge", {"gaps": "zero"}),
        ("gru", {"clean": "zeros,clip,log"}),
    ],
)
@pytest.mark.parametrize("windows", [1, 3], ids=["at the fit", "after the fit"])
def test_nothing_after_a_cutoff_changes_what_was_cleaned_before_it(model, options, windows):
    table = faulty()
    hours = (table.ds - table.ds[0]).dt.total_seconds() // 3600
    table, later = table[hours < 312], hours[hours < 312] >= 300
    # Later values close the gaps elsewhere, end no drop, and make the codes look like real readings.
    changed = table.assign(
        y=table.y.mask(later, np.where(table.ds.dt.hour % 12 < 4, 0, -190.0)), x=table.x.mask(later, -990.0)
    )
    horizon = 6 if "freq" in options else 12
    results = [
        fl.backtest(each, horizon=horizon, models=[model], set=quick(model), windows=windows, **options).forecasts
        for each in (table, changed)
    ]
    before, after = (each[each.cutoff == each.cutoff.max()] for each in results)
    assert before.cutoff.max() < table.ds[later].min() == before.ds.min()
    np.testing.assert_allclose(before[VALUES], after[VALUES], rtol=1e-6)
    assert not np.allclose(before.actual, after.actual, equal_nan=True)


def test_scores_are_on_what_was_observed():
    table = faulty()
    result = fl.backtest(table, horizon=6, models=["ridge"], windows=20, clean="zeros,clip,log,difference")
    rows = result.forecasts.merge(table)
    np.testing.assert_array_equal(rows.actual, rows.y.mask(rows.y == -200))
    assert {0, 400} <= set(rows.actual)


def test_repairs_help_on_a_faulty_sensor():
    options = {"horizon": 6, "models": ["ridge"], "windows": 20, "past": []}
    errors = []
    for clean in ([], ["zeros", "clip"]):
        rows = fl.backtest(faulty(), clean=clean, **options).forecasts.query("model == 'ridge' and 0 < actual < 400")
        errors.append((rows.actual - rows.forecast).abs().mean())
    assert errors[1] < 0.8 * errors[0]
