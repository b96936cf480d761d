from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import panel_of, quick, series

import foreloom as fl
from foreloom.core.task import Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics
from foreloom.decompose import CEEMDAN, VMD, Splitter
from foreloom.decompose.provider import Cache, CausalComponents, Recipe
from foreloom.models.registry import configure, describe

SIGNAL = 1e9 + series(400).y.to_numpy()
PANEL = panel_of(SIGNAL, -SIGNAL[:10])
METHOD = CEEMDAN(trials=3, modes=3)


def provider(methods=(METHOD,), drop=0, cache=None):
    return CausalComponents(Recipe(methods, 64, 0), drop, cache or Cache(), lambda _: None)


@pytest.fixture
def decomposed(monkeypatch):
    """Every window that has been decomposed."""
    seen, real = [], Splitter.__call__
    monkeypatch.setattr(
        Splitter, "__call__", lambda self, windows: seen.extend(map(bytes, windows)) or real(self, windows)
    )
    return seen


def test_an_origins_components_are_those_of_the_window_that_ends_there():
    parts = provider().gather(PANEL, PANEL.origins(np.array([200])), 20)[0]
    expected = fl.decompose.ceemdan(SIGNAL[137:201], trials=3, max_modes=3)[:, -20:].T - [0, 0, 0, SIGNAL[200]]
    np.testing.assert_allclose(parts[:, 1:], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("methods", "drop", "channels"), [((METHOD,), 0, 4), ((METHOD,), 2, 2), ((METHOD, VMD(modes=2)), 1, 5)]
)
def test_the_channels_a_model_reads_sum_to_the_target_it_reads(methods, drop, channels):
    task = Task(horizon=1, components=provider(methods).recipe.names[drop:])
    framing, origins = Framing(task, Statistics.of(PANEL, task), 20), PANEL.origins(np.array([30, 399, 405]))
    past = Windows.of(replace(PANEL, components=provider(methods, drop)), framing).gather(origins)[0].past
    raw = Windows.of(PANEL, framing).gather(origins)[0].past
    assert past.shape[-1] == 2 + channels
    np.testing.assert_allclose(past[..., 2:].sum(axis=-1), past[..., 0], atol=1e-5)
    assert np.allclose(past[..., 0], raw[..., 0]) == (drop == 0)


def test_a_window_is_decomposed_once_a_run_and_only_if_it_is_used(decomposed):
    table, models = series(3000), ["emd-ridge", "emd-lstm"]
    fl.backtest(table, horizon=2, models=models, set=quick("emd-lstm"), windows=3, refit=True)
    assert len(decomposed) == len(set(decomposed))
    decomposed.clear()
    fl.fit(table, horizon=2, model="emd-lstm", set=quick("emd-lstm"))
    assert 300 < len(decomposed) < 700


def test_a_full_cache_stops_growing_and_changes_nothing():
    origins, small = PANEL.origins(np.arange(400)), Cache(room=1)
    provider(cache=small).gather(PANEL, origins[:5], 20)
    np.testing.assert_array_equal(
        provider(cache=small).gather(PANEL, origins, 20), provider().gather(PANEL, origins, 20)
    )
    assert len(small.entries) == 5


def test_progress_is_reported_and_the_cache_goes_with_the_run():
    reports = []
    model = fl.fit(series(4000), horizon=1, model="emd-ridge", progress=reports.append)
    assert {report.label for report in reports} == {"emd"}
    assert model.forecaster.model.cache() is None


def test_a_name_with_settings_is_the_spec_that_python_builds():
    settings = {"ceemdan.trials": 3, "modes": 2, "vmd.modes": 4, "window": 64, "ceemdan.drop": 1, "ridge.penalty": 1}
    [spec] = configure(["ceemdan-vmd-ridge"], settings)
    methods = [CEEMDAN(trials=3, modes=2), VMD(modes=4)]
    assert spec == fl.models.Decomposed(model=fl.models.Ridge(penalty=1), methods=methods, window=64, drop=1)
    name, settings = describe(spec)
    assert configure([name], settings) == [spec]


def test_a_whole_label_scopes_a_setting_to_one_model():
    plain, prefixed = configure(["ridge", "emd-ridge"], {"emd-ridge.penalty": 2, "ridge.penalty": 1})
    assert (plain.penalty, prefixed.model.penalty) == (1, 2)


def test_the_components_reach_the_forecast_and_a_tfts_weights():
    table = series()
    assert not fl.forecast(table, horizon=2, model="emd-ridge").equals(fl.forecast(table, horizon=2, model="ridge"))
    assert "(emd 1)" in fl.fit(table, horizon=2, model="emd-tft", set=quick("emd-tft")).weights(table).past


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("ceemdan-naive", {}, "naive cannot read components"),
        ("ceemdan", {}, "needs a model after it"),
        ("vmd-vmd-ridge", {}, "only once"),
        ("ceemdan-rigde", {}, "did you mean 'ridge'"),
        ("emd-ridge", {"emd.trials": 3}, "no setting 'trials' for emd"),
        ("emd-ridge", {"window": 8}, "set={'window': 28}"),
        ("emd-ridge", {"drop": 7}, "leaves none"),
    ],
)
def test_a_wrong_prefix_or_setting_gets_the_fix(model, settings, message):
    with pytest.raises(fl.SettingError, match=message):
        fl.fit(series(), horizon=2, model=model, set=settings)


def test_the_table_of_a_whole_series_is_the_functions_result_and_is_refused_as_input(tmp_path):
    table = series(300)
    result = fl.components(table, out=tmp_path / "parts.csv", figure=tmp_path / "parts.png")
    expected = fl.decompose.ceemdan(table.y)
    assert list(result.table.columns[:3]) == ["ds", "y", "whole_imf1"]
    np.testing.assert_array_equal(result.table[result.names].T, expected)
    main = result.summary.sort_values("share").iloc[-1]
    assert main.period == pytest.approx(7, abs=0.2)
    assert (tmp_path / "parts.png").read_bytes().startswith(b"\x89PNG")
    assert len(result.plot().axes) == len(expected) + 1
    with pytest.raises(fl.ForeloomError, match=r"whole_imf1.*ceemdan-"):
        fl.forecast(tmp_path / "parts.csv", target="y", horizon=1)


@pytest.mark.parametrize("method", ["emd", "eemd", "ceemdan", "vmd"])
def test_a_causal_table_of_a_panel_with_gaps_sums_to_the_target_and_ignores_later_rows(method):
    table = pd.concat([series(n, seed=n).drop(index=[40, 41]).assign(unique_id=n) for n in (70, 90)])
    whole, early = (
        fl.components(part, method=method, causal=32).table for part in (table, table[table.ds < "2022-03-01"])
    )
    assert whole.causal_imf1.isna().sum() == 2 * 31
    np.testing.assert_allclose(whole.dropna().filter(like="causal_").sum(axis=1), whole.dropna().y)
    assert_frame_equal(whole[whole.ds < "2022-03-01"].reset_index(drop=True), early)
