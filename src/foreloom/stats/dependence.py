"""Sums of forecasts over periods and series, with intervals of their own.

Quantiles add up only if every error moves together. The half-width of a sum is √((1 − ρ)·Σr² + ρ·(Σr)²), where r
is the half-width of each part, and ρ is set so that held-out sums are covered as often as their parts were.
"""

from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.model import Prediction
from foreloom.core.totals import Layout

_FEWEST_SUMS = 10
_BISECTIONS = 14


def _half_widths(prediction: Prediction, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the (N, H) median, or else the point forecast, and each quantile's (Q, N, H) distance above it."""
    assert prediction.quantiles is not None
    centre = prediction.quantiles[..., levels.index(0.5)] if 0.5 in levels else prediction.point
    return centre, np.moveaxis(prediction.quantiles - centre[..., None], -1, 0)


def _joint(squares: Floats, sums: Floats, correlation: float) -> Floats:
    return np.sqrt((1 - correlation) * squares + correlation * sums**2)


class Dependence(NamedTuple):
    """The dependence among the errors in a total, as a correlation and a factor for each of Q quantiles."""

    correlations: Floats
    factors: Floats
    """The multiplier of a total's width, for where no correlation between 0 and 1 gives the right width."""

    @classmethod
    def complete(cls, levels: tuple[float, ...]) -> Self:
        """Return perfect correlation, under which quantiles are added. With no evidence, that errs on the wide side."""
        return cls(np.ones(len(levels)), np.ones(len(levels)))

    @classmethod
    def of(cls, layout: Layout, prediction: Prediction, actual: Floats, levels: tuple[float, ...]) -> Self | None:
        """Estimate the dependence from past forecasts and their outcomes, or return None if they are too few."""
        centre, widths = _half_widths(prediction, levels)
        seen = ~np.isnan(actual)
        errors, counts = np.where(seen, actual - centre, 0.0), layout.add(seen)
        # A stub of a period says little about whole ones.
        informative = counts >= max(np.median(counts[counts > 0]) / 2, 1) if seen.any() else counts > 0
        if informative.sum() < _FEWEST_SUMS:
            return None
        found, missed = cls.complete(levels), np.abs(layout.add(errors))
        for i, (level, width) in enumerate(zip(levels, np.abs(widths) * seen, strict=True)):
            squares, sums, share = layout.add(width**2), layout.add(width), abs(2 * level - 1)
            if (usable := informative & (sums > 0)).sum() < _FEWEST_SUMS:
                continue
            wanted = np.quantile(np.abs(errors[width > 0]) / width[width > 0], share)
            low, high = 0.0, 1.0
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                needed = np.quantile(missed[usable] / _joint(squares[usable], sums[usable], middle), share)
                low, high = (middle, high) if needed > wanted else (low, middle)
            found.correlations[i], found.factors[i] = middle, needed / wanted if wanted else 1.0
        return found

    def add(self, layout: Layout, prediction: Prediction, levels: tuple[float, ...]) -> Prediction:
        """Return the (W, P) totals of a prediction. The point forecast is the sum of its parts."""
        centre, widths = _half_widths(prediction, levels)
        spans = []
        for width, correlation, factor in zip(widths, *self, strict=True):
            sums = layout.add(width)
            spans.append(np.sign(sums) * factor * _joint(layout.add(width**2), sums, correlation))
        quantiles = layout.add(centre)[..., None] + np.stack(spans, axis=-1)
        return Prediction(layout.add(prediction.point), np.sort(quantiles, axis=-1))
