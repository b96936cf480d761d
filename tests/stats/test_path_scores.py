"""The scores of paths, against their definitions written as loops."""

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.stats import norm

from foreloom.stats.path_scores import crps, energy_score, variogram_score


def energy_by_loops(paths, actual):
    seen = ~np.isnan(actual)
    draws = paths[seen].T
    apart = np.mean([np.linalg.norm(a - b) for a, b in permutations(draws, 2)])
    return np.mean([np.linalg.norm(draw - actual[seen]) for draw in draws]) - apart / 2


def variogram_by_loops(paths, actual):
    pairs = [(i, j) for i, j in combinations(np.flatnonzero(~np.isnan(actual)), 2) if j - i <= 24]
    root = lambda a, b: np.sqrt(np.abs(a - b))  # noqa: E731
    return np.mean([(root(actual[i], actual[j]) - root(paths[i], paths[j]).mean()) ** 2 for i, j in pairs])


@pytest.mark.parametrize(("steps", "samples", "level"), [(3, 2, 0), (5, 17, 1e9), (30, 12, 0)])
def test_each_score_equals_its_definition(steps, samples, level):
    rng = np.random.default_rng(steps)
    paths, actual = level + rng.gamma(2, size=(3, steps, samples)).round(1), level + rng.gamma(2, size=(3, steps))
    actual[0, 1] = np.nan
    windows = list(zip(paths, actual, strict=True))
    np.testing.assert_allclose(energy_score(paths, actual), [energy_by_loops(*each) for each in windows], rtol=1e-6)
    np.testing.assert_allclose(variogram_score(paths, actual), [variogram_by_loops(*each) for each in windows])
    of_steps = [energy_by_loops(paths[1, [step]], actual[1, [step]]) for step in range(steps)]
    np.testing.assert_allclose(crps(paths, actual)[1], of_steps, atol=1e-6)


def test_many_normal_draws_give_the_closed_form():
    paths, actual = np.random.default_rng(0).normal(size=(1, 1, 40_000)), np.array([[0.7]])
    expected = 0.7 * (2 * norm.cdf(0.7) - 1) + 2 * norm.pdf(0.7) - 1 / np.sqrt(np.pi)
    assert crps(paths, actual).item() == pytest.approx(expected, rel=0.02)
    assert energy_score(paths, actual).item() == pytest.approx(expected, rel=0.02)


def test_a_window_with_too_few_observed_steps_has_no_score():
    paths, actual = np.ones((2, 2, 4)), np.array([[np.nan, np.nan], [3.0, np.nan]])
    np.testing.assert_array_equal(energy_score(paths, actual), [np.nan, 2.0])
    assert np.isnan(variogram_score(paths, actual)).all()
