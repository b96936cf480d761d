"""Count losses, and means of intermittent demand that add up to what is sold."""

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from samples import quick, series

import foreloom as fl
from foreloom.models.neural.training.losses import count_losses

RATES = np.geomspace(0.03, 1.5, 60)


def sales(steps=300):
    """Return Poisson sales that triple in a promotion, the next ten rows of each item, and their true means."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unique_id": np.arange(60).repeat(steps), "ds": np.tile(np.arange(steps), 60)})
    table["promo"] = (rng.random(len(table)) < 0.2) * 1
    means, past = RATES[table.unique_id] * (1 + 2 * table.promo), table.ds < steps - 10
    return table.assign(y=rng.poisson(means))[past], table[~past], means[~past].to_numpy()


HISTORY, FUTURE, MEANS = sales()
OPTIONS = {"horizon": 10, "known": "promo", "point": "mean"}


def test_the_deviances_by_hand():
    targets, rates, outputs = torch.tensor([[0.0, 4.0, 1.0]]), torch.tensor([4.0]), torch.zeros(1, 3, 1)
    np.testing.assert_allclose(count_losses(1, targets, rates, outputs), [[8, 0, 6 - 2 * np.log(4)]], atol=1e-4)
    np.testing.assert_allclose(count_losses(1.5, targets, rates, outputs), [[8, 0, 2]], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "chosen"),
    [
        ("ridge", {}, {}),
        ("lightgbm", {"rows": 20_000, "max_trees": 40, "leaves": 8}, {"objective": "poisson"}),
        ("lightgbm", {"rows": 20_000, "max_trees": 40, "leaves": 8, "objective": "tweedie"}, {"objective": "tweedie"}),
        ("dlinear", {"max_steps": 200, "head_layers": 2}, {"loss": "poisson"}),
        ("dlinear", {"max_steps": 200, "head_layers": 2, "loss": "tweedie"}, {"loss": "tweedie"}),
    ],
)
def test_means_add_up_follow_a_promotion_and_are_saved(name, settings, chosen, tmp_path):
    model = fl.fit(HISTORY, model=name, set=settings, save=tmp_path / "m", **OPTIONS)
    forecast, promoted = model.predict(HISTORY, FUTURE), FUTURE.promo.to_numpy() == 1
    assert chosen.items() <= model.spec.settings().items()
    assert forecast.forecast.sum() == pytest.approx(MEANS.sum(), rel=0.06)
    assert forecast.forecast[promoted].sum() == pytest.approx(MEANS[promoted].sum(), rel=0.15)
    assert_frame_equal(fl.load(tmp_path / "m").predict(HISTORY, FUTURE), forecast)


@pytest.mark.parametrize(("name", "settings"), [("lightgbm", {"objective": "poisson"}), ("lstm", {"loss": "tweedie"})])
class TestACountLoss:
    def test_is_never_negative_and_reads_nothing_after_its_origin(self, name, settings):
        table = series(120).assign(y=np.r_[np.arange(100.0)[::-1], np.zeros(20)])
        options = {"horizon": 5, "models": name, "set": quick(name, **settings), "windows": 2, "min": -99}
        before, after = (
            fl.backtest(each, **options).forecasts.set_index("model").forecast[name].to_numpy()
            for each in (table, table.assign(y=table.y.mask(table.index >= 110, 500.0)))
        )
        assert (before > 0).all()
        np.testing.assert_allclose(before[:5], after[:5], rtol=1e-6)

    @pytest.mark.parametrize("y", [np.zeros(60), np.r_[np.zeros(59), 2], np.r_[3, np.zeros(59)]])
    def test_takes_a_series_that_hardly_ever_sold(self, name, settings, y):
        forecast = fl.forecast(series(60).assign(y=y), horizon=3, model=name, set=quick(name, **settings))
        assert forecast.forecast.between(0, y.max() / 4).all()

    def test_refuses_a_target_that_is_often_negative(self, name, settings):
        with pytest.raises(fl.DataError, match="forecasts only values of zero or more"):
            fl.fit(series(60).assign(y=np.arange(60) - 20), horizon=3, model=name, set=settings)


def test_trees_with_a_count_loss_can_regress():
    model = fl.fit(HISTORY, model="lightgbm", set={"objective": "poisson", "leaves": 4}, **OPTIONS | {"horizon": 0})
    assert np.abs(model.predict(FUTURE).forecast - MEANS).mean() < 0.12 * MEANS.mean()


@pytest.mark.full_auto
def test_auto_tries_croston_and_tsb_on_slow_sellers_but_not_on_nights_without_sun():
    hours = series(480, "h")
    solar = hours.assign(y=hours.y * hours.ds.dt.hour.between(8, 16))
    slow, sunny = (
        fl.fit(table, horizon=4, point="mean", budget=0.5).leaderboard.set_index("model").loc[["croston", "tsb"]]
        for table in (HISTORY[HISTORY.unique_id < 9], solar)
    )
    assert (slow.gain > 0.3).all()
    assert (sunny.note == "for intermittent demand").all()
