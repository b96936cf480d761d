"""Intervals that widen or narrow through a backtest, as the outcomes of earlier ones arrive."""

from dataclasses import replace

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio
from foreloom.core.quantiles import sides, tails
from foreloom.stats.intervals import reaches
from foreloom.stats.metrics import Outcomes

_SMALLEST_TAIL = 1e-4


def adapt(outcomes: Outcomes, cutoffs: Ints, low: Floats, high: Floats, rate: float) -> Outcomes:
    """Return the outcomes with each step's quantiles moved by adaptive conformal inference (Gibbs and Candès, 2021).

    A quantile aims at a tail probability. Each outcome that has arrived moves that aim by `rate` times the nominal
    tail less the share of series that fell in it. The half-width changes as a logistic distribution's would.
    """
    levels, steps = outcomes.levels, np.arange(outcomes.actual.shape[1])
    side, nominal = sides(levels), tails(levels)
    half_width = reaches(outcomes.point, outcomes.quantiles, levels)[1] * side
    ticks, counts = np.unique(cutoffs, return_counts=True)
    groups = np.split(np.argsort(cutoffs, kind="stable"), np.cumsum(counts)[:-1])
    surplus = np.zeros((len(ticks) + 1, len(steps), len(levels)))  # Running sums over the cutoffs.
    quantiles = outcomes.quantiles.copy()
    for i, (tick, rows) in enumerate(zip(ticks, groups, strict=True)):
        arrived = np.searchsorted(ticks, tick - steps - 1, side="right")
        aims = np.clip(nominal + rate * surplus[arrived, steps], _SMALLEST_TAIL, 0.5)
        growth = ratio(np.log(1 / aims - 1), np.log(1 / nominal - 1), 1.0) - 1
        issued = np.sort(quantiles[rows] + half_width[rows] * growth, axis=-1)
        quantiles[rows] = issued = issued.clip(low[rows, :, None], high[rows, :, None])
        actual = outcomes.actual[rows, :, None]
        missed = ratio(((actual - issued) * side > 0).sum(axis=0), (~np.isnan(actual)).sum(axis=0))
        surplus[i + 1] = surplus[i] + np.nan_to_num(nominal - missed)
    return replace(outcomes, quantiles=quantiles)
