"""Sparse MinT and the structure of a hierarchy, against dense algebra and hand-worked values."""

import numpy as np
import pytest
from samples import panel_of
from scipy.optimize import lsq_linear
from scipy.stats import gamma

from foreloom.stats.hierarchy.mint import MinT, reconciled_means
from foreloom.stats.hierarchy.sampled import Sampled, order_statistics
from foreloom.stats.hierarchy.structure import Hierarchy, NodePanel

NAN = np.nan
CROSSED = Hierarchy(("total", "a", "b", "a * b"), np.array([[0] * 6, [1, 1, 1, 2, 2, 2], [3, 4, 5, 3, 4, 5]]))
PAIR = Hierarchy(("total", "series"), np.array([[0, 0]]))


@pytest.mark.parametrize("seed", range(5))
def test_the_corrections_are_those_of_the_dense_formula(seed):
    rng, whole = np.random.default_rng(seed), np.vstack([CROSSED.summing.toarray(), np.eye(6)])
    values, variances = rng.normal(size=(12, 3, 4)), 10 ** rng.uniform(-2, 2, (12, 3))
    found = values[6:] + MinT(CROSSED.summing, variances[:6], variances[6:]).corrections(values[:6], values[6:])
    for step in range(3):
        weighted = whole.T / variances[:, step]
        expected = np.linalg.solve(weighted @ whole, weighted @ values[:, step])
        np.testing.assert_allclose(found[:, step], expected, atol=1e-6)


def test_a_mean_that_would_go_negative_is_held_and_the_others_take_its_share():
    means, variances = np.array([[2.0], [1.0], [9.0]]), np.ones((3, 1))
    bounds = np.zeros((2, 1)), np.full((2, 1), np.inf)
    found = reconciled_means(PAIR.summing, (means[:1], means[1:]), (variances[:1], variances[1:]), *bounds)
    expected = lsq_linear(np.array([[1.0, 1], [1, 0], [0, 1]]), means[:, 0], bounds=(0, np.inf)).x
    np.testing.assert_allclose(found[:, 0], [0, 5.5])
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)


def test_series_that_are_certain_do_not_move():
    mint = MinT(PAIR.summing, np.zeros((1, 2)), np.array([[0.0, 0.0], [0.0, 1.0]]))
    found = mint.corrections(np.full((1, 2, 1), 5.0), np.ones((2, 2, 1)))
    np.testing.assert_allclose(found[..., 0], [[0, 0], [0, 3]])


def test_a_node_that_repeats_a_lower_one_is_not_distinct():
    # Node 1 holds just node 3, and node 5 just one series.
    nested = Hierarchy(tuple("abcd"), np.array([[0] * 5, [1, 1, 2, 2, 2], [3, 3, 4, 4, 5]]))
    assert nested.distinct().tolist() == [0, 2, 3, 4]
    assert nested.among(np.array([2, 3])).distinct().tolist() == [2]


def test_a_sum_counts_members_that_have_begun_and_is_missing_where_an_open_one_is():
    prices, codes = np.array([1.0, 1, 1, 1, 1, 3, 3, NAN, 3]), np.array([1, 1, 1, 2, 2, 1, 2, 2, 2], np.int32)
    is_open = np.array([1.0, 1, 1, 0, 0, 1, 1, 1, 0])
    bottom = panel_of([1, 2, NAN, NAN, NAN], [10, 20, 30, NAN], starts=[0, 1], columns=(prices, codes, is_open))
    panel = NodePanel.of(bottom, PAIR, np.array([3]), open_flag=2)
    np.testing.assert_array_equal(panel.target[:5], [1, 12, NAN, 30, NAN])
    assert [each[:5].tolist() for each in panel.columns] == [[1, 2, 2, 1, 2], [1, 1, 0, 2, 2], [1, 1, 1, 1, 0]]
    assert panel.members_at(panel.origins(np.array([0, 1, 4, 5]))).tolist() == [1, 2, 2, 1]


def test_a_sampled_distribution_has_the_quantiles_and_chances_of_its_source():
    paths, zeros = gamma(3).ppf((np.arange(1000) + 0.5) / 1000)[None, None], np.zeros((1, 1))
    sampled = Sampled(low=zeros, high=zeros + np.inf, whole=zeros > 0, table=order_statistics(paths), means=zeros + 3)
    levels = [0.01, 0.1, 0.5, 0.9, 0.99, 0.9999]
    np.testing.assert_allclose(sampled.quantiles(levels)[0, 0], gamma(3).ppf(levels), rtol=0.04)
    assert sampled.above(5.0)[0, 0] == pytest.approx(gamma(3).sf(5), abs=0.002)
