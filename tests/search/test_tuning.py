import os
import signal
import subprocess
import sys
import time
import tomllib
from collections import Counter

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from pandas.testing import assert_frame_equal
from samples import MODELS, quick, series, turbine, weather_runs

import foreloom as fl
from foreloom.models.neural.training.learner import Learner
from foreloom.models.registry import find
from foreloom.models.windowed import WindowedSpec
from foreloom.runtime.executor import open_pool
from foreloom.search import runner
from foreloom.search.spaces import apply, default_values, read_space

TABLE = series(300)
LEARNED = [name for name, spec in MODELS.items() if issubclass(spec, WindowedSpec) and name != "chronos2"]
RATES = {"learning_rate": (1e-5, 3e-2, "log")}


def tune(table=TABLE, **options):
    return fl.tune(table, **{"horizon": 2, "model": "ridge", "trials": 12} | options)


def stored(path):
    return optuna.load_study(study_name="foreloom", storage=JournalStorage(JournalFileBackend(str(path)))).trials


@pytest.fixture
def orders(monkeypatch):
    """Every training that has been ordered."""
    seen, real = [], runner.run_trial
    monkeypatch.setattr(runner, "run_trial", lambda problem, order: seen.append(order) or real(problem, order))
    return seen


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr("foreloom.runtime.executor.available_cores", lambda: 2)


@pytest.mark.parametrize("name", [*LEARNED, "emd-ridge", "ceemdan-gru"])
def test_every_learned_model_can_be_tuned_in_its_own_space(name):
    settings = {
        key: value for key, value in quick(name).items() if key in ("max_steps", "max_trees", "trials", "window")
    }
    result = tune(TABLE[:120], model=name, trials=2, set=settings, lookback=16)
    assert result.trials.outcome.tolist() == ["finished"] * 2
    assert set(fl.search.default_space(name)) - {"lookback"} <= set(result.trials.columns)
    assert result.scores.model.tolist() == [f"{name} (tuned)", f"{name} (defaults)", "naive", "seasonal-naive"]


def test_the_hybrids_space_is_the_articles_and_widths_suit_the_heads():
    spec, space = find("transformer-lstm"), fl.search.default_space("transformer-lstm")
    ends = {name: (each.low, each.high) for name, each in space.items() if name != "width"}
    assert ends == {
        "learning_rate": (1e-5, 5e-3),
        "layers": (1, 6),
        "heads": (4, 16),
        "lstm_width": (32, 256),
        "dropout": (0.1, 0.5),
        "batch_size": (16, 128),
    }
    assert default_values(spec, space)["width"] == spec.width
    assert apply(spec, {"width": 50, "heads": 7}).width == 56


def test_the_first_trial_is_listed_with_its_presets_values():
    spec = fl.models.TransformerLSTM(preset="paper", dropout=0.3)
    values = default_values(spec, fl.search.default_space("transformer-lstm"))
    assert (values["learning_rate"], values["layers"], values["dropout"]) == (0.001, 3, 0.3)


def test_a_space_comes_from_python_or_a_config_and_may_extend_the_default():
    text = """
        inherit = true
        lookback = [7, 14]
        ceemdan.trials = {low = 2, high = 8}
        penalty = {low = 0.1, high = 1, log = true}
    """
    python = {"inherit": True, "lookback": [7, 14], "ceemdan.trials": (2, 8), "penalty": (0.1, 1, "log")}
    space = read_space(find("ceemdan-ridge"), tomllib.loads(text))
    assert space == read_space(find("ceemdan-ridge"), python)
    assert space["penalty"] == optuna.distributions.FloatDistribution(0.1, 1, log=True)
    assert "covariate_penalty" in space
    assert list(read_space(find("ridge"), {"lookback": [7]})) == ["lookback"]


def test_the_defaults_come_first_hopeless_trials_stop_and_the_best_are_trained_in_full(orders, tmp_path, capfd):
    settings = quick("lstm", max_steps=500, batch_size=32)
    result = tune(model="lstm", set=settings, space=RATES, trials=14, sampler="random", study=tmp_path / "s")
    assert capfd.readouterr() == ("", "")
    assert orders[0].spec.learning_rate == fl.models.LSTM().learning_rate
    trials = result.trials
    assert set(trials.query("trial > 3 and learning_rate < 3e-4").outcome) == {"stopped"}
    assert {order.spec.max_steps for order in orders[:14]} == {200}
    assert {order.spec.max_steps for order in orders[14:]} == {500}
    assert set(trials.dropna(subset="full_loss").trial) == {0, *trials.nsmallest(3, "loss").trial}
    assert result.loss == trials.full_loss.min()
    assert trials.best.is_monotonic_decreasing
    assert all(trial.intermediate_values and trial.user_attrs["outcome"]["seconds"] for trial in stored(tmp_path / "s"))


