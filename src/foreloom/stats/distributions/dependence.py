"""Fitting a copula to held-out errors.

Zeros, bounds and skew weaken the correlation that errors show, by an amount that no formula gives. So the copula is
fitted, paths are drawn from it, and its aim is corrected by how far their errors' correlations miss the real ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio
from foreloom.stats.distributions.copula import MOST_SHARED, Copula, PathSampler, Places
from foreloom.stats.distributions.correlation import USUAL_WEIGHTS, correlations, distance, fit_weights
from foreloom.stats.distributions.distribution import Distribution, normal_weights

_CORRECTIONS, _LARGEST_CORRECTION = 4, 0.7
_SIMULATED_VALUES, _MOST_SAMPLES = 300_000, 64
_MOST_STEPS = 32
"""Correlations are measured among at most this many of the horizon's steps."""
_FEW_SERIES, _MOST_FACTORS = 40, 8
"""Up to this many series, each pair's own correlation is measured too."""
_LARGEST_ERROR = 5.0
_PRIOR_WINDOWS = 1.0


class Correlations(NamedTuple):
    """What some errors show, or what a copula is to have."""

    steps: Floats
    """(pairs of steps,) Within a series."""
    across: Floats
    """(pairs of steps,) Within the part of the errors that series share."""
    groups: Floats
    """(G,) At the same step, between two series of one group, in each grouping."""
    series: Floats
    """(identities, identities) At the same step, for each pair of a few series. It is empty where they are many."""


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Calibrated forecasts of the validation rows, beside what happened."""

    distribution: Distribution
    actual: Floats
    places: Places
    season: int

    @cached_property
    def copula(self) -> Copula:
        """The dependence that these errors show. It is fitted only when it is first needed."""
        copula = Copula.usual(self.places.groups.shape[1])
        if self._usable.sum() < 2:
            return copula
        wanted = seen = self._measured(self.actual[:, self._steps, None])
        samples = int(np.clip(_SIMULATED_VALUES // self.actual.size, 1, _MOST_SAMPLES))
        for _ in range(_CORRECTIONS):
            copula = self._nearest(wanted)
            sampler = PathSampler(copula, self.actual.shape[1], self.season, samples, 0)
            chunks = sampler.chunks(self.distribution[:, self._steps], self.places, self._steps)
            drawn = self._measured(np.concatenate([paths for _, paths in chunks]))
            wanted = Correlations._make(map(_corrected, self._implied(copula), seen, drawn))
        return self._nearest(wanted)

    @cached_property
    def _steps(self) -> Ints:
        """Neighbouring steps are taken in pairs, since how closely they move together matters most."""
        horizon = self.actual.shape[1]
        if horizon <= _MOST_STEPS:
            return np.arange(horizon)
        firsts = (np.linspace(0, 1, _MOST_STEPS // 2) ** 1.5 * (horizon - 2)).astype(np.int64)
        return np.unique([firsts, firsts + 1])

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        first, second = np.triu_indices(len(self._steps), 1)
        return first, second

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The (N, steps, 1) mean and standard deviation of each forecast."""
        part = self.distribution[:, self._steps]
        scores = np.linspace(-3, 3, 13)
        weights = normal_weights(scores)
        mean = part.mean()[..., None]
        return mean, np.sqrt((part.draws(scores) - mean) ** 2 @ weights)[..., None]

    @cached_property
    def _usable(self) -> np.ndarray:
        """(N, steps) Where a value was observed and the forecast left it in doubt."""
        mean, spread = (each[..., 0] for each in self._moments)
        return ~np.isnan(self.actual[:, self._steps]) & (spread > 1e-12 * np.abs(mean))

    @cached_property
    def _periods(self) -> float:
        """The number of stretches of the validation period that do not overlap."""
        return float(np.ptp(self.places.ticks) + 1) / self.actual.shape[1] + 1

    @cached_property
    def _cells(self) -> list[Ints]:
        """For each grouping, a number for each forecast that it shares with those of its group from the same tick."""
        ticks, alone = self.places.ticks, -np.arange(len(self.actual))
        keys = (np.where(groups > 0, groups, alone) for groups in self.places.groups.T)
        return [np.unique([ticks, key], axis=1, return_inverse=True)[1].ravel() for key in keys]

    @cached_property
    def _identities(self) -> int:
        """The size of the matrix of the series' correlations, or 0 if there is none."""
        highest = int(self.places.identities.max())
        return highest + 1 if 1 < highest <= _FEW_SERIES else 0

    def _products(self, errors: Floats) -> Correlations:
        """Return the sums of the products of (N, steps, S) errors, for every pair that `Correlations` describes."""

        def gram(values: Floats) -> Floats:
            flat = values.swapaxes(0, 1).reshape(values.shape[1], -1)
            return flat @ flat.T

        sums = [_summed(errors, cells) for cells in self._cells]
        within, series = gram(errors), np.zeros((self._cells[0].max() + 1, self._identities, errors[0].size))
        if self._identities:
            series[self._cells[0], self.places.identities] = errors.reshape(len(errors), -1)
        groups = np.array([(each**2).sum() - np.trace(within) for each in sums])
        return Correlations(
            within, gram(sums[0]) - within, groups, gram(series) if self._identities else np.zeros((0, 0))
        )

    @cached_property
    def _counts(self) -> Correlations:
        return self._products(self._usable[..., None].astype(np.float64))

    def _measured(self, values: Floats) -> Correlations:
        """Errors are taken from each forecast's mean and not from their own, so a shared bias counts as dependence."""
        (mean, spread), usable = self._moments, self._usable[..., None]
        errors = np.where(usable, ratio(values - mean, np.broadcast_to(spread, values.shape), 0.0), 0.0)
        errors = errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
        errors *= ratio(usable.sum(axis=(0, 2)), (errors**2).sum(axis=(0, 2)), 0.0)[:, None] ** 0.5
        steps, across, groups, series = (
            ratio(*pair, 0.0) for pair in zip(self._products(errors), self._counts, strict=True)
        )
        sizes, shared = np.sqrt(np.diag(series)), np.diag(across)
        # How far series change together between two steps is measured directly, as it is far smaller than either step.
        across = 1 - ratio((shared[:, None] + shared) / 2 - across, np.full(across.shape, groups[0]), 1.0)
        return Correlations(steps[self._pairs], across[self._pairs], groups, ratio(series, np.outer(sizes, sizes), 0.0))

    @cached_property
    def _overlap(self) -> Floats:
        """(G, G) Of the pairs in one group of the first grouping, the share that are also in one of the second."""
        usable = self._usable.astype(np.float64)

        def pairs(first: Ints, second: Ints) -> float:
            both = np.unique(first * len(first) + second, return_inverse=True)[1]
            return float((_summed(usable, both) ** 2).sum() - usable.sum())

        counts = np.array([[pairs(first, second) for second in self._cells] for first in self._cells])
        return ratio(counts, np.diag(counts)[:, None], 0.0)

    def _between(self, copula: Copula) -> Floats:
        """Return the matrix of the series' correlations that the groups' factors give."""
        groups = np.zeros((self._identities, len(copula.shares)), dtype=np.int64)
        groups[self.places.identities] = self.places.groups
        return ((groups[:, None] == groups) & (groups > 0)) @ copula.shares

    def _implied(self, copula: Copula) -> Correlations:
        first, second = (self._steps[each] + 1 for each in self._pairs)
        own, shared = (correlations(weights, first, second, self.season) for weights in (copula.own, copula.shared))
        groups, series = self._overlap @ copula.shares, np.zeros((0, 0))
        if self._identities:
            series = self._between(copula) + copula.loadings @ copula.loadings.T
        share = self._shared_variance(copula)
        return Correlations(share * shared + (1 - share) * own, shared, groups, series)

    def _shared_variance(self, copula: Copula) -> float:
        further = (copula.loadings**2).sum(axis=1)[self.places.identities].mean() if self._identities else 0.0
        return float(((self.places.groups > 0) @ copula.shares).mean() + further)

    def _nearest(self, wanted: Correlations) -> Copula:
        """Return the copula that comes nearest to some correlations, or to the usual ones where they are unsure."""
        counts, usual = self._counts, Copula.usual(len(wanted.groups))
        copula = replace(usual, shares=self._shares(wanted.groups, usual.shares))
        if self._identities:
            copula = self._with_loadings(copula, wanted.series)
        if not len(wanted.steps):
            return copula
        first, second = (self._steps[each] + 1 for each in self._pairs)
        windows = self._periods * len(np.unique(self.places.series)) ** 0.5
        # Each distance between steps weighs the same, so the few pairs of neighbours count as much as the many others.
        apart = np.log2(second - first).astype(np.int64)
        trust = ratio(counts.steps[self._pairs], np.bincount(apart, counts.steps[self._pairs])[apart], 0.0) * windows
        aim, nothing = distance(wanted.steps), np.zeros(len(first))
        shared = both = fit_weights(aim, 10 * trust, first, second, self.season, USUAL_WEIGHTS, nothing, 1.0)
        if wanted.groups[0] > 0:
            pairs = min(
                counts.groups[0] / self._usable.shape[1], self._periods * len(np.unique(self.places.series)) ** 2
            )
            sure = 1 / (1 / self._periods + 1 / (pairs * wanted.groups[0] ** 2))
            shared = fit_weights(
                distance(wanted.across),
                trust / windows * sure,
                first,
                second,
                self.season,
                both,
                nothing,
                1.0,
            )
        share = self._shared_variance(copula)
        fixed = share * correlations(shared, first, second, self.season)
        own = fit_weights(aim, 10 * trust, first, second, self.season, both, fixed, 1 - share)
        return replace(copula, own=own, shared=shared)

    def _shares(self, wanted: Floats, usual: Floats) -> Floats:
        """Return the shares, none negative, that give these correlations within the groups of each grouping."""
        shares, pairs = np.zeros(len(wanted)), self._counts.groups
        for _ in range(50):
            for i in np.flatnonzero(pairs > 0):
                shares[i] = max(shares[i] + wanted[i] - self._overlap[i] @ shares, 0.0)
        trust = pairs[0] / (pairs[0] + _PRIOR_WINDOWS * self._usable.shape[1])
        shares = usual + trust * (shares - usual)
        return shares * MOST_SHARED / max(shares.sum(), MOST_SHARED)

    def _with_loadings(self, copula: Copula, wanted: Floats) -> Copula:
        """Give a few series each pair's own correlation, as far as it departs from the groups' beyond chance."""
        plain, apart = self._between(copula), ~np.eye(len(wanted), dtype=np.bool_) & (self._counts.series > 0)
        independent = (
            np.minimum(self._counts.series / self._usable.shape[1], self._periods) * self._usable.shape[1] ** 0.5
        )
        chance = ratio((1 - plain**2) ** 2, independent, np.inf)
        real = max(float(((wanted - plain) ** 2 - chance)[apart].mean()), 0.0) if apart.any() else 0.0
        if not real:
            return replace(copula, loadings=np.zeros((len(wanted), 0)))
        aim = plain + np.where(apart, real / (real + chance) * (wanted - plain), 0.0)
        np.fill_diagonal(aim, np.abs(aim * apart).max(axis=1))
        for _ in range(30):  # This is principal axis factoring.
            values, vectors = np.linalg.eigh(aim)
            loadings = vectors[:, -_MOST_FACTORS:] * np.sqrt(values[-_MOST_FACTORS:].clip(0))
            np.fill_diagonal(aim, np.minimum((loadings**2).sum(axis=1), MOST_SHARED))
        loadings *= np.sqrt(ratio(np.diag(aim), (loadings**2).sum(axis=1), 0.0))[:, None]
        loadings[0] = loadings[1:].mean(axis=0)  # A new series is taken to be an average one.
        return replace(copula, shares=0 * copula.shares, loadings=loadings)


def _summed(values: Floats, cells: Ints) -> Floats:
    """Return the sum of the rows in each cell."""
    order = np.argsort(cells, kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(cells[order], prepend=-1)))


def _corrected(implied: Floats, seen: Floats, drawn: Floats) -> Floats:
    """Return the correlations to aim for, given that a copula with the `implied` ones gave `drawn` and not `seen`."""
    change = (distance(seen) - distance(drawn)).clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
    return (1 - np.exp(distance(implied) + change)).clip(-0.99, 0.9995)
