"""Regression, a user's own network, the two further comparators, labels, seeds and score files."""

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from samples import series, turbine
from torch import nn

import foreloom as fl
from foreloom.models.neural.modules.bilstm import BidirectionalSummary
from foreloom.models.neural.modules.tcn import ConvolutionStack

TABLE = turbine().assign(y=lambda table: 3 * table.wind - 2 * table.wind.shift(fill_value=7))
SHORT = {"max_steps": 12, "width": 8, "batch_size": 16}


def perceptron(sizes):
    """With the layers that keep state or draw random numbers, and one that is frozen."""
    frozen = nn.Linear(sizes.width, sizes.width).requires_grad_(False)
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(sizes.width), nn.BatchNorm1d(sizes.width), nn.Dropout(0.2), frozen)


def direct(sizes):
    output = nn.Linear(sizes.lookback * sizes.features, sizes.horizon * sizes.outputs)
    return nn.Sequential(nn.Flatten(), output, nn.Unflatten(1, (sizes.horizon, sizes.outputs)))


def test_regression_learns_from_the_same_row_and_its_history_and_takes_rows_with_no_target(tmp_path):
    fl.fit(TABLE[:400], horizon=0, model="ridge", save=tmp_path / "m")
    model = fl.load(tmp_path / "m")
    for rows in (TABLE[400:].drop(columns="y"), TABLE[400:].assign(y=np.nan)):
        estimates = model.predict(rows)
        assert estimates.ds.tolist() == rows.ds.tolist()
        np.testing.assert_allclose(estimates.forecast[12:], TABLE.y[412:], atol=0.5)
    following = model.predict(TABLE[:500], TABLE[500:].drop(columns="y"))
    np.testing.assert_allclose(following.forecast, estimates.forecast[100:], rtol=1e-5)


def test_a_regression_forecast_fills_the_blank_targets():
    blank = TABLE.index.isin([0, 1, 200, 575])
    estimates = fl.forecast(TABLE.assign(y=TABLE.y.mask(blank)), horizon=0)
    assert estimates.ds.tolist() == TABLE.ds[blank].tolist()
    np.testing.assert_allclose(estimates.forecast[2:], TABLE.y[blank][2:], atol=1)
    with pytest.warns(fl.ForeloomWarning, match="No row lacks its target"):
        assert len(fl.forecast(TABLE, horizon=0, model="ridge")) == len(TABLE)


def test_a_regression_cannot_follow_a_target_that_only_its_own_past_explains():
    table = TABLE.assign(y=np.random.default_rng(0).normal(size=len(TABLE)).cumsum())
    result = fl.backtest(table, horizon=0, model="ridge", split="8:2")
    assert result.scores.model.tolist() == ["ridge", "mean"]
    assert result.scores.mae[0] > 2 * fl.backtest(table, horizon=1, model="ridge", split="8:2").scores.mae[0]
    other = fl.backtest(
        table.assign(y=table.y.mask(table.index >= 460, -table.y)), horizon=0, model="ridge", split="8:2"
    )
    assert_frame_equal(other.forecasts.drop(columns="actual"), result.forecasts.drop(columns="actual"))


def test_a_regression_is_tuned_and_updated():
    tuned = fl.tune(TABLE[:400], horizon=0, model="ridge", trials=3)
    assert tuned.scores.r2[0] > 0.99
    updated = tuned.model.predict(TABLE.assign(y=TABLE.y.mask(TABLE.index > 570)), update=True)
    np.testing.assert_allclose(updated.forecast, TABLE.y[571:], atol=1)


def test_a_regression_needs_another_column():
    with pytest.raises(fl.DataError, match="has none in use"):
        fl.fit(series(), horizon=0)


