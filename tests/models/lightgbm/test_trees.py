"""What gradient-boosted trees learn."""

import numpy as np
import pandas as pd
import pytest
from samples import SHOP_ROLES, shops

import foreloom as fl


def test_trees_learn_from_all_three_kinds_of_input():
    rng, parts = np.random.default_rng(0), []
    for shop in range(8):
        part = pd.DataFrame({"unique_id": shop, "ds": range(500), "sign": shop % 2 * 2 - 1.0})
        part["known"], part["lead"] = rng.integers(0, 2, 500), rng.normal(size=500)
        parts.append(part.assign(y=3 * part.known * part.sign + part.lead.shift(fill_value=0)))
    table = pd.concat(parts)
    assert fl.backtest(table, horizon=1, known="known", models="lightgbm", set={"max_trees": 150}).scores.r2[0] > 0.93


def test_trees_give_wider_intervals_where_errors_are_larger():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"storm": np.r_[rng.integers(0, 2, 3000), 0, 1]})
    table["y"] = rng.normal(size=3002) * (1 + 4 * table.storm)
    forecast = fl.forecast(table[:-2], future=table[["storm"]][-2:], known="storm", horizon=2, model="lightgbm")
    assert (forecast["0.9"] - forecast["0.1"]).tolist() == pytest.approx([2.56, 12.8], rel=0.3)


def test_trees_beat_the_baselines_on_shops():
    scores = fl.backtest(shops(300), horizon=4, models="lightgbm", windows=8, **SHOP_ROLES).scores
    assert scores.mase[0] < 0.3 * scores.mase[2]
    assert 0.65 < scores.coverage[0] < 0.92
