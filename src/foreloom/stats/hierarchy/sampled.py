"""A distribution that is known only from a sample of paths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.stats.distributions.distribution import Distribution, scores_of

KEPT_SCORES = np.linspace(-3.0, 3.0, 31)
"""The normal scores at which a sample's quantiles are kept. Beyond them the tails go on as they began."""
_TAIL_SPAN = 4


def order_statistics(paths: Floats) -> Floats:
    """Return the (N, H, K) quantiles of (N, H, S) paths at the kept scores."""
    from scipy.special import ndtr

    last = paths.shape[-1] - 1
    ranks = (ndtr(KEPT_SCORES) * (last + 1) - 0.5).clip(0, last)
    below, ordered = ranks.astype(np.intp), np.sort(paths, axis=-1)
    return ordered[..., below] + (ranks - below) * (ordered[..., np.minimum(below + 1, last)] - ordered[..., below])


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampled(Distribution):
    """Quantiles lie on straight lines, in normal scores, between those of the sample."""

    table: Floats
    """(N, H, K) The quantiles at `KEPT_SCORES`."""
    means: Floats
    """(N, H) The means, which are known exactly."""

    def mean(self) -> Floats:
        return self.means

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self.draws(scores_of(levels))

    def _unbounded(self, scores: np.ndarray) -> Floats:
        last = len(KEPT_SCORES) - 1
        places = (scores - KEPT_SCORES[0]) / (KEPT_SCORES[1] - KEPT_SCORES[0])
        places = np.broadcast_to(places, (*self.low.shape, scores.shape[-1]))
        start = np.where(places >= last, last - _TAIL_SPAN, places.clip(0).astype(np.intp))
        span = np.where((places < 0) | (places >= last), _TAIL_SPAN, 1)
        first, second = (np.take_along_axis(self.table, each, -1) for each in (start, start + span))
        return first + (places - start) / span * (second - first)
