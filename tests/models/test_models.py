import numpy as np
import pandas as pd
import pytest
from samples import MODELS, SHOP_ROLES, hold_back, quick, series, shops

import foreloom as fl
from foreloom.models.neural.spec import NeuralSpec
from foreloom.models.registry import configure

NETWORKS = [name for name, spec in MODELS.items() if issubclass(spec, NeuralSpec)]
HISTORY, FUTURE = hold_back(shops(), 4)


def test_seasonal_naive_looks_past_a_gap_and_falls_back_on_the_last_value():
    table = pd.DataFrame({"y": [1, 2, np.nan, 4, np.nan, np.nan, 7]})
    forecast = fl.forecast(table, horizon=4, model=fl.models.SeasonalNaive(season=3))
    assert forecast.forecast.tolist() == [2, 7, 7, 2]


def test_ridge_finds_a_linear_law():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3003), "z": rng.normal(size=3003)})
    table["y"] = 3 * table.x - 2 * table.z.shift(3, fill_value=0) + 0.01 * rng.normal(size=3003)
    forecast = fl.forecast(
        table[:-3], future=table[["x"]][-3:], known="x", horizon=3, model="ridge", set={"scaling": "series"}
    )
    assert forecast.forecast[2] == pytest.approx(table.y.iloc[-1], abs=0.05)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_from_known_inputs_and_beats_seasonal_naive(name):
    settings = quick(name, max_steps=250, width=16, batch_size=32, learning_rate=0.01)
    scores = fl.backtest(shops(300), horizon=4, models=name, set=settings, windows=8, **SHOP_ROLES).scores
    assert scores.mase[0] < 0.3 * scores.mase[2]
    assert 0.6 < scores.coverage[0] < 0.97


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_from_past_only_inputs(name):
    lead, noise = np.random.default_rng(0).normal(size=(2, 3000))
    table = pd.DataFrame({"lead": lead, "y": np.roll(lead, 1) + 0.2 * noise})  # An exact copy would be left out.
    settings = quick(name, max_steps=250, width=16, batch_size=32, learning_rate=0.01)
    assert fl.backtest(table, horizon=1, models=name, set=settings).scores.r2[0] > 0.75


def test_every_form_of_the_hybrid_is_another_model():
    forms = [{}, {"branches": "serial"}, {"fusion": "weighted"}, {"fusion": "gated"}, {"positions": "learned"},
             {"residual": False}, {"pooling": "mean"}, {"patch": 5}, {"head_layers": 0}, {"precision": "bfloat16"},
             {"schedule": "restarts", "restart_steps": 3}]  # fmt: skip
    name = "transformer-lstm"
    forecasts = [fl.forecast(series(), horizon=2, model=name, set=quick(name, **form)).forecast[0] for form in forms]
    assert len(set(forecasts)) == len(forms)
    assert np.isfinite(forecasts).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_the_papers_settings_run_and_yield_to_the_users(name):
    model = fl.fit(
        series(), horizon=2, model=name, lookback=9, set={"preset": "paper", "max_steps": 2, "batch_size": 4}
    )
    assert model.spec.model_dump().items() >= (MODELS[name].paper | {"lookback": 9, "batch_size": 4}).items()
    assert np.isfinite(model.predict(series()).forecast).all()


def test_the_wind_papers_network_has_the_stated_layers():
    model = fl.fit(
        series(), horizon=1, model="cnn-transformer", set={"preset": "paper", "max_steps": 1, "batch_size": 2}
    )
    summary = model.forecaster.model.network.summary
    assert [layer.out_channels for layer in summary.convolutions.layers] == [128, 128, 256, 256]
    assert [(layer.heads, layer.widen.weight.shape) for layer in summary.attention.encoder.layers] == [
        (4, (2048, 512))
    ] * 2


def test_a_tft_trains_on_random_lengths_and_without_any_covariate():
    table = pd.DataFrame({"y": series().y})
    plain, varied = (
        fl.forecast(table, horizon=6, model="tft", set=quick("tft", max_steps=60, scaling="series", random_lengths=on))
        for on in (False, True)
    )
    assert np.isfinite(varied.forecast).all()
    assert not varied.equals(plain)


