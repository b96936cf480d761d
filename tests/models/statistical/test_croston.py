"""Croston's method and TSB, against hand-worked values and plain loops."""

import numpy as np
import pytest
from samples import panel_of

from foreloom.core.model import Context
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.models import TSB, Croston


def fit(spec, panel, train_end=10**6):
    return spec.fit(panel, Task(horizon=2), Context(Plan(train_end)))


def last(spec, values):
    panel = panel_of(values)
    return fit(spec, panel).predict(panel, panel.last_observed()).point[0]


@pytest.mark.parametrize("values", [[0, 4, 0, 0, 0, 2, 5, 0], [0, 4, np.nan, 0, 0, 0, 2, np.nan, np.nan, 5, 0]])
def test_by_hand_with_and_without_gaps(values):
    # The sizes 4, 2, 5 are smoothed to 4, 3, 4, and the intervals 2, 4, 1 to 2, 3, 2.
    assert last(Croston(alpha=0.5, variant="classic"), values) == pytest.approx([2, 2])
    assert last(Croston(alpha=0.5), values) == pytest.approx([1.5, 1.5])
    # The chance goes 0, 1/2, 1/4, 1/8, 1/16, 17/32, 49/64, 49/128.
    assert last(TSB(alpha=0.5, beta=0.5), values) == pytest.approx([4 * 49 / 128] * 2)


def plain(window, alpha, beta):
    """Return SBA's forecast and TSB's."""
    size = interval = chance = sales = waited = 0
    window = window[~np.isnan(window)]
    for steps, value in enumerate(window, 1):
        waited += 1
        chance += max(beta, 1 / steps) * ((value != 0) - chance)
        if value:
            sales += 1
            size += max(alpha, 1 / sales) * (value - size)
            interval, waited = interval + max(alpha, 1 / sales) * (waited - interval), 0
    return size / interval * (1 - alpha / 2 * (0 in window)) if sales else 0, size * chance


def test_every_origin_agrees_with_a_plain_loop():
    rng = np.random.default_rng(0)
    targets = [rng.poisson(rate, length) * 1.5 for rate, length in [(0.05, 90), (0.6, 70), (9, 50), (1, 1)]]
    for target in targets:
        target[1:][rng.random(len(target) - 1) < 0.15] = np.nan
    panel = panel_of(*targets)
    specs = Croston(alpha=0.2, lookback=40), TSB(alpha=0.2, beta=0.07, lookback=40)
    found = [fit(spec, panel).predict(panel, panel.origins(np.arange(211))).point[:, 1] for spec in specs]
    expected = [plain(each[: end + 1][-40:], 0.2, 0.07) for each in targets for end in range(len(each))]
    np.testing.assert_allclose(np.transpose(found), expected)


def test_rates_are_slow_for_steady_demand_quick_for_shifting_demand_and_chosen_on_the_training_rows():
    rng = np.random.default_rng(0)
    steady, shifting = rng.poisson(0.5, (30, 300)), rng.poisson(rng.choice([0.02, 2], (30, 10)).repeat(30, axis=1))
    slow, quick = (fit(TSB(), panel_of(*each)).spec for each in (steady, shifting))
    assert slow.beta <= 0.02 < 0.15 <= quick.beta
    assert fit(TSB(), panel_of(*np.hstack([steady, shifting])), train_end=299).spec == slow
    assert fit(TSB(alpha=0.77), panel_of(*shifting)).spec.alpha == 0.77