def test_the_search_never_sees_the_test_period_and_a_later_backtest_skips_what_it_saw(tmp_path):
    result = tune(
        save_config=tmp_path / "best.toml", save=tmp_path / "m", figure=tmp_path / "f.png", out=tmp_path / "t.csv"
    )
    altered = tune(TABLE.assign(y=TABLE.y.mask(TABLE.index >= 270, 0.0)))
    assert_frame_equal(*(each.trials.drop(columns="seconds") for each in (result, altered)))
    assert result.config["tuned_until"] == str(TABLE.ds[269].date())
    later = fl.backtest(TABLE, config=tmp_path / "best.toml", windows=50)
    assert later.forecasts.cutoff.min() > TABLE.ds[269]
    assert_frame_equal(fl.load(tmp_path / "m").predict(TABLE), fl.forecast(TABLE, config=tmp_path / "best.toml"))
    assert len(pd.read_csv(tmp_path / "t.csv")) == 12
    with pytest.raises(fl.DataError, match="no cutoff lies after"):
        fl.backtest(TABLE[:250], config=result.config)


def test_importance_finds_the_setting_that_matters():
    result = tune(
        space={"penalty": (1e-4, 1e3, "log"), "calendar_inputs": [True, False]},
        trials=40,
        sampler="random",
        table=TABLE[["y"]],
    )
    assert result.importance["penalty"] > 0.7
    assert sum(result.importance.values()) == pytest.approx(1)


def test_trials_clean_their_inputs_as_a_fit_does():
    spiked = TABLE.assign(y=TABLE.y.mask((TABLE.index % 23 == 0) & TABLE.index.isin(range(40, 190)), 0.0))
    plain, repaired = (tune(spiked, trials=1, clean=clean).loss for clean in ([], ["zeros"]))
    assert repaired < plain


def test_a_repeated_setting_is_not_trained_again(orders):
    result = tune(space={"lookback": [7, 14]}, sampler=optuna.samplers.RandomSampler(0))
    assert len(result.trials) == 12
    assert len(orders) == 3


@pytest.mark.parametrize("sampler", ["goose", "goose-published", "goose-article", "tpe", "cmaes", "random"])
def test_a_study_is_extended_without_repeating_its_trials(sampler, tmp_path, orders):
    first = tune(sampler=sampler, study=tmp_path / "s", trials=4).trials
    second = tune(sampler=sampler, study=tmp_path / "s", trials=8).trials
    assert second.loss[:4].tolist() == first.loss.tolist()
    assert second.loss.nunique() == len(orders) == 8
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


def test_a_diverging_or_starved_trial_fails_alone(monkeypatch):
    real = Learner.step

    def step(self, example, rate, taken):
        if self.settings.learning_rate == 0.02:
            raise MemoryError
        return real(self, example, rate, taken)

    monkeypatch.setattr(Learner, "step", step)
    result = tune(
        model="lstm", set=quick("lstm", loss="mse", max_steps=60), space={"learning_rate": [1e37, 0.02, 0.01]}, trials=4
    )
    failed = result.trials.query("outcome == 'failed'").set_index("learning_rate").reason
    assert "NaN or infinite" in failed[1e37]
    assert failed[0.02] == "MemoryError"
    assert len(failed) == 2


def test_a_study_cut_off_at_any_byte_finishes_the_same(tmp_path):
    whole = tune(study=tmp_path / "whole", trials=5).trials.drop(columns="seconds")
    journal = (tmp_path / "whole").read_bytes()
    for cut in [0, 5, 60, *np.random.default_rng(0).integers(len(journal), size=20)]:
        (tmp_path / "cut").write_bytes(journal[:cut])
        assert_frame_equal(tune(study=tmp_path / "cut", trials=5).trials.drop(columns="seconds"), whole)
        assert Counter(trial.state.name for trial in stored(tmp_path / "cut")) == {"COMPLETE": 5}


