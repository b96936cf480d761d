"""Distributions against SciPy's, and the copula against dependence that is known."""

import numpy as np
import pytest
from samples import panel_of
from scipy import stats

from foreloom.core.task import Task
from foreloom.stats.distributions.anchored import Anchored, Shape
from foreloom.stats.distributions.copula import Copula, PathSampler, Places
from foreloom.stats.distributions.demand import Demand, DemandModel, slow_share
from foreloom.stats.distributions.dependence import HeldOutErrors
from foreloom.stats.distributions.distribution import SCORES
from foreloom.stats.distributions.intermittent import Intermittent

LEVELS = (0.1, 0.5, 0.9)
NORMAL = Shape(SCORES)


def frame(shape, whole=False, low=-np.inf, high=np.inf):
    return {"low": np.full(shape, low), "high": np.full(shape, high), "whole": np.full(shape, whole)}


def anchored(anchors, size=(1, 1), shape=NORMAL, **bounds):
    anchors = np.broadcast_to(anchors, (*size, 3))
    return Anchored(anchors=anchors, levels=LEVELS, shape=shape, **frame(size, **bounds))


def test_normal_anchors_give_the_normal_distribution():
    truth = stats.norm(50, 10)
    found = anchored(truth.ppf(LEVELS))
    levels = [0.001, 0.03, 0.25, 0.5, 0.77, 0.999]
    np.testing.assert_allclose(found.quantiles(levels)[0, 0], truth.ppf(levels))
    assert found.mean()[0, 0] == pytest.approx(50)
    assert [found.above(x)[0, 0] for x in (35, 50, 72)] == pytest.approx(truth.sf([35, 50, 72]), abs=1e-3)


def test_a_bound_holds_a_real_mass():
    truth = stats.norm(5, 10)
    found = anchored(truth.ppf(LEVELS), low=0.0)
    assert found.above(0)[0, 0] == pytest.approx(truth.sf(0), abs=1e-3)
    assert (found.above(-1)[0, 0], found.above(1e6)[0, 0]) == (1, 0)
    assert found.mean()[0, 0] == pytest.approx(truth.expect(lambda x: max(x, 0)), rel=1e-3)
    draws = found.draws(np.random.default_rng(0).normal(size=(1, 1, 100_000)))
    assert (draws == 0).mean() == pytest.approx(truth.cdf(0), abs=0.005)