@pytest.mark.parametrize(("factory", "loss"), [(perceptron, "quantile"), (direct, "quantile"), (direct, "mse")])
def test_a_custom_network_learns_repeats_itself_and_reloads_with_its_factory(factory, loss, tmp_path):
    table, spec = series(207), fl.models.Custom(factory, max_steps=100, width=16, learning_rate=0.01, loss=loss)
    before = torch.get_rng_state()
    forecast = fl.forecast(table[:200], horizon=7, model=spec, save=tmp_path / "m")
    assert torch.equal(torch.get_rng_state(), before)
    assert (forecast.forecast - table.y[200:].to_numpy()).abs().mean() < 2.5
    torch.rand(1)
    assert_frame_equal(fl.forecast(table[:200], horizon=7, model=spec), forecast, check_exact=True)
    assert_frame_equal(fl.load(tmp_path / "m", factory=factory).predict(table[:200]), forecast, check_exact=True)
    with pytest.raises(fl.SettingError, match=r"fl.load\(path, factory=factory\)"):
        fl.load(tmp_path / "m")
    with pytest.raises(fl.FileError, match="do not fit this factory's network"):
        fl.load(tmp_path / "m", factory=direct if factory is perceptron else perceptron)


def test_a_custom_network_takes_a_prefix_joins_auto_and_is_searched(tmp_path):
    seen = []

    def factory(sizes):
        seen.append((sizes.features, sizes.width))
        return perceptron(sizes)

    spec = fl.models.Custom(factory, **SHORT)
    models = [
        spec,
        fl.models.Decomposed(model=spec, methods="emd", window=32),
        fl.models.Auto(members=[spec, "naive"], weights=[1, 1]),
    ]
    for model in models:
        forecast = fl.forecast(series(90), horizon=2, model=model, save=tmp_path / "m")
        assert_frame_equal(fl.load(tmp_path / "m", factory=factory).predict(series(90)), forecast)
    assert seen[2][0] > seen[0][0]
    fl.tune(series(90), horizon=1, model=fl.models.Custom(factory, max_steps=10), trials=3, space={"width": [5, 6]})
    assert {5, 6} & {width for _, width in seen}


def test_a_custom_network_may_read_the_whole_batch():
    class Ahead(nn.Linear):
        def forward(self, batch):
            return super().forward(batch.known[:, -2:])

    settings = {"reads": "batch", "loss": "mse", "max_steps": 150, "learning_rate": 0.05, "scaling": "series"}
    spec = fl.models.Custom(lambda sizes: Ahead(len(sizes.shape.known.reals), 1), **settings)
    assert fl.backtest(turbine(), known="wind", horizon=2, model=spec).scores.r2[0] > 0.95


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("custom", "needs the function that builds its network"),
        (fl.models.Custom(lambda sizes: None), "returned a NoneType"),
        (fl.models.Custom(lambda sizes: nn.LSTM(sizes.features, 4)), "returned a tuple"),
        (fl.models.Custom(lambda sizes: nn.Linear(sizes.features, 1)), r"make it return a forecast of \(2, 3, 3\)"),
    ],
)
def test_a_wrong_custom_network_is_refused(model, message):
    with pytest.raises(fl.SettingError, match=message):
        fl.fit(series(), horizon=3, model=model)


def test_the_bilstm_is_pytorchs_stacked_one():
    torch.manual_seed(0)
    ours, theirs, rows = (
        BidirectionalSummary(3, 4, 2, 0.0),
        nn.LSTM(3, 4, 2, bidirectional=True, batch_first=True),
        torch.randn(2, 9, 3),
    )
    theirs.load_state_dict(
        {
            name.replace("l0", f"l{i}"): value
            for i, layer in enumerate(ours.layers)
            for name, value in layer.state_dict().items()
        }
    )
    outputs = theirs(rows)[0]
    torch.testing.assert_close(ours(rows, None), torch.cat([outputs[:, -1, :4], outputs[:, 0, 4:]], dim=1))