def test_a_tfts_weights_name_the_inputs_and_find_the_driver():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"driver": rng.normal(size=2003), "noise": rng.normal(size=2003)}).assign(y=lambda t: t.driver)
    model = fl.fit(
        table[:-3],
        horizon=3,
        known=["driver", "noise"],
        model="tft",
        lookback=8,
        set=quick("tft", max_steps=300, learning_rate=0.02),
    )
    weights = model.weights(table[:-3], table[["driver", "noise"]][-3:])
    assert weights.future.driver.mean() > 0.7
    assert weights.past.ds.tolist() == list(range(1992, 2000))
    np.testing.assert_allclose(weights.past.drop(columns="ds").sum(axis=1), 1, rtol=1e-5)
    assert weights.attention.shape == (1, 3, 11)


def test_the_mean_lies_above_the_median_of_a_skewed_target():
    table = pd.DataFrame({"y": np.random.default_rng(0).exponential(size=4000)})
    result = fl.backtest(
        table, horizon=1, model="lstm", point="mean", seeds=3, set=quick("lstm", max_steps=300, learning_rate=0.01)
    )
    rows = result.forecasts.query("model == 'lstm'")
    assert rows.forecast.mean() == pytest.approx(1, abs=0.12)
    assert rows["0.5"].mean() == pytest.approx(np.log(2), abs=0.12)


def test_the_newest_rows_are_learned_from():
    x = np.random.default_rng(0).integers(0, 2, 1501).astype(float)
    table = pd.DataFrame({"x": x, "y": np.where(np.arange(1501) < 1360, 0, 3 * x) + series(1501).y / 20})
    model = fl.fit(table[:-1], horizon=1, known="x", model="ridge")
    on, off = (model.predict(table[:-1], pd.DataFrame({"x": [value]})).forecast[0] for value in (1, 0))
    assert on - off > 0.5


def test_settings_reach_the_models_that_have_them_and_scoped_ones_win():
    tft, lstm, naive = configure(["tft", "lstm", "naive"], {"tft.width": "64", "width": "24", "learning-rate": "0.1"})
    assert (tft.width, lstm.width, lstm.learning_rate, naive) == (64, 24, 0.1, fl.models.Naive())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tfft"}, "no model 'tfft'; did you mean 'tft'"),
        ({"model": "tft", "set": {"widht": 3}}, "no setting 'widht' for tft; did you mean 'width'"),
        ({"model": "tft", "set": {"lstm.width": 3}}, "not in this run"),
        ({"model": "naive", "set": {"width": 3}}, "no setting 'width' for naive"),
        ({"model": "tft", "set": {"dropout": 2}}, "'dropout' cannot be 2: it should be less than 1"),
        ({"model": "tft", "set": {"width": 31}}, "width=32"),
        ({"model": "lstm", "set": {"loss": "mae"}, "point": "mean"}, "loss=mse"),
        ({"model": "tft", "set": {"batch_size": 60_000}, "lookback": 20_000}, "over 8 GB; use set={'batch_size': 3"),
        ({"model": "lstm", "set": {"width": 4096, "layers": 40}}, "too many weights"),
        ({"model": fl.models.TFT}, "is not a model"),
        ({"horizon": None}, "horizon= is required"),
        ({"horizon": 10**9}, "from 0 to 10,000 steps"),
        ({"quantiles": [10, 90]}, "quantiles= cannot be 10"),
        ({"lokback": 3}, "no option 'lokback'; did you mean 'lookback'"),
    ],
)
def test_a_wrong_setting_gets_the_cause_and_the_fix(options, message):
    with pytest.raises(fl.SettingError, match=message):
        fl.fit(series(), **{"horizon": 2} | options)


def test_a_spec_is_a_checked_value():
    assert len({fl.models.TFT(width=64), fl.models.TFT(width=64), fl.models.TFT()}) == 2
    with pytest.raises(fl.SettingError, match="no tft setting 'hidden_size'"):
        fl.models.TFT(hidden_size=64)


@pytest.mark.parametrize("name", ["lstm", "gru", "bilstm", "tft"])
def test_bfloat16_trains_on_a_processor_without_it(name, monkeypatch):
    """A model or a config from another machine holds that machine's precision."""
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    forecast = fl.forecast(series(), horizon=2, model=name, set=quick(name, precision="bfloat16"))
    assert forecast.forecast.between(30, 70).all()
