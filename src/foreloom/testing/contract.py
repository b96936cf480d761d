"""The promises that every model keeps, as checks that each raise an error if it does not.

A check runs in an empty working folder, which it may write to.
"""

import io
import pickle
import random
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import foreloom as fl
from foreloom.core.model import Spec
from foreloom.models.plug_ins import parts_of
from foreloom.testing.tables import SHOP_ROLES, hold_back, series, shops, turbine, weather_runs

HORIZON = 5
QUANTILES = ["0.1", "0.5", "0.9"]
VALUES = ["forecast", *QUANTILES]
TABLE = shops()
HISTORY, FUTURE = hold_back(TABLE, HORIZON)


@dataclass(frozen=True)
class Subject:
    """The model under test, and one fit of it that the checks share."""

    spec: Spec
    responsive: bool = False
    """Whether its forecasts must also move with the data that it may see, which shows that a check can fail."""
    smooth: bool = False
    """Whether the last digit of an input hardly moves its forecasts. In a tree, it can tip a tie of two splits."""

    def fit(self, table: pd.DataFrame = HISTORY, **options: Any) -> "fl.Model":
        defaults: dict[str, Any] = {"horizon": HORIZON, "model": self.spec, **SHOP_ROLES}
        return fl.fit(table, **defaults | options)

    def forecast(self, table: pd.DataFrame, **options: Any) -> pd.DataFrame:
        return fl.forecast(table, model=self.spec, **options)

    def backtest(self, table: pd.DataFrame, **options: Any) -> tuple["fl.Backtest", pd.DataFrame]:
        """Return the result, and the forecasts in it that are this model's."""
        defaults: dict[str, Any] = {"horizon": HORIZON, "windows": 3, "models": [self.spec]}
        result = fl.backtest(table, **defaults | options)
        return result, result.forecasts[result.forecasts.model == self.spec.label]

    @property
    def code(self) -> dict[str, Any]:
        """The settings that no file holds, and that must be given again."""
        return {name: getattr(part, name) for part in parts_of(self.spec) for name in part.code_settings}

    def load(self, path: str) -> "fl.Model":
        return fl.load(path, **self.code)

    @cached_property
    def fitted(self) -> "fl.Model":
        return self.fit()

    @cached_property
    def usual(self) -> pd.DataFrame:
        """The forecast of the shared fit."""
        return self.fitted.predict(HISTORY, FUTURE)

    def require_response(self, before: pd.DataFrame, after: pd.DataFrame) -> None:
        require(not self.responsive or not np.allclose(before[VALUES], after[VALUES]), "it ignored its data")


CHECKS: dict[str, Callable[[Subject], None]] = {}


def check(function: Callable[[Subject], None]) -> Callable[[Subject], None]:
    CHECKS[function.__name__] = function
    return function


