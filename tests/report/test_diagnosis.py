"""Each diagnosis is made on data that has the fault, and not on data that lacks it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import quick, series
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.core.model import LeaderboardRow
from foreloom.core.training_history import History
from foreloom.report.diagnosis import diagnose
from foreloom.report.fit_record import Network


def kinds(result):
    return {each.kind for each in result.diagnoses}


def walk(length=1500, seed=0):
    return series(length).assign(y=500 + np.random.default_rng(seed).normal(size=length).cumsum())


def noisier(factor, rows=100):
    table = series(1000)
    table.loc[1000 - rows :, "y"] += np.random.default_rng(1).normal(0, factor, rows)
    return table


@pytest.mark.parametrize("seed", range(4))
def test_a_sound_forecast_gets_no_diagnosis(seed):
    table = series(700, seed=seed)
    assert fl.backtest(table, horizon=7, model="ridge").diagnoses == []
    assert fl.fit(table, horizon=7, model="ridge").diagnoses == []


@pytest.mark.parametrize("verb", [fl.fit, fl.backtest])
def test_a_random_walks_forecast_lags_and_gains_nothing(verb):
    found = {each.kind: each for each in verb(walk(), horizon=1, model="ridge").diagnoses}
    assert {"lag", "no gain"} <= set(found)
    assert found["lag"].model == "ridge" and "lookback=" in found["lag"].remedy


def test_a_baseline_is_faulted_only_where_the_other_beats_it():
    assert kinds(fl.fit(series(), horizon=7, model="naive")) == {"no gain"}
    assert "no gain" not in kinds(fl.fit(walk(300), horizon=1, season=1, model="naive"))


def test_an_input_that_leads_the_walk_cures_the_lag():
    table = walk().assign(lead=lambda each: each.y.diff().shift(-1).fillna(0))
    assert not kinds(fl.backtest(table, horizon=1, past="lead", model="ridge")) & {"lag", "no gain"}


def test_a_break_in_the_test_period_is_laid_to_the_series_and_narrows_the_intervals():
    result = fl.backtest(noisier(6), horizon=1, model="ridge")
    found = {each.kind: each.finding for each in result.diagnoses}
    assert "the series itself has changed" in found["shift"]
    assert f"held {result.scores.coverage[0]:.0%} of" in found["under-coverage"]


def test_an_input_that_changes_its_meaning_is_laid_to_the_model():
    driver = np.random.default_rng(2).normal(size=1000)
    table = series(1000).assign(x=driver, y=lambda each: each.y + 8 * driver * np.where(each.index < 900, 1, -1))
    [found] = [
        each for each in fl.backtest(table, horizon=1, known="x", model="ridge").diagnoses if each.kind == "shift"
    ]
    assert "did not last" in found.finding


def test_a_calm_test_period_is_said_to_flatter():
    table = series(1000)
    table.loc[:880, "y"] += np.random.default_rng(1).normal(0, 5, 881)
    assert any("flatter" in each.remedy for each in fl.backtest(table, horizon=1, model="ridge").diagnoses)


def test_a_fits_intervals_are_not_judged_on_the_rows_that_set_them():
    """Half of the validation rows are wild. Calibrated on all of them, the intervals would hold 80% exactly."""
    model = fl.fit(noisier(30, rows=50), horizon=1, model="seasonal-naive")
    own, late = model._evidence.outcomes["seasonal-naive"], slice(-50, None)
    assert (
        (own.quantiles[late, 0, 0] <= own.actual[late, 0]) & (own.actual[late, 0] <= own.quantiles[late, 0, -1])
    ).mean() < 0.6


@pytest.fixture(scope="module")
def sound():
    return fl.backtest(series(700), horizon=7, model="ridge")._evidence


FALLING = list(np.linspace(1, 0.5, 10))


@pytest.mark.parametrize(
    ("validation", "steps", "outcome", "changes", "expected"),
    [
        (FALLING, 300, "finished", {}, set()),
        ([1, 0.8, 0.7, 0.72, 0.75, 0.8, 0.85, 0.9, 0.9, 0.9], 300, "stopped early", {}, {"overfitting"}),
        ([1, 0.8, 0.7, 0.71, 0.71, 0.72, 0.7, 0.71, 0.72, 0.71], 30, "stopped early", {}, set()),
        (FALLING, 30, "finished", {}, {"cut short"}),
        (FALLING, 30, "finished", {"replayed": True}, set()),
        (FALLING, 300, "finished", {"training_values": 999}, {"little data"}),
        (FALLING, 300, "finished", {"leaderboard_rows": (LeaderboardRow("tft", note="no time"),)}, {"cut short"}),
    ],
)
def test_training_curves_are_read(sound, validation, steps, outcome, changes, expected):
    history = History([steps] * 10, FALLING, validation, int(np.argmin(validation)), 0, outcome)
    network = Network("tft", fl.models.TFT(max_steps=3000, lookback=28), history, 1.0)
    fit = replace(sound.fits["ridge"], **{"networks": (network,), "training_values": 5000} | changes)
    assert {each.kind for each in diagnose(replace(sound, fits={**sound.fits, "ridge": fit}))} == expected


def test_a_real_network_overfits_noise_on_too_little_data():
    noise = pd.Series(np.random.default_rng(0).normal(size=260))
    settings = {"max_steps": 400, "patience": 20, "width": 16, "dropout": 0, "weight_decay": 0, "learning_rate": 0.01}
    model = fl.fit(noise, horizon=4, lookback=32, model="lstm", set=settings | {"average_weights": False})
    assert {"overfitting", "little data"} <= kinds(model)
    [axes] = model.plot_training().axes
    assert list(axes.lines[1].get_ydata()) == model.forecaster.model.history.validation_loss


def test_a_real_budget_cuts_training_short_and_its_replay_is_not_blamed():
    table, settings = series(1500), quick("lstm", max_steps=100_000, patience=50, learning_rate=1e-4)
    fl.fit(table, horizon=7, model="lstm", set=quick("lstm", max_steps=2))  # The first fit pays for imports.
    model = fl.fit(table, horizon=7, model="lstm", set=settings, budget=0.7)
    assert "cut short" in kinds(model)
    assert "cut short" not in kinds(fl.fit(table, **model.config))


@pytest.mark.parametrize("verb", ["forecast", "backtest", "audit", "tune --trials 3"])
def test_the_command_line_tells_a_diagnosis_with_its_remedy(verb, tmp_path):
    walk(800).to_csv(tmp_path / "walk.csv", index=False)
    line = [*verb.split(), str(tmp_path / "walk.csv"), "--horizon", "1", "--model", "ridge"]
    shown = CliRunner().invoke(app, line, catch_exceptions=False)
    assert "Diagnosis: The forecast lags the last value" in shown.stderr and "Remedy: Add inputs" in shown.stderr
    assert "Diagnosis" not in shown.stdout


def test_models_with_one_fault_share_its_remedy_and_name_one_baseline(tmp_path):
    walk().to_csv(tmp_path / "walk.csv", index=False)
    options = "--horizon 1 --season 1 --model a=ridge --model b=ridge --set b.lookback=5"
    told = CliRunner().invoke(app, ["backtest", str(tmp_path / "walk.csv"), *options.split()]).stderr
    assert told.count("moves from the last value") == 2 and told.count("Remedy: Add inputs that lead") == 1
    assert "than naive" in told and "than seasonal-naive" not in told