def test_a_finished_search_trains_nothing_more(tmp_path, monkeypatch):
    options = {
        "model": "lstm",
        "set": quick("lstm", max_steps=20),
        "space": RATES,
        "trials": 3,
        "study": tmp_path / "s",
    }
    first = tune(**options)
    monkeypatch.setattr(Learner, "step", None)
    assert_frame_equal(tune(**options).scores, first.scores)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_after_kill_9_the_workers_go_and_the_same_command_finishes_the_rest(tmp_path):
    series(3000).to_csv(tmp_path / "data.csv", index=False)
    line = "tune data.csv --horizon 2 --model ridge --trials 40 --study s --workers 2"
    command, study = [sys.executable, "-m", "foreloom", *line.split()], tmp_path / "s"
    options = {"cwd": tmp_path, "env": os.environ | {"OMP_NUM_THREADS": "2"}}
    with subprocess.Popen(command, **options) as process:
        while process.poll() is None and (not study.exists() or study.read_bytes().count(b'"outcome"') < 3):
            time.sleep(0.01)
        with pytest.raises(fl.FileError, match="Another search"):
            tune(study=study)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert process.returncode == -signal.SIGKILL
    subprocess.run(command, check=True, capture_output=True, **options)
    assert Counter(trial.state.name for trial in stored(study)) == {"COMPLETE": 40}
    assert not [each for each in workers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": TABLE.assign(y=TABLE.y + 1)}, "other data"),
        ({"horizon": 3}, r"horizon 2 \(now 3\)"),
        ({"space": {"inherit": True, "lookback": (8, 20)}}, r"range of lookback 8 to 336, log \(now 8 to 20\)"),
        ({"set": {"scaling": "series"}}, r"setting scaling not set \(now series\)"),
        ({"model": "dlinear"}, r"model ridge \(now dlinear\)"),
    ],
)
def test_a_study_of_something_else_is_refused_with_the_difference(options, message, tmp_path):
    tune(study=tmp_path / "s", trials=2)
    before = (tmp_path / "s").read_bytes()
    with pytest.raises(fl.FileError, match=message):
        tune(study=tmp_path / "s", **options)
    assert (tmp_path / "s").read_bytes() == before


@pytest.mark.parametrize("content", [b"ds,y\n1,2", b"notes", b'{"op_code":0,"study_name":"theirs"}\n{"op'])
def test_a_file_that_is_not_a_study_is_left_alone(content, tmp_path):
    (tmp_path / "s").write_bytes(content)
    with pytest.raises(fl.FileError, match="not a foreloom study"):
        tune(study=tmp_path / "s")
    assert (tmp_path / "s").read_bytes() == content


def test_the_budget_bounds_the_whole_search(monkeypatch):
    now, real = [0.0], Learner.step

    def step(*arguments):
        now[0] += 0.1
        return real(*arguments)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Learner, "step", step)
    result = tune(model="lstm", set={"width": 4, "batch_size": 128}, space=RATES, trials=500, budget=60)
    assert 3 < len(result.trials) < 500
    assert 40 < now[0] <= 60


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "naive"}, "nothing to tune"),
        ({"sampler": "gose"}, "did you mean 'goose'"),
        ({"space": {"penality": (1, 2)}}, "did you mean 'penalty'"),
        ({"space": {"penalty": (2, 1)}}, "low the smaller"),
        ({"space": {"lookback": (0, 9)}}, "'lookback' cannot be 0"),
        ({"space": {}}, "empty"),
        ({"model": "lstm", "space": {"loss": ["mse", "mae"]}}, "cannot be compared"),
        ({"windows": 3}, "takes split="),
    ],
)
def test_a_wrong_search_is_refused_with_the_fix(options, message):
    with pytest.raises(fl.SettingError, match=message):
        tune(**options)


@pytest.mark.usefixtures("two_cores")
def test_workers_give_the_backtest_that_one_process_gives():
    alone, pooled = (fl.backtest(TABLE, horizon=2, models="ridge", windows=3, refit=True, workers=n) for n in (1, 2))
    assert_frame_equal(alone.forecasts, pooled.forecasts)


@pytest.mark.usefixtures("two_cores")
def test_workers_share_the_cores_and_one_that_dies_takes_only_its_own_job():
    with open_pool("shared", 8, None) as pool:
        assert pool.size == 2
        dying = pool.submit(lambda _, code: os._exit(code), 1)
        living = pool.submit(lambda shared, name: (shared, os.environ[name]), "OMP_NUM_THREADS")
        assert isinstance(dying.exception(), pool.lost)
        assert living.result() == ("shared", "1")
        assert list(pool.map(lambda _, job: job + 1, range(5))) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("change", ["known", "past", "known table", "issues", "intervals", "nothing"])
def test_resumed_test_scores_follow_all_that_the_test_reads(change, tmp_path):
    table = turbine(12)
    late = table.ds >= table.ds.iloc[-20]

    def scores(changed, **more):
        wind = table.assign(wind=table.wind.mask(late & changed, 1.0))
        plain, runs = table.drop(columns="wind"), weather_runs(table)
        runs.loc[(runs.issued == runs.issued.max()) & changed, "nwp"] = 1.0
        data, options = {
            "past": (wind, {}),
            "known": (wind, {"known": "wind"}),
            "known table": (plain, {"known_file": wind.drop(columns="y")}),
            "issues": (plain, {"known_file": runs, "issued": "issued"}),
            "intervals": (plain, {"intervals": "adaptive" if changed else "fixed", "adaptive_rate": 0.1}),
            "nothing": (plain, {}),
        }[change]
        return tune(data, trials=1, **options, **more).scores

    before, resumed = (scores(changed, study=tmp_path / "a.study") for changed in (False, True))
    assert_frame_equal(resumed, scores(True))
    assert resumed.equals(before) == (change == "nothing")