def require(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def assert_close(forecast: pd.DataFrame, expected: pd.DataFrame) -> None:
    """Require two forecasts of the shops to agree to 1e-4 of each series' scale."""
    scale = expected.unique_id.map(HISTORY.groupby("unique_id").y.std()).to_numpy()[:, None]
    difference = (np.abs(forecast[VALUES].to_numpy() - expected[VALUES].to_numpy()) / scale).max()
    require(difference < 1e-4, f"the forecasts differ by {difference:.1e} of a series' scale")


@check
def nothing_after_a_cutoff_changes_the_forecast_made_at_it(subject: Subject) -> None:
    for window in (0, 1):
        table = TABLE.copy()
        cutoff = table.ds.max() - pd.Timedelta(days=HORIZON * (3 - window))
        table.loc[(table.unique_id == "b") & table.ds.between(cutoff - pd.Timedelta(days=2), cutoff), "y"] = np.nan
        later, changed = table.ds > cutoff, table.copy()
        changed.loc[later, "y"] = -1e6 * np.arange(later.sum())
        changed.loc[later, ["visitors", "area"]] = np.random.default_rng(0).normal(size=(later.sum(), 2))
        changed.loc[later, ["sky", "kind"]] = "new"
        changed.loc[table.ds > cutoff + pd.Timedelta(days=HORIZON), ["promo", "price"]] = 99.0
        changed = pd.concat([changed, changed[later & (changed.unique_id == "c")].assign(unique_id="a newcomer")])
        for roles in (SHOP_ROLES, {"known": ["promo"]}):
            before, after = (subject.backtest(each, **roles)[1] for each in (table, changed))
            require((before.cutoff == cutoff).sum() == 4 * HORIZON, "a series was not forecast")
            made = (each.loc[each.cutoff == cutoff, VALUES] for each in (before, after))
            assert_allclose(next(made), next(made), rtol=1e-6)
            subject.require_response(before[-1:], after[-1:])


@check
def no_row_in_a_gap_and_no_later_issue_changes_a_forecast(subject: Subject) -> None:
    table = turbine(12)
    runs = weather_runs(table).assign(sky=lambda runs: np.where(runs.nwp > 7, "storm", "calm"))
    cutoff = table.ds.iloc[-1].floor("D") - pd.Timedelta(hours=39)
    changed, reissued = table.copy(), runs.copy()
    changed.loc[table.ds > cutoff, ["y", "wind"]] *= -1000
    reissued.loc[runs.issued > cutoff, ["nwp", "sky"]] = -500.0, "new"
    options = {"origin": "10:00", "gap": "14h", "horizon": "1d", "issued": "issued", "windows": 2, "lookback": 12}
    before = subject.backtest(table, known_file=runs, **options)[1]
    after = subject.backtest(changed, known_file=reissued, **options)[1]
    require(before.cutoff.tolist() == [cutoff] * 24 + [cutoff + pd.Timedelta(days=1)] * 24, "the cutoffs are wrong")
    assert_allclose(before[VALUES][:24], after[VALUES][:24], rtol=1e-6)
    subject.require_response(before[24:], after[24:])


@check
def a_regression_reads_neither_its_target_nor_later_rows(subject: Subject) -> None:
    try:
        subject.spec.for_regression()
    except fl.SettingError:
        return
    model, table = subject.fit(horizon=0), TABLE.dropna(subset="y")
    later = table.ds > HISTORY.ds.max()
    changed = table.assign(y=-1e6, price=table.price.mask(later, 99), visitors=table.visitors.mask(later, 0))
    bare, other = model.predict(table.drop(columns="y")), model.predict(changed)
    early = bare.ds <= HISTORY.ds.max()
    require(np.isfinite(bare[VALUES]).all(axis=None), "without a target, its estimates are not finite")
    assert_frame_equal(bare[early], other[early], rtol=1e-5)
    subject.require_response(bare[~early], other[~early])


@check
def a_backtest_forecast_is_the_one_that_a_fit_at_its_cutoff_makes(subject: Subject) -> None:
    rows = subject.backtest(TABLE, refit=True, **SHOP_ROLES)[1]
    assert_close(rows[rows.cutoff == HISTORY.ds.max()], subject.usual)


@check
def forecasts_are_finite_ordered_and_on_the_calendar(subject: Subject) -> None:
    forecast = subject.usual
    require(list(forecast.columns) == ["unique_id", "ds", *VALUES], "the columns are wrong")
    assert_frame_equal(forecast[["unique_id", "ds"]], FUTURE[["unique_id", "ds"]].reset_index(drop=True))
    require(np.isfinite(forecast[VALUES]).all(axis=None), "a forecast is not finite")
    require((np.diff(forecast[QUANTILES], axis=1) >= 0).all(), "two quantiles cross")
    ratios = forecast.groupby("unique_id").forecast.mean() / HISTORY.groupby("unique_id").y.mean()
    require(ratios.between(0.5, 1.6).all(), "a forecast is far from its series' level")


@check
def a_target_that_was_never_negative_gets_no_negative_forecast(subject: Subject) -> None:
    table = series().assign(y=np.random.default_rng(0).poisson(0.3, 200).astype(float))
    counts, signed = (
        subject.forecast(table.assign(y=y), horizon=HORIZON, quantiles=[0.01, 0.5]) for y in (table.y, table.y - 0.5)
    )
    require(counts[["forecast", "0.01"]].min(axis=None) == 0, "the lowest forecast of small counts is not zero")
    require(signed["0.01"].min() < 0, "a series that is mostly negative has no negative quantile")


@check
def row_order_changes_nothing(subject: Subject) -> None:
    history, future = HISTORY.sample(frac=1, random_state=1), FUTURE.sample(frac=1, random_state=2)
    assert_frame_equal(subject.fit(history).predict(history, future), subject.usual, check_exact=True)


@check
def the_other_series_in_a_call_do_not_matter(subject: Subject) -> None:
    alone = subject.fitted.predict(HISTORY[HISTORY.unique_id == "NA"], FUTURE[FUTURE.unique_id == "NA"])
    assert_close(alone, subject.usual[subject.usual.unique_id == "NA"])


@check
def a_shorter_horizon_is_the_start_of_the_longer(subject: Subject) -> None:
    reads_ahead = any(part.reads_later_steps for part in parts_of(subject.spec))
    model = subject.fit(known=[]) if reads_ahead else subject.fitted
    soon = FUTURE.ds <= FUTURE.ds.min() + pd.Timedelta(days=1)
    assert_close(model.predict(HISTORY, FUTURE[soon], horizon=2), model.predict(HISTORY, FUTURE)[soon.to_numpy()])


@check
def a_fit_repeats_touches_no_global_state_and_is_silent(subject: Subject) -> None:
    def state() -> bytes:
        torch = sys.modules.get("torch")
        legacy = np.random.get_state()  # noqa: NPY002 - the global generator is what is under test
        return pickle.dumps(
            (legacy, random.getstate(), torch and (torch.get_rng_state().numpy(), torch.get_num_threads()))
        )

    usual, printed = subject.usual, io.StringIO()
    before, table = state(), HISTORY.copy()
    with (
        redirect_stdout(printed),
        redirect_stderr(printed),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        forecast = subject.fit(table).predict(table, FUTURE)
    assert_frame_equal(forecast, usual, check_exact=True)
    require(state() == before, "it drew from a global random generator, or changed the number of threads")
    assert_frame_equal(table, HISTORY)
    require(not printed.getvalue() and not caught, "it printed or warned")
    require(not list(Path().iterdir()), "it left a file in the working folder")


@check
def the_config_of_a_budgeted_fit_repeats_it(subject: Subject) -> None:
    model = subject.fit(budget=0.7, save_config="run.toml")
    again = fl.fit(HISTORY, config="run.toml", set=subject.code)
    assert_frame_equal(again.predict(HISTORY, FUTURE), model.predict(HISTORY, FUTURE), check_exact=True)


@check
def a_saved_model_reloads_to_the_same_forecast(subject: Subject) -> None:
    subject.fitted.save("model")
    assert_frame_equal(subject.load("model").predict(HISTORY, FUTURE), subject.usual, check_exact=True)


@check
def threads_can_share_a_model(subject: Subject) -> None:
    subject.fitted.save("model")
    shared, tables = subject.load("model"), [HISTORY, HISTORY.assign(y=HISTORY.y * 2 + 5)]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda table: shared.predict(table, FUTURE), tables * 2))
    for each, expected in zip(made, [subject.usual, subject.fitted.predict(tables[1], FUTURE)] * 2, strict=True):
        assert_close(each, expected)


