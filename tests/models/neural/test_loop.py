import itertools
import math

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from samples import quick, series

import foreloom as fl
from foreloom.models.neural.training import schedule
from foreloom.models.neural.training.learner import Learner
from foreloom.models.neural.training.losses import step_losses
from foreloom.models.neural.training.schedule import rate_factor
from foreloom.models.neural.training.settings import TrainingSettings

TABLE = series(300)


def fit(settings=(), table=TABLE, **options):
    return fl.fit(table, horizon=3, model="lstm", set=quick("lstm", **{"max_steps": 60} | dict(settings)), **options)


def history(model):
    return model.forecaster.model.history


def after(steps, error):
    """A progress callback that raises after some steps."""
    count = itertools.count(1)

    def progress(report):
        if report.round is None and next(count) == steps:
            raise error

    return progress


def test_losses_match_hand_worked_values():
    errors, median = torch.tensor([[[0.5], [-3.0]]]), torch.tensor([0.5])
    assert step_losses("mse", errors, median).tolist() == [[0.25, 9]]
    assert step_losses("mae", errors, median).tolist() == [[0.5, 3]]
    assert step_losses("huber", errors, median).tolist() == [[0.125, 2.5]]
    pinball = step_losses("quantile", errors.expand(1, 2, 2), torch.tensor([0.1, 0.5]))
    assert pinball[0].tolist() == pytest.approx([0.05 + 0.25, 2.7 + 1.5])


def test_warm_restarts_match_pytorchs_with_a_decaying_peak():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    reference = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, T_0=200, T_mult=2)
    for step in range(1300):
        peak = 0.9 ** ((step >= 200) + (step >= 600))
        assert rate_factor(TrainingSettings(schedule="restarts"), step, 0.0, 0) == pytest.approx(
            peak * reference.get_last_lr()[0]
        )
        optimiser.step()
        reference.step()


def test_a_step_is_clipped_adamw(monkeypatch):
    torch.manual_seed(0)
    ours, theirs, x = torch.nn.Linear(3, 1), torch.nn.Linear(3, 1), torch.randn(8, 3)
    theirs.load_state_dict(ours.state_dict())
    monkeypatch.setattr(
        Learner, "_loss", lambda self, network, size: (size * network(x).square().sum(), torch.ones(()))
    )
    learner = Learner(ours, TrainingSettings(clip=0.5, weight_decay=0.1), (0.5,))
    optimiser = torch.optim.AdamW(theirs.parameters(), 0.01, (0.9, 0.99), weight_decay=0.1)
    for step, size in enumerate([100, 0.001, 5]):
        learner.step(size, 0.01, step)
        optimiser.zero_grad()
        (size * theirs(x).square().sum()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("seconds_a_step", [0.002, 0.05, 0.4])
def test_the_schedule_fits_itself_to_the_budget(monkeypatch, seconds_a_step):
    now, rates = [0.0], []

    def step(self, example, rate, taken):
        now[0] += seconds_a_step
        rates.append(rate)
        return 1.0

    losses = itertools.count(0, -1)
    monkeypatch.setattr(schedule.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Learner, "step", step)
    monkeypatch.setattr(Learner, "validate", lambda *_: next(losses))
    fit({"max_steps": 10**6, "refresh": 0, "batch_size": 1}, budget=8 if seconds_a_step < 0.01 else 60)
    assert 0.9 < now[0] / (8 if seconds_a_step < 0.01 else 60) <= 1
    assert rates[-1] < 0.01 * max(rates)


def test_early_stopping_restores_the_best_weights():
    noise = TABLE.assign(y=np.random.default_rng(0).normal(size=300))
    settings = {"max_steps": 2000, "rounds": 100, "patience": 2, "learning_rate": 0.03, "width": 32, "refresh": 0}
    model = fit(settings, noise)
    run = history(model)
    assert run.outcome == "stopped early"
    assert run.best_round == len(run.steps) - 3 == np.argmin(run.validation_loss)
    up_to_best = fit(settings | {"steps_taken": run.steps[: run.best_round + 1]}, noise)
    assert_frame_equal(model.predict(noise), up_to_best.predict(noise), check_exact=True)


def test_a_killed_run_resumes_to_the_same_model(tmp_path):
    with pytest.raises(SystemExit):
        fit(checkpoint=tmp_path / "c", progress=after(45, SystemExit))
    steps = []
    resumed = fit(checkpoint=tmp_path / "c", progress=steps.append)
    assert 0 < sum(each.label == "lstm" and each.round is None for each in steps) < 30
    assert_frame_equal(resumed.predict(TABLE), fit().predict(TABLE), check_exact=True)


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    fit(checkpoint=tmp_path / "c")
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(fl.FileError, match="other data, settings or seed"):
        fit(table=TABLE.assign(y=TABLE.y + 1), checkpoint=tmp_path / "c")
    assert (tmp_path / "c").read_bytes() == before


def test_ctrl_c_offers_the_best_model_so_far():
    with pytest.raises(fl.Interrupted) as stop:
        fit(progress=after(45, KeyboardInterrupt))
    model = stop.value.model
    assert history(model).outcome == "interrupted"
    assert 20 < sum(history(model).steps) < 45
    assert "interrupted" in model.notes[-1]
    assert_frame_equal(model.predict(TABLE), fl.fit(TABLE, config=model.config).predict(TABLE), check_exact=True)


def test_ctrl_c_ends_a_backtest():
    with pytest.raises(KeyboardInterrupt):
        fl.backtest(TABLE, horizon=3, models="lstm", set=quick("lstm"), progress=after(8, KeyboardInterrupt))


def test_training_recovers_from_a_nan_loss(monkeypatch):
    real, rates = Learner.step, []

    def step(self, example, rate, taken):
        rates.append(rate)
        if len(rates) == 25:
            next(self.network.parameters()).data.fill_(math.nan)
        return real(self, example, rate, taken)

    monkeypatch.setattr(Learner, "step", step)
    model = fit({"schedule": "constant"})
    assert history(model).recoveries == 1
    assert rates[25] == pytest.approx(rates[24] / 5)
    assert model.predict(TABLE).forecast.between(30, 70).all()


def test_a_hopeless_learning_rate_is_refused_with_the_fix():
    with pytest.raises(fl.SettingError, match=r"NaN or infinite.*try set=\{'learning_rate': 0\.001"):
        fit({"learning_rate": 1e37, "loss": "mse"})


def test_the_seed_matters():
    assert not fit(seed=1).predict(TABLE).equals(fit(seed=2).predict(TABLE))


def test_a_fit_works_inside_no_grad():
    with torch.no_grad():
        inside = fit()
    assert_frame_equal(inside.predict(TABLE), fit().predict(TABLE))


def test_an_absent_device_is_refused():
    with pytest.raises(fl.SettingError, match="'cuda:99' is not available"):
        fit(device="cuda:99")
