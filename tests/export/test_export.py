"""Exported models, fed from a table by their metadata alone, against `predict`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from samples import MODELS, SHOP_ROLES, hold_back, quick, series, shops
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.core.model import Fitted, Prediction
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.batches_graph import ModelGraph
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics
from foreloom.models.neural.spec import NeuralSpec
from foreloom.models.windowed import WindowedSpec
from foreloom.pipeline.steps import calibration_graph
from foreloom.tables.calendar.features import FEATURES
from foreloom.tables.calendar.features_graph import formula_feature

ROOT = Path(__file__).parents[2]
NETWORKS = [name for name, spec in MODELS.items() if issubclass(spec, NeuralSpec)]


class Deployed:
    """What a program without foreloom would do."""

    def __init__(self, fitted, folder):
        self.fitted, self.written = fitted, fitted.export(folder / "m.onnx")
        self.session = onnxruntime.InferenceSession(str(folder / "m.onnx"))
        self.about = json.loads(self.session.get_modelmeta().custom_metadata_map["foreloom"])

    def feed(self, parts, freq="D", time="ds"):
        """Each part is one series, ending with the rows of its horizon."""
        horizon = self.about["horizon"]
        length = max(len(pd.date_range(part[time].min(), part[time].max(), freq=freq)) for part in parts)
        grids = [
            part.assign(mask=True)
            .set_index(time)
            .reindex(pd.date_range(end=part[time].max(), periods=length, freq=freq))
            for part in parts
        ]

        def values(port, grid):
            if port["role"] == "time":
                return grid.index.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
            column = grid[port["name"]]
            if port["role"] in ("static", "id"):
                return column.dropna().iloc[-1]
            column = column.notna() if port["role"] == "mask" else column
            column = column.astype(object).fillna("") if port["type"] == "string" else column
            return column.to_numpy()[: None if port["role"] == "known" else -horizon]

        return {
            port["name"]: np.array([values(port, grid) for grid in grids], port["type"].replace("string", "object"))
            for port in self.about["inputs"]
        }

    def run(self, feed):
        return np.dstack(self.session.run(None, feed))

    def check(self, history, future=None, freq="D", target="y"):
        expected = self.fitted.predict(history, future)
        keys = [name for name in ("unique_id", "ds") if name in history]
        table = pd.concat([history, expected[keys] if future is None else future])
        parts = [part for _, part in table.groupby("unique_id")] if "unique_id" in table else [table]
        found = self.run(self.feed(parts, freq))
        scales = np.array([part[target].std() if part[target].count() > 1 else part[target].max() for part in parts])
        wanted = expected.drop(columns=keys).to_numpy().reshape(found.shape)
        assert (np.abs(found - wanted) / scales[:, None, None]).max() < 1e-4
        return found


@pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")
@pytest.mark.parametrize("name", ["ridge", *NETWORKS])
def test_every_network_and_ridge_match_predict(name, tmp_path):
    history, future = hold_back(shops(), 5)
    model = Deployed(fl.fit(history, horizon=5, model=name, set=quick(name), **SHOP_ROLES), tmp_path)
    model.check(history, future)
    model.check(history[history.unique_id == "b"], future[future.unique_id == "b"])
    # Seven series, three of them new, with from 1 to 40 rows; and a category that training never met.
    lengths = {"007": 1, "NA": 3, "b": 40, "c": 12, "d": 2, "e": 29, "f": 7}
    donors = dict(zip(lengths, ["007", "NA", "b", "c", "b", "c", "NA"], strict=True))
    short = [history[history.unique_id == donors[i]].tail(count).assign(unique_id=i) for i, count in lengths.items()]
    ahead = pd.concat(future[future.unique_id == donors[i]].assign(unique_id=i) for i in lengths)
    model.check(pd.concat(short), ahead.replace({"event": {"fair": "flood"}}))


@pytest.mark.parametrize(
    ("name", "options", "settings"),
    [
        ("ridge", {"clean": ["zeros"]}, {}),
        ("ridge", {"clean": ["zeros", "clip", "log"], "gaps": "carry"}, {"scaling": "series"}),
        ("dlinear", {"clean": ["log", "difference"], "quantiles": [0.05, 0.95]}, {}),
        ("tft", {"point": "mean", "quantiles": [0.3, 0.8]}, {"scaling": "series", "layers": 2}),
        ("lstm", {"lookback": 50}, {"loss": "mse", "calendar_inputs": False, "seasonal_inputs": False}),
    ],
)
def test_cleaning_and_settings_are_inside(name, options, settings, tmp_path):
    table = series(150).assign(wind=np.random.default_rng(0).normal(size=150))
    table.loc[[30, 31, 120, 121, 122, 123, 124, 139, 146, 147], "y"] = 0.0
    table.loc[[135, 136, 142], ["y", "wind"]] = np.nan
    table.loc[133, ["y", "wind"]] = 400.0
    model = Deployed(fl.fit(table, horizon=3, model=name, set=quick(name, **settings), **options), tmp_path)
    for end in [*range(121, 128), 138, *range(147, 151)]:  # Each stage of a long and a brief drop to zero.
        model.check(table[:end])


@pytest.mark.parametrize(
    ("freq", "length", "options"),
    [("D", 725, {"start": "2022-12-30", "holidays": "DE"}), ("MS", 80, {}), ("h", 400, {"start": "2022-10-13 12:00"})],
)
def test_the_calendar_is_worked_out_from_times(freq, length, options, tmp_path):
    holidays = options.pop("holidays", None)
    table = series(length, freq, tz="Europe/Berlin" if freq == "h" else None, **options)
    table["y"] += table.ds.dt.month + table.ds.dt.day / 3 + table.ds.dt.hour / 2
    model = Deployed(fl.fit(table, horizon=12, model="ridge", holidays=holidays), tmp_path)
    model.check(table, freq=freq)
    if holidays:
        late = series(60, start="2070-01-01")
        assert np.isnan(model.run(model.feed([late]))).all()


@pytest.mark.parametrize("name", FEATURES)
def test_calendar_features_over_four_centuries(name):
    days = np.arange("1801-01-01", "2203-01-01", dtype="datetime64[D]").astype("datetime64[us]").astype(np.int64)
    wall = days + np.random.default_rng(0).integers(86_400_000_000, size=len(days))
    found = formula_feature(name, torch.from_numpy(wall))
    np.testing.assert_allclose(found, FEATURES[name].compute(wall), atol=1e-12)


def test_the_stated_history_is_enough_and_masked_rows_are_ignored(tmp_path):
    table = series(3000)
    table["y"] += np.random.default_rng(0).normal(size=3000).cumsum() + 1e9
    model = Deployed(fl.fit(table, horizon=4, model="ridge"), tmp_path)
    feed, needed = model.feed([table]), model.about["history"]

    def last(count):
        return {name: values[:, -count - 4 * (name == "ds") :] for name, values in feed.items()}

    np.testing.assert_allclose(model.run(last(needed)), model.run(feed), rtol=0, atol=1e-5)
    model.check(table)
    masked = feed | {"mask": np.arange(2996)[None] >= 2996 - 9}
    np.testing.assert_allclose(model.run(masked), model.run(last(9)), rtol=0, atol=1e-5)
    assert np.abs(model.run(masked) - model.run(feed)).max() > 0.1
    assert np.isnan(model.run(feed | {"mask": feed["mask"] & False})).all()


def test_a_series_is_floored_at_zero_unless_it_has_been_negative(tmp_path):
    falling = series(60).assign(y=lambda table: np.linspace(59.5, 0.5, 60) + (table.y - 50) / 100)
    model = Deployed(fl.fit(falling, horizon=6, model="ridge"), tmp_path)
    assert model.check(falling).min() == 0
    assert model.check(falling.assign(y=falling.y - 1)).min() < -3


def test_a_gap_bounds_and_closed_rows(tmp_path):
    table = series(160).assign(open=lambda table: 1.0 * (table.ds.dt.day_of_week < 6), promo=np.arange(160) % 5 == 0)
    table = table.assign(y=(table.y + 4 * table.promo) * table.open, promo=table.promo * 1.0)
    table.loc[151:, "y"] = np.nan
    fitted = fl.fit(table, horizon=7, gap=2, min=43, max=57, open="open", known="promo", model="ridge")
    model = Deployed(fitted, tmp_path)
    found = model.run(model.feed([table]))[0]
    np.testing.assert_allclose(found, fitted.predict(table).iloc[:, 1:], atol=1e-4)
    assert {0, 43, 57} < set(found.ravel())


@pytest.mark.parametrize("name", ["ridge", "gru"])
def test_a_series_with_some_zeros_gets_exact_ones(name, tmp_path):
    table = series(900).assign(y=np.random.default_rng(0).poisson(1.2, 900) * 5.0)
    fitted = fl.fit(table, horizon=7, model=name, set=quick(name) and quick(name, max_steps=60))
    found = Deployed(fitted, tmp_path).check(table[:840])[0]
    fitted.forecaster.intervals.zeros[:] = 0
    assert fitted.predict(table[:840]).iloc[:, 1:].to_numpy()[found == 0].max() > 0.01


@pytest.mark.parametrize("name", ["ridge", "lstm"])
def test_a_regression_needs_no_target(name, tmp_path):
    table = series(120).assign(x=lambda table: table.y**2, kind=np.resize(["a", "b", "c"], 120))
    fitted = fl.fit(table, target="y", horizon=0, past=["x", "kind"], model=name, set=quick(name))
    model, ends = Deployed(fitted, tmp_path), [1, 2, 9, 120]
    found = model.run(model.feed([table[:end].drop(columns="y") for end in ends]))[:, 0]
    np.testing.assert_allclose(found, fitted.predict(table).iloc[np.subtract(ends, 1), 1:], atol=1e-4 * table.y.std())
    assert model.about["history"] == model.about["lookback"]
    no_history = {
        key: values[:, -1:][:1, : int(key != "mask")] for key, values in model.feed([table[:1], table]).items()
    }
    np.testing.assert_allclose(model.run(no_history)[:, 0], found[:1], rtol=1e-6)


class Flattening(torch.nn.Module):
    def __init__(self, sizes, count):
        super().__init__()
        self.count, self.linear = count, torch.nn.Linear(sizes.lookback * sizes.features, 6)

    def forward(self, rows):
        return self.linear(rows.reshape(self.count(rows), -1)).tanh()


def test_a_custom_network_exports_unless_it_fixes_the_batch_size(tmp_path):
    def fitted(count):
        return fl.fit(series(), horizon=3, model=fl.models.Custom(lambda sizes: Flattening(sizes, count), max_steps=5))

    with pytest.raises(fl.SettingError, match=r"x\.shape\[0\] rather than len"):
        fitted(len).export(tmp_path / "m.onnx")
    Deployed(fitted(lambda rows: rows.shape[0]), tmp_path).check(series())


class Repeat(WindowedSpec):
    """A model from another package, which repeats the values of a horizon ago."""

    name: ClassVar[str] = "repeat"

    def export_refusal(self):
        return None

    def fit(self, panel, task, context):
        spec = self.replace(lookback=task.horizon)
        return FittedRepeat(spec, spec.framing(task, Statistics.of(panel, task)))

    def restore(self, state, task, device):
        return FittedRepeat(self, self.restore_framing(state, task))


class FirstChannel(torch.nn.Module):
    def forward(self, batch):
        return batch.past[..., :1]


@dataclass
class FittedRepeat(Fitted):
    spec: Repeat
    framing: Framing

    def predict(self, panel, origins):
        batch, scale = Windows.of(panel, self.framing).gather(origins)
        return Prediction(scale.level[:, None] + scale.scale[:, None] * batch.past[..., 0])

    def graph(self):
        return ModelGraph(self.framing, FirstChannel())


def test_another_packages_model_exports_through_its_own_graph(tmp_path):
    Deployed(fl.fit(series(), horizon=7, model=Repeat(), clean="log"), tmp_path).check(series())


def test_columns_keep_their_names_whatever_they_are(tmp_path):
    table = series(90).rename(columns={"y": "风速 (m/s)"})
    names = ["mask", "quantiles", "_in0", "1", "a/b:c"]
    table[names] = np.random.default_rng(0).normal(size=(90, 5))
    model = Deployed(fl.fit(table, target="风速 (m/s)", horizon=2, model="ridge"), tmp_path)
    assert {each.name for each in model.session.get_inputs()} == {"风速 (m/s)", "mask_", "ds", *names}
    assert [each.name for each in model.session.get_outputs()] == ["forecast", "quantiles_"]
    content = (tmp_path / "m.onnx").read_bytes()
    assert str(ROOT).encode() not in content
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_several_targets_are_told_apart_by_an_input(tmp_path):
    table = series(90).assign(z=lambda table: 1000 - 9 * table.y)
    fitted = fl.fit(table, target=["y", "z"], horizon=2, model="ridge", set={"scaling": "series"})
    model, expected = Deployed(fitted, tmp_path), fitted.predict(table)
    long = pd.concat([table.melt("ds", var_name="target"), expected[["ds", "target"]]])
    found = model.run(model.feed([part for _, part in long.groupby("target")]))
    np.testing.assert_allclose(found.reshape(4, 4), expected.iloc[:, 2:], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "nearest"),
    [
        ("auto", {"members": "seasonal-naive,ridge,gru", "weights": "0.6,0.1,0.3", "max_steps": 5}, "gru"),
        ("auto", {"members": "seasonal-naive,naive"}, "ridge"),
        ("lightgbm", {}, "tft"),
        ("emd-dlinear", {}, "dlinear"),
        ("emd-lightgbm", {}, "ridge"),
        ("theta", {}, "ridge"),
    ],
)
def test_a_refusal_names_the_nearest_model_that_exports(name, settings, nearest, tmp_path):
    fitted = fl.fit(series(), horizon=2, lookback=14, model=name, set=settings or quick(name))
    with pytest.raises(fl.SettingError, match=f"^{name} is .* cannot be exported; fit model='{nearest}'"):
        fitted.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_disagrees_with_predict_is_not_written(tmp_path, monkeypatch):
    fitted = fl.fit(series(), horizon=2, model="ridge")
    earlier = fitted.export(tmp_path / "m.onnx").path.read_bytes()
    sound = calibration_graph.volatility
    monkeypatch.setattr(calibration_graph, "volatility", lambda *arguments: sound(*arguments) + 0.05)
    with pytest.raises(fl.SettingError, match="differs from predict"):
        fitted.export(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == earlier


def test_the_command_refuses_to_replace_its_model(tmp_path):
    fl.fit(series(), horizon=2, model="ridge", save=tmp_path / "m")
    result = CliRunner().invoke(app, ["export", str(tmp_path / "m"), "--onnx", str(tmp_path / "m")])
    assert result.exit_code == 2
    assert "one of the inputs" in result.output


def test_the_manuals_example_runs_with_numpy_and_onnxruntime_alone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/deployment.md").read_text()
    for line in re.findall(r"^foreloom (.*)", page.replace("\\\n", ""), re.MULTILINE):
        assert CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).exit_code == 0
    [code] = [each for each in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "import onnxruntime" in each]
    barred = "import sys; sys.modules.update(dict.fromkeys(['torch', 'foreloom', 'pandas', 'onnx']))\n"
    subprocess.run(
        [sys.executable, "-c", f"{barred}{code}\nnp.save('found', np.dstack([forecast, quantiles]))"], check=True
    )
    expected = fl.load("shops.foreloom").predict("examples/generated_shops.csv")
    np.testing.assert_allclose(np.load("found.npy").reshape(-1, 4), expected.iloc[:, 2:], rtol=0, atol=1e-4 * 50)


@pytest.mark.parametrize(("freq", "place"), [("SMS", "US"), ("WOM-1MON", None), ("D", "CN"), ("D", "GB")])
@pytest.mark.filterwarnings("ignore:Holidays in GB")
def test_uneven_periods_and_every_kind_of_holiday_are_in_the_graph(freq, place, tmp_path):
    times = pd.date_range(end="2024-03-30", periods=400, freq=freq)
    table = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(50, 5, 400)})
    fitted = fl.fit(table, horizon=9, model="ridge", holidays=place)
    assert {"(days in step)", "(working weekend day)", "(regional holiday)"} & set(fitted.schema.features)
    Deployed(fitted, tmp_path).check(table, freq=freq)