@check
def scores_are_taken_on_observed_values_only(subject: Subject) -> None:
    table = TABLE.copy()
    table.loc[table.index[[-2, -7, -8]], "y"] = np.nan
    result, rows = subject.backtest(table.drop(index=table.index[-4]), **SHOP_ROLES)
    scores = result.scores.set_index("model").loc[subject.spec.label]
    require(scores["count"] == 4 * 3 * HORIZON - 4, "the wrong number of values was scored")
    assert_allclose(scores.mae, (rows.actual - rows.forecast).abs().mean(), rtol=1e-6)


@check
def bounds_closed_rows_and_totals_hold_and_are_saved(subject: Subject) -> None:
    history, future = (each.assign(open=each.ds.dt.day_of_week != 4) for each in (HISTORY, FUTURE))
    with warnings.catch_warnings(action="ignore", category=fl.ForeloomWarning):  # Most values lie beyond the bounds.
        subject.fit(history, open="open", min=55, max=600, total="week", save="model")
    model = subject.load("model")
    days, weeks = model.predict(history, future, total="none"), model.predict(history, future)
    paths = model.sample(history, future, total="none")
    closed = days.ds.dt.day_of_week == 4
    require(closed.sum() == 4 and (days[VALUES][closed] == 0).all(axis=None), "a closed day is not zero")
    require(days[VALUES][~closed].min(axis=None) >= 55, "a forecast is below its bound")
    require(days[VALUES].max(axis=None) == 600, "a series far above the bound is not held at it")
    shut = paths.ds.dt.day_of_week == 4
    require((paths.forecast[shut] == 0).all(), "a path is not zero on a closed day")
    require(paths.forecast[~shut].between(55, 600).all(), "a path leaves its bounds")
    sums = paths.groupby(["unique_id", "sample"]).forecast.sum()
    assert_allclose(weeks["0.5"], sums.groupby("unique_id").median(), rtol=0.01)
    require(weeks[VALUES].max(axis=None) <= 600 * (HORIZON - 1), "a total is above the sum of its bounds")


