"""GooseSampler inside real Optuna studies."""

import math
import multiprocessing
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState, create_trial

from foreloom.core.errors import SettingError
from foreloom.search import GooseSampler

every_form = pytest.mark.parametrize("rules", ["repaired", "published", "article"])


@pytest.fixture(autouse=True)
def quiet():
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    yield
    optuna.logging.set_verbosity(level)


def run(objective, trials, *, count=None, direction="minimize", **settings):
    study = optuna.create_study(sampler=GooseSampler(trials, **settings), direction=direction)
    study.optimize(objective, n_trials=count or trials, catch=(MemoryError,))
    return study


def params(study):
    return [trial.params for trial in study.trials]


def distinct(study):
    return len({frozenset(each.items()) for each in params(study)})


def column(study, name):
    return np.array([each[name] for each in params(study)])


def sphere(trial):
    return sum((trial.suggest_float(name, 0, 1) - centre) ** 2 for name, centre in [("x", 0.2), ("y", 0.7), ("z", 0.9)])


def grid(trial):
    return trial.suggest_int("a", 1, 5) + trial.suggest_float("b", 0.1, 0.4, step=0.1)


def network(trial):
    """Every kind of parameter, a branch, a dependent range, failures and pruning. The least value is 0."""
    loss = (math.log10(trial.suggest_float("rate", 1e-5, 1e-1, log=True)) + 3) ** 2
    loss += (trial.suggest_float("dropout", 0, 0.5, step=0.05) - 0.2) ** 2
    width = trial.suggest_int("width", 16, 256, log=True)
    loss += math.log(width / 64) ** 2 + 0.01 * (trial.suggest_int("heads", 1, width // 8) != 4)
    trial.suggest_int("constant", 3, 3)
    if trial.suggest_categorical("cell", ["gru", None, "lstm", 7]) == "lstm":
        loss += 0.1 * (trial.suggest_int("layers", 1, 9, step=2) - 3) ** 2
    else:
        loss += 1
    if width > 200:
        raise MemoryError
    if loss > 3:
        raise optuna.TrialPruned
    return loss


@every_form
def test_every_value_lies_in_the_range_asked_for_even_past_the_budget(rules):
    study = run(network, 36, count=90, rules=rules)
    assert {trial.state for trial in study.trials} >= {TrialState.COMPLETE, TrialState.PRUNED}
    for trial in study.trials:
        assert type(trial.params["width"]) is int
        for name, distribution in trial.distributions.items():
            assert distribution._contains(distribution.to_internal_repr(trial.params[name]))


def test_the_search_finds_the_best_branch_of_a_mixed_space():
    assert np.median([run(network, 120, seed=seed).best_value for seed in range(5)]) < 0.03


@pytest.mark.parametrize(("rules", "bound"), [("repaired", 5e-4), ("article", 3e-3)])
def test_the_search_closes_in_on_a_shifted_minimum(rules, bound):
    # Random search's median at this budget is (3·ln 2 / (4π·120))^(2/3) = 0.012.
    assert np.median([run(sphere, 120, seed=seed, rules=rules).best_value for seed in range(5)]) < bound


def test_the_search_works_through_noise_when_most_trials_are_pruned():
    def regret(seed):
        rng = np.random.default_rng(seed)

        def objective(trial):
            trial.set_user_attr("truth", sphere(trial))
            early, final = trial.user_attrs["truth"] + rng.normal(0, 0.002, 2)
            trial.report(early, 1)
            if trial.should_prune():
                raise optuna.TrialPruned
            return final

        study = optuna.create_study(sampler=GooseSampler(90, seed=seed), pruner=optuna.pruners.PercentilePruner(5))
        study.optimize(objective, n_trials=90)
        assert len(study.get_trials(deepcopy=False, states=[TrialState.PRUNED])) > 45
        return study.best_trial.user_attrs["truth"]

    # Random search's median is 0.015 at this budget, even without noise.
    assert np.median([regret(seed) for seed in range(5)]) < 0.005


@every_form
def test_maximising_mirrors_minimising(rules):
    mirrored = run(lambda trial: -sphere(trial), 40, rules=rules, direction="maximize")
    assert params(mirrored) == params(run(sphere, 40, rules=rules))


def journal(path):
    return JournalStorage(JournalFileBackend(str(path)))


@every_form
def test_a_study_resumed_from_a_file_continues_exactly(rules, tmp_path):
    for count in (1, 2, 8, 4, 7):
        sampler = GooseSampler(18, population=3, rules=rules)
        study = optuna.create_study(
            storage=journal(tmp_path / "study"), sampler=sampler, study_name="s", load_if_exists=True
        )
        study.optimize(network, n_trials=count, catch=(MemoryError,))
    assert params(study) == params(run(network, 18, count=22, population=3, rules=rules))


def test_a_pickled_study_continues_exactly():
    study = pickle.loads(pickle.dumps(run(sphere, 30, count=15, seed=4, rules="article")))
    study.optimize(sphere, n_trials=15)
    assert params(study) == params(run(sphere, 30, seed=4, rules="article"))
    assert repr(study.sampler) == "GooseSampler(trials=30, population=12, seed=4, rules='article', stages=2)"


@every_form
def test_the_seed_alone_decides_and_global_generators_are_untouched(rules):
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    first, again, other = (params(run(sphere, 30, seed=seed, rules=rules)) for seed in (1, 1, 2))
    assert first == again != other
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


@every_form
def test_pruned_failed_and_infinitely_bad_trials_steer_nothing(rules):
    def ending(outcome):
        def objective(trial):
            value = sphere(trial)
            return value if trial.number % 3 == 0 else outcome(trial)

        return params(run(objective, 45, rules=rules))

    def prune(trial):
        trial.report(-1000, 1)
        raise optuna.TrialPruned

    assert ending(prune) == ending(lambda _: math.nan) == ending(lambda _: math.inf) != ending(lambda _: -1000)


@every_form
def test_the_search_stays_wide_while_nothing_has_finished(rules):
    study = run(lambda trial: sphere(trial) + math.inf, 72, rules=rules)
    assert np.ptp(column(study, "x")[48:]) > 0.7


@pytest.mark.parametrize("value", [-10.0, -math.inf])
def test_enqueued_defaults_lead_when_they_are_best(value):
    study = optuna.create_study(sampler=GooseSampler(60))
    study.enqueue_trial({"x": 0.9, "y": 0.1, "z": 0.1})
    study.optimize(lambda trial: sphere(trial) + (0 if trial.number else value), n_trials=60)
    assert np.median(column(study, "x")[30:]) == pytest.approx(0.9, abs=0.06)


def test_a_value_that_does_not_move_is_kept_to_the_last_digit():
    study = optuna.create_study(sampler=GooseSampler(60))
    study.enqueue_trial({"rate": 0.001})
    study.optimize(lambda trial: trial.suggest_float("rate", 1e-5, 1e-1, log=True) + trial.number + sphere(trial), 60)
    rates = column(study, "rate")[1:]
    assert set(rates[np.isclose(rates, 0.001, rtol=1e-9, atol=0)]) == {0.001}


def test_partly_enqueued_trials_are_completed_without_repeats():
    study = run(grid, 20, count=1)
    for _ in range(5):
        study.enqueue_trial({"b": 0.1 if study.trials[0].params["b"] > 0.1 else 0.4})
    study.optimize(grid, n_trials=5)
    assert distinct(study) == 6


@pytest.mark.filterwarnings("ignore:Fixed parameter")
@every_form
def test_enqueued_trials_may_be_partial_out_of_range_or_invalid(rules):
    def objective(trial):
        trial.suggest_categorical("cell", ["gru", "lstm"])
        trial.suggest_float("rate", 1e-5, 1e-1, log=True)
        trial.suggest_float("dropout", 0, 0.5)
        return trial.suggest_int("width", 16, 64)  # The trial that is out of range is the best.

    study = optuna.create_study(sampler=GooseSampler(30, rules=rules))
    for fixed in ({"rate": 5.0, "width": 8}, {"cell": "unknown"}, {"rate": "fast"}, {"dropout": 0.3}):
        study.enqueue_trial(fixed)
    study.optimize(objective, n_trials=30, catch=ValueError)
    assert [trial.number for trial in study.trials if trial.state == TrialState.FAIL] == [1, 2]
    assert study.trials[3].params["dropout"] == 0.3
    assert max(each["rate"] for each in params(study)[3:]) <= 0.1


def test_a_range_changed_on_resuming_applies_at_once():
    study = run(lambda trial: trial.suggest_float("x", 0, 1), 60, count=15)
    study.optimize(lambda trial: trial.suggest_float("x", -10, 0.5), n_trials=45)
    assert column(study, "x")[15:].max() <= 0.5
    assert study.best_value < -5


@every_form
def test_the_fine_stage_keeps_within_thirty_percent_of_the_coarse_stages_best(rules):
    def furthest(stages):
        # Later trials are all worse, and the best lie far apart, so only the box holds the moves in.
        study = optuna.create_study(sampler=GooseSampler(144, rules=rules, stages=stages))
        for x in [5.0] + [100.0] * 95:
            study.add_trial(create_trial(params={"x": x}, distributions={"x": FloatDistribution(0, 100)}, value=x))
        study.optimize(lambda trial: 1000 + trial.suggest_float("x", 0, 100), n_trials=48)
        return column(study, "x")[96:].max()

    assert 25 < furthest(stages=2) <= 35 + 1e-9 < furthest(stages=1)


def test_choices_have_no_order():
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        return trial.suggest_categorical("letter", list("abcde")) != "a"

    studies = [run(objective, 120, seed=seed, rules="article") for seed in range(5)]
    counts = Counter(letter for study in studies for letter in column(study, "letter")[36:])
    others = [counts[letter] for letter in "bcde"]
    assert counts["a"] > sum(others)
    assert max(others) < 2 * min(others)


def test_about_half_of_the_published_forms_trials_repeat_a_point():
    assert distinct(run(sphere, 240, rules="published", stages=1)) == pytest.approx(12 + 228 / 2, abs=20)


@pytest.mark.parametrize("seed", range(3))
def test_a_grid_is_exhausted_before_anything_repeats(seed):
    assert distinct(run(grid, 20, seed=seed)) == 20
    assert distinct(run(grid, 20, count=23, seed=seed)) == 20


@pytest.mark.parametrize("seed", range(3))
def test_neither_inactive_parameters_nor_failures_hide_a_repeat(seed):
    def objective(trial):
        if trial.suggest_categorical("model", ["tree", "net"]) == "tree":
            return trial.suggest_int("depth", 1, 4)
        width = trial.suggest_int("width", 1, 8)
        return math.nan if width == 8 else width

    study = optuna.create_study(sampler=GooseSampler(12, seed=seed))
    study.enqueue_trial({"model": "net", "width": 2})
    study.optimize(objective, n_trials=12)
    assert distinct(study) == 12


def test_a_trial_that_failed_between_suggestions_rules_out_no_region():
    study = optuna.create_study(sampler=GooseSampler(20))
    study.add_trial(create_trial(params={"a": 1}, distributions={"a": IntDistribution(1, 5)}, state=TrialState.FAIL))
    study.optimize(grid, n_trials=20)
    assert distinct(study) == 21


def test_trials_in_flight_differ_however_their_suggestions_interleave():
    study = run(grid, 20, count=2)
    flying = [study.ask() for _ in range(18)]
    for trial in flying:
        trial.suggest_int("a", 1, 5)
    for trial in reversed(flying):
        study.tell(trial, grid(trial))
    assert distinct(study) == 20


@every_form
def test_more_trials_than_geese_can_be_in_flight(rules):
    study = optuna.create_study(sampler=GooseSampler(60, population=4, rules=rules))
    for _ in range(6):
        for trial in reversed([study.ask() for _ in range(10)]):
            study.tell(trial, sphere(trial))
    assert study.best_value < min(trial.value for trial in study.trials[:10])


def test_threads_do_not_repeat_each_other():
    study = run(grid, 20, count=1)
    study.optimize(grid, n_trials=19, n_jobs=4)
    assert distinct(study) == 20


def test_processes_with_one_seed_share_a_study(tmp_path):
    study = optuna.create_study(storage=journal(tmp_path / "study"), sampler=GooseSampler(24))
    space = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(study.ask, space) for _ in range(8)]:
            future.result()
    assert distinct(study) == 8


def test_hyperband_does_not_split_the_flock():
    study = optuna.create_study(sampler=GooseSampler(40), pruner=optuna.pruners.HyperbandPruner(1, 27))

    def objective(trial):
        value = sphere(trial)
        trial.report(value, 1)
        trial.should_prune()
        return value

    study.optimize(objective, n_trials=40)
    assert params(study) == params(run(sphere, 40))


@every_form
@pytest.mark.parametrize("trials", [1, 2, 3, 13])
def test_tiny_budgets_can_be_overrun(rules, trials):
    study = run(sphere, trials, count=20, rules=rules, population=2)
    assert all(0 <= value <= 1 for each in params(study) for value in each.values())
    assert distinct(study) > 5


def test_several_objectives_are_refused():
    study = optuna.create_study(sampler=GooseSampler(), directions=["minimize", "maximize"])
    with pytest.raises(SettingError, match=r"2 objectives.*NSGAIISampler"):
        study.optimize(lambda trial: (sphere(trial), 0), n_trials=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trials": 0}, "trials=0.*1 or more"),
        ({"trials": 10.5}, "trials=10.5.*whole number"),
        ({"population": 1}, "population=1.*2 or more"),
        ({"seed": -1}, "seed=-1.*0 or more"),
        ({"seed": None}, "seed=None"),
        ({"rules": "repared"}, "did you mean 'repaired'"),
        ({"stages": 3}, "stages=3.*Use 2"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(SettingError, match=message):
        GooseSampler(**settings)
