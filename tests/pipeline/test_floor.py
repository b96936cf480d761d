"""The floor at zero: which series keep it, and what the user is told when it decides a forecast."""

import warnings

import numpy as np
import pandas as pd
import pytest
from samples import panel_of

import foreloom as fl
from foreloom.pipeline.steps.signs import signed_at, signed_series

DAYS = np.arange(730)


def with_returns(values, *places, size=2):
    values = values.astype(float)
    values[list(places)] = -size
    return values


def cases(seed):
    rng = np.random.default_rng(seed)
    floored = {
        "steady sales": with_returns(rng.poisson(200, 730), 100, 101, 500, 729),
        "shut at weekends": with_returns(rng.poisson(50, 730) * (DAYS % 7 < 5), 7, 300),
        "slow seller": with_returns(rng.poisson(0.3, 730), *range(20, 700, 60), size=1),
        "one huge cancellation": with_returns(rng.poisson(30, 730) + 80_000 * (DAYS == 399), 400, size=80_000),
    }
    signed = {
        "a few frosts": 11 - 10 * np.cos(DAYS * 2 * np.pi / 365) + rng.normal(0, 1, 730),
        "net flow": rng.normal(0, 1, 730),
        "balance just overdrawn": 3643.0 - 5 * DAYS,
        "lasting fall": np.where(DAYS < 727, 100.0, -50),
        "one value": np.array([-3.0]),
    }
    return floored, signed


@pytest.mark.parametrize("seed", range(5))
def test_stray_returns_do_not_make_a_series_signed(seed):
    floored, signed = cases(seed)
    panel = panel_of(*floored.values(), *signed.values())
    expected = [False] * len(floored) + [True] * len(signed)
    assert signed_series(panel).tolist() == signed_at(panel, panel.last_observed()).tolist() == expected


def table(values):
    return pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=len(values)), "y": values})


def test_one_return_leaves_no_negative_sales():
    sales = with_returns(np.random.default_rng(0).poisson((200 - 0.27 * DAYS) * (DAYS % 7 < 5)), 100)
    with warnings.catch_warnings(action="error"):
        forecast = fl.forecast(table(sales), horizon=120, model="ridge")
    assert forecast["0.1"].min() == 0


def test_a_balance_that_the_floor_holds_up_is_reported_and_the_advice_lifts_it():
    balance = table(20.0 + 5 * np.arange(200)[::-1])
    with pytest.warns(fl.ForeloomWarning, match="lower the floor with min=-1000000") as told:
        held = fl.forecast(balance, horizon=10, model="ridge")
    assert held.forecast.iloc[-1] == 0
    assert [each.filename for each in told] == [__file__]
    with warnings.catch_warnings(action="error"):
        lifted = fl.forecast(balance, horizon=10, model="ridge", min=-1_000_000)
    assert lifted.forecast.iloc[-1] == pytest.approx(-30, abs=1)