@check
def paths_repeat_and_agree_with_the_quantiles_and_chances(subject: Subject) -> None:
    paths = subject.fitted.sample(HISTORY, FUTURE, samples=2000)
    assert_frame_equal(subject.fitted.sample(HISTORY, FUTURE, samples=2000), paths, check_exact=True)
    steps = subject.fitted.predict(HISTORY, FUTURE, quantiles=[0.02, 0.1, 0.7], above=600)
    assert_allclose(steps["0.1"], subject.usual["0.1"], rtol=1e-6)
    paths = paths.merge(steps.drop(columns="forecast"))
    for level in ("0.02", "0.1", "0.7"):
        require(abs((paths.forecast < paths[level]).mean() - float(level)) < 0.03, "paths disagree with a quantile")
    chances = (paths.forecast > 600).groupby([paths.unique_id, paths.ds]).mean()
    assert_allclose(chances, steps["above 600"], atol=0.05)


@check
def paths_of_counts_are_whole_numbers(subject: Subject) -> None:
    for rate in (0.3, 20):
        table = series().assign(y=np.random.default_rng(0).poisson(rate, 200).astype(float))
        paths = subject.forecast(table, horizon=HORIZON, samples=50).forecast
        require((paths % 1 == 0).all() and paths.min() >= 0, "a path of counts is negative or has fractions")


@check
def a_constant_series_is_forecast_as_that_constant(subject: Subject) -> None:
    for value in (0.0, -3.5, 6779547060.56):
        forecast = subject.forecast(series(60).assign(y=value), horizon=3)
        require((forecast[VALUES] == value).all(axis=None), f"a series that is always {value} is forecast otherwise")


@check
def forecasts_follow_a_change_of_units_and_keep_the_digits_of_large_values(subject: Subject) -> None:
    table = series(80)
    small, large = (subject.forecast(table.assign(y=y), horizon=3) for y in (table.y, table.y / 8 + 6779547060.56))
    tolerances = np.array(0.05 if subject.smooth else [1, 2.5, 1, 2.5])
    differences = np.abs((large[VALUES] - 6779547060.56) * 8 - small[VALUES]).to_numpy()
    require((differences < tolerances).all(), f"in other units, the forecast moves by {differences.max():.3g}")


@check
def short_and_unseen_series_and_categories_are_forecast_with_one_warning(subject: Subject) -> None:
    history = HISTORY[HISTORY.unique_id == "b"].tail(2).assign(unique_id="new", kind="z")
    future, model = FUTURE[FUTURE.unique_id == "b"].assign(unique_id="new", event="parade"), subject.fitted
    with warnings.catch_warnings(record=True, action="always") as caught:
        forecast = model.predict(history, future)
    require([issubclass(each.category, fl.ForeloomWarning) for each in caught] == [True], "there was not one warning")
    require(all(f"'{name}'" in str(caught[0].message) for name in ("new", "parade", "z")), "something new is not named")
    require(forecast.forecast.between(0.3 * history.y.min(), 3 * history.y.max()).all(), "it is far from the level")


@check
def the_least_history_that_is_accepted_is_enough(subject: Subject) -> None:
    forecast = subject.forecast(series(4), horizon=1)
    require(forecast.forecast.between(30, 90).all(), "the forecast is far from the series' level")
    require((forecast["0.9"] > forecast["0.1"]).all(), "the interval has no width")