@pytest.mark.parametrize("truth", [stats.lognorm(0.7), stats.t(3), stats.uniform()], ids=["skewed", "heavy", "short"])
def test_the_tails_and_the_mean_are_learned_from_held_out_values(truth):
    held_out = anchored(truth.ppf(LEVELS), (8000, 5), Shape.usual())
    shape = Shape.of(held_out, truth.rvs((8000, 5), random_state=0), 8000)
    found, levels = anchored(truth.ppf(LEVELS), shape=shape), np.array([0.01, 0.03, 0.3, 0.75, 0.97, 0.99])
    np.testing.assert_allclose(truth.cdf(found.quantiles(levels)[0, 0]), levels, atol=0.008)
    np.testing.assert_array_equal(found.quantiles(LEVELS)[0, 0], truth.ppf(LEVELS))
    assert found.mean()[0, 0] == pytest.approx(truth.mean(), abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_never_cross_and_counts_are_whole_within_their_bounds(seed):
    rng = np.random.default_rng(seed)
    anchors = np.sort(rng.normal(3, 4, (20, 4, 3)).round(), axis=-1)
    shape = Shape.of(anchored(anchors, (20, 4), Shape.usual()), rng.normal(3, 4, (20, 4)), 20)
    found = anchored(anchors, (20, 4), shape, whole=True, low=0.5, high=7.5)
    assert (np.diff(found.quantiles(np.linspace(1e-6, 1 - 1e-6, 101))) >= 0).all()
    draws = found.draws(rng.normal(size=(20, 4, 200)))
    assert set(np.unique(draws)) == set(range(1, 8))


def intermittent(rate, dispersion, lingering=0.0, unit=1.0, size=(1, 1), pausing=1e-12, skipped=0.0):
    model = DemandModel(pausing=pausing, resuming=0.1)
    step = np.broadcast_to(np.arange(1.0, size[1] + 1), size)
    later = model.switches(step)[0]
    numbers = {"rate": rate, "dispersion": dispersion, "lingering": lingering, "unit": unit, "skipped": skipped}
    return Intermittent(
        model=model,
        step=step,
        paused=1 - (1 - later) * (1 - lingering) * (1 - skipped),
        **{name: np.full(size, float(value)) for name, value in numbers.items()},
        **frame(size, whole=unit == 1, low=0.0),
    )


@pytest.mark.parametrize(("rate", "dispersion"), [(0.02, 1.1), (0.3, 1.001), (4, 3), (20, 8), (400, 5)])
def test_counts_follow_the_negative_binomial(rate, dispersion):
    truth, levels = stats.nbinom(rate / (dispersion - 1), 1 / dispersion), [0.01, 0.3, 0.5, 0.9, 0.99]
    found = intermittent(rate, dispersion)
    np.testing.assert_allclose(found.quantiles(levels)[0, 0], truth.ppf(levels), atol=rate > 100)
    assert found.above(round(rate))[0, 0] == pytest.approx(truth.sf(round(rate)), abs=0.003)
    assert found.mean()[0, 0] == pytest.approx(rate)


def places(series, ticks=1, groups=None):
    numbers = np.repeat(np.arange(series), ticks)
    groups = np.ones((len(numbers), 1), dtype=np.int64) if groups is None else np.c_[numbers * 0 + 1, groups[numbers]]
    return Places(np.tile(np.arange(ticks) * 100, series), numbers + 1, numbers, groups)


def paths(distribution, copula, where, samples):
    sampler = PathSampler(copula, distribution.low.shape[1], 1, samples, 0)
    return np.concatenate([each for _, each in sampler.chunks(distribution, where, slice(None))])


@pytest.mark.parametrize("unit", [1.0, 37.5])
def test_paths_of_demand_keep_each_steps_distribution_through_pauses(unit):
    demand = intermittent(2 * unit, 3 * unit, 0.3, unit, (1, 12), pausing=0.03, skipped=0.4)
    drawn = paths(demand, Copula.usual(1), places(1), 60_000)
    np.testing.assert_allclose(drawn.mean(axis=-1), demand.mean(), rtol=0.03)
    for value in (0, 1.2 * unit, 5.2 * unit):
        np.testing.assert_allclose((drawn > value).mean(axis=-1), demand.above(value), atol=0.008)


def test_the_scatter_and_the_pauses_of_demand_are_learned():
    rng, selling = np.random.default_rng(0), np.ones((600, 1), dtype=bool)
    for _ in range(227):
        selling = np.c_[selling, np.where(selling[:, -1], rng.random(600) > 0.02, rng.random(600) < 0.1)]
    values = rng.poisson(3.0, selling.shape) * selling
    panel = panel_of(*values[:, :200])
    demand = Demand.at(panel, panel.last_observed(), Task(horizon=28))
    model = DemandModel.of(
        np.where(selling[:, 199:200], 2.6, 1.7) + np.zeros(28), demand, values[:, 200:] * 1.0, panel.last_observed()
    )
    assert model.pausing == pytest.approx(0.02, rel=0.3)
    assert model.resuming == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize("size", [1, 20])
def test_rare_but_large_orders_keep_their_share_of_zeros(size):
    rng = np.random.default_rng(0)
    values = (rng.random((100, 228)) < 0.25) * (1 + rng.poisson(3 * size, (100, 228)))
    panel = panel_of(*values[:, :200])
    demand = Demand.at(panel, panel.last_observed(), Task(horizon=28))
    model = DemandModel.of(np.full((100, 28), values.mean()), demand, values[:, 200:] * 1.0, panel.last_observed())
    assert model.skipping > 0.9


def test_zeros_by_the_clock_are_not_intermittent_demand():
    rng, hours = np.random.default_rng(0), np.arange(24 * 60) % 24
    assert slow_share(panel_of(rng.uniform(1, 9, len(hours)) * ((hours > 7) & (hours < 17))), 24) == 0
    assert slow_share(panel_of(*rng.poisson(0.3, (5, 400))), 7) == 1
    assert slow_share(panel_of(*rng.poisson([[0.2], [9], [9], [9]], (4, 400))), 7) == 0.25
    assert slow_share(panel_of(rng.integers(-1, 2, 400) * (rng.random(400) < 0.3)), 7) == 0


def fitted_paths(errors, distribution, where, series):
    """Paths at one origin, from the copula of (series × ticks, H) held-out values."""
    copula = HeldOutErrors(distribution, errors, where, 1).copula
    first = np.flatnonzero(where.ticks == 0)
    assert len(first) == series
    return paths(distribution[first], copula, where.take(first), 4000)


STANDARD = stats.norm.ppf(LEVELS)


@pytest.mark.parametrize("kind", ["noise", "walk", "level"])
def test_sums_and_ramps_vary_as_the_held_out_errors_did(kind):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1500, 12))
    errors = {"noise": noise, "walk": noise.cumsum(axis=1), "level": noise + 0.6 * rng.normal(size=(1500, 1))}[kind]
    distribution = anchored(errors.std(axis=0)[:, None] * STANDARD, errors.shape)
    drawn = fitted_paths(errors, distribution, places(1, 1500), 1)[0].T
    assert drawn.sum(axis=1).std() == pytest.approx(errors.sum(axis=1).std(), rel=0.07)
    assert np.diff(drawn).std() == pytest.approx(np.diff(errors).std(), rel=0.07)


def test_a_few_series_keep_each_pairs_own_correlation():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(300, 4)), rng.normal(size=(4, 300, 4))
    loadings = np.array([0.9, 0.9, -0.7, 0.0])[:, None, None]
    errors = (loadings * shared + np.sqrt(1 - loadings**2) * own).reshape(-1, 4)
    drawn = fitted_paths(errors, anchored(STANDARD, errors.shape), places(4, 300), 4)
    expected = np.outer(loadings, loadings)
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(np.corrcoef(drawn.reshape(4, -1)), expected, atol=0.08)


def test_many_series_share_the_errors_of_their_group_though_most_values_are_zero():
    rng, groups = np.random.default_rng(0), np.arange(60) % 3 + 1
    scores = 0.3 * rng.normal(size=(40, 6)) + 0.5 * rng.normal(size=(4, 40, 6))[groups]
    scores = (scores + np.sqrt(1 - 0.34) * rng.normal(size=(60, 40, 6))).reshape(-1, 6)
    demand = intermittent(0.3, 1.001, size=scores.shape)
    counts = demand.draws(scores[..., None])[..., 0]
    drawn, real = fitted_paths(counts, demand, places(60, 40, groups), 60), counts.reshape(60, -1)
    for members in (groups == 1, groups > 0):
        assert drawn[members].sum(axis=0).std() == pytest.approx(real[members].sum(axis=0).std(), rel=0.15)


def test_a_series_has_the_same_draws_with_or_without_the_others():
    distribution, where = anchored(STANDARD, (500, 8)), places(500)
    together = paths(distribution, Copula.usual(1), where, 300)
    np.testing.assert_allclose(
        paths(distribution[400:401], Copula.usual(1), where.take(slice(400, 401)), 300), together[400:401], atol=1e-5
    )
