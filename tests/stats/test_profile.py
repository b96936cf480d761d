"""The seasons that are found in a series."""

import numpy as np
import pandas as pd
import pytest

import foreloom as fl


@pytest.mark.parametrize("periods", [(11,), (9, 40)])
def test_seasons_that_no_calendar_suggests_are_found(periods):
    rng = np.random.default_rng(0)
    y = sum(np.resize(rng.normal(size=period), 1500) for period in periods) + rng.normal(0, 0.3, 1500)
    assert set(periods) <= set(fl.fit(pd.DataFrame({"y": y}), horizon=2, model="naive").task.seasons)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_season(seed):
    y = np.random.default_rng(seed).normal(size=800).cumsum()
    assert fl.fit(pd.DataFrame({"y": y}), horizon=2, model="naive").task.seasons == ()