@pytest.mark.parametrize(("length", "kernel"), [(1, 3), (5, 3), (6, 3), (24, 2), (48, 5)])
def test_the_tcn_is_causal_and_covers_its_look_back(length, kernel):
    torch.manual_seed(0)
    stack, rows = ConvolutionStack(2, length, 32, kernel, 1, 0.0), torch.randn(8, length, 2, requires_grad=True)
    assert torch.autograd.grad(stack(rows, None).sum(), rows)[0].abs().sum(dim=(0, 2)).all()
    middle = stack.blocks(rows.transpose(1, 2))[..., length // 2]
    assert not torch.autograd.grad(middle.sum(), rows)[0][:, length // 2 + 1 :].any()


def test_labels_put_two_settings_of_one_model_in_one_table():
    options = {"horizon": 2, "windows": 4}
    by_spec = fl.backtest(
        series(), models={"short": fl.models.Ridge(lookback=2), "long": fl.models.Ridge(lookback=21)}, **options
    )
    by_name = fl.backtest(
        series(), models=["short=ridge", "long=ridge"], set={"short.lookback": 2, "ridge.lookback": 21}, **options
    )
    assert by_spec.scores.model.tolist() == ["short", "long", "naive", "seasonal-naive"]
    assert by_spec.scores.mae[0] != by_spec.scores.mae[1]
    assert_frame_equal(by_name.scores, by_spec.scores)
    with pytest.raises(fl.SettingError, match="Two models are labelled 'a'"):
        fl.backtest(series(), models=["a=ridge", "a=naive"], **options)


def test_seeds_give_the_mean_and_deviation_of_separate_backtests():
    options = {"horizon": 2, "model": "dlinear", "set": SHORT}
    together = fl.backtest(series(), seed=4, seeds=3, **options)
    apart = pd.concat([fl.backtest(series(), seed=seed, **options).scores for seed in (4, 5, 6)]).groupby("model").mae
    scores = together.scores.set_index("model").sort_index()
    np.testing.assert_allclose(scores[["mae", "mae_std"]], apart.agg(["mean", "std"]), atol=1e-12)
    assert scores.mae_std["dlinear"] > 0
    assert together.forecasts.seed.unique().tolist() == [4, 5, 6]


def test_seeds_give_a_forecasts_mean_and_spread_and_are_saved(tmp_path):
    options = {"horizon": 2, "model": "dlinear", "set": SHORT}
    together = fl.forecast(series(), seeds=2, save=tmp_path / "m", **options)
    apart = np.array([fl.forecast(series(), seed=seed, **options).forecast for seed in (0, 1)])
    np.testing.assert_allclose(together[["forecast", "spread"]].T, [apart.mean(axis=0), apart.std(axis=0, ddof=1)])
    assert_frame_equal(fl.load(tmp_path / "m").predict(series()), together)


def test_scores_are_written_in_four_formats_and_labels_stay_text(tmp_path):
    table, label = pd.DataFrame({"y": np.arange(40.0) * 2}), r"a|b_c & \input{x}"
    result = fl.backtest(table, horizon=1, models={label: "mean"}, windows=2, scores=tmp_path / "s.csv")
    assert_frame_equal(pd.read_csv(tmp_path / "s.csv"), result.scores, check_dtype=False)
    for ending in ("xlsx", "md", "tex"):
        result.write_scores(tmp_path / f"s.{ending}")
    assert_frame_equal(pd.read_excel(tmp_path / "s.xlsx", engine="calamine"), result.scores, check_dtype=False)
    markdown, latex = ((tmp_path / f"s.{ending}").read_text().splitlines() for ending in ("md", "tex"))
    assert markdown[2].startswith(r"| a\|b\_c \& \\input{x} | 40.000 | 40.012 |")
    assert markdown[3].startswith("| naive | **2.000** | **2.000** | **4.000** |")
    assert latex[4].startswith(r"a\textbar{}b\_c \& \textbackslash{}input\{x\} & 40.000 &")
    assert latex[5].startswith(r"naive & \textbf{2.000} &")
    with pytest.raises(fl.FileError, match=r"names no format; end it in .*\.md or \.tex"):
        fl.backtest(table, horizon=1, scores=tmp_path / "s.docx")
