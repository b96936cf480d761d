"""Forecasts and paths that add up over a hierarchy, made from those that each node got by itself."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, ratio
from foreloom.core.errors import SettingError
from foreloom.core.model import Prediction
from foreloom.core.panel import Origins
from foreloom.core.task import Task
from foreloom.pipeline.paths import Paths
from foreloom.pipeline.steps.step import Forecasts, Limits
from foreloom.pipeline.widening import Widening
from foreloom.stats.distributions.distribution import Distribution
from foreloom.stats.hierarchy.mint import MinT, reconciled_means
from foreloom.stats.hierarchy.sampled import KEPT_SCORES, Sampled, order_statistics
from foreloom.stats.hierarchy.structure import Hierarchy, NodePanel

_FEWEST_PATHS, _USUAL_PATHS = 200, 1000
_USUAL_VALUES, _MOST_VALUES = 100_000_000, 1_000_000_000
"""The paths of all bottom series are held together. Fewer are drawn to stay near the first of these sizes."""
_BLOCK_VALUES = 2_000_000
_RECENT_STEPS = 8
_DOUBT_OF_CLOSED = 3.0
"""A node's error is taken to be this many times its closed members' share, as they may be its largest ones."""
_MOST_SCALING = 3.0
"""Paths that would have to be multiplied by more than this to reach their mean are shifted instead."""


class Cohort(NamedTuple):
    """The forecasts of all nodes from one origin."""

    nodes: Ints
    """The place of each node's forecast among all forecasts, with the bottom series last."""
    hierarchy: Hierarchy
    informative: Ints
    """The upper nodes whose own forecasts count. The others repeat a lower node, or lack recent values."""

    @property
    def bottom(self) -> Ints:
        return self.nodes[self.hierarchy.upper :]

    @property
    def upper(self) -> Ints:
        """The places of the informative nodes' forecasts."""
        return self.nodes[self.informative]

    @property
    def summing(self) -> Any:
        """The matrix that adds the bottom series up to the informative nodes."""
        return self.hierarchy.summing[self.informative]


@dataclass(frozen=True, eq=False)
class Reconciliation:
    """The forecasts that N nodes got by themselves, and the means that they have once they add up."""

    cohorts: list[Cohort]
    base: Paths
    widening: Widening
    base_means: Floats
    """(N, H) The mean that each node got by itself."""
    variances: Floats

    @classmethod
    def of(cls, base: Forecasts, paths: Paths, factors: Floats | None, *, keeps_points: bool) -> Self:
        """Return the reconciliation of forecasts that hold every node at each origin.

        `factors` widen each level. With `keeps_points`, the point forecasts stand for the means, as a baseline's must.
        """
        panel, origins = base.panel, base.origins
        assert isinstance(panel, NodePanel)
        cohorts = list(_cohorts(panel, origins, panel.well_observed(origins, max(paths.season, _RECENT_STEPS))))
        widening = Widening.of(base, factors)
        means, variances = widening.moments(base.distribution)
        closed = (base.distribution.low == base.distribution.high) * 1.0
        for cohort in cohorts:  # A node's own forecast does not know which of its members will be closed.
            shares = cohort.summing @ closed[cohort.bottom] / cohort.hierarchy.sizes[cohort.informative, None]
            variances[cohort.upper] += (_DOUBT_OF_CLOSED * shares * means[cohort.upper]) ** 2
        return cls(cohorts, paths, widening, base.prediction.point if keeps_points else means, variances)

    def bottom_up(self) -> Self:
        """Return the form in which the upper nodes' own forecasts count for nothing."""
        return replace(self, cohorts=[each._replace(informative=each.informative[:0]) for each in self.cohorts])

    @cached_property
    def means(self) -> Floats:
        """The (N, H) means that add up."""
        base_means, distribution, means = self.base_means, self.base.distribution, np.empty(self.base_means.shape)
        for cohort in self.cohorts:
            upper, bottom, summing = cohort.upper, cohort.bottom, cohort.summing
            for steps in _blocks(base_means.shape[1], 20 * len(cohort.nodes)):
                own = base_means[bottom, steps]
                if len(upper):
                    pairs = [(each[upper, steps], each[bottom, steps]) for each in (base_means, self.variances)]
                    bounds = distribution.low[bottom, steps], distribution.high[bottom, steps]
                    own = reconciled_means(summing, pairs[0], pairs[1], *bounds)
                means[cohort.nodes, steps] = cohort.hierarchy.add_up(own)
        return means

    def distribution(self, chosen: Ints) -> Sampled:
        """Return the distribution that the paths give each of the chosen forecasts."""
        own, horizon = self.base.distribution, self.means.shape[1]
        table = np.empty((*self.means.shape, len(KEPT_SCORES)))
        low, high = np.empty_like(self.means), np.empty_like(self.means)
        whole = np.empty(self.means.shape, dtype=np.bool_)
        for cohort in self.cohorts:
            nodes, bottom, add_up = cohort.nodes, cohort.bottom, cohort.hierarchy.add_up
            low[nodes], high[nodes] = add_up(own.low[bottom]), add_up(own.high[bottom])
            whole[nodes] = add_up(~own.whole[bottom] * 1.0) == 0
            samples = _affordable(_USUAL_PATHS, len(bottom) * horizon)
            room = np.empty((len(bottom), horizon, samples), np.float32)
            for steps, paths in self._bottom_paths(cohort, room, 0):
                sums = add_up(paths.reshape(len(bottom), -1))
                table[nodes, steps] = order_statistics(sums.reshape(len(nodes), -1, samples))
        sampled = Sampled(low=low, high=high, whole=whole, table=table, means=self.means)
        return sampled if np.array_equal(chosen, np.arange(len(table))) else sampled[chosen]

    def paths(self, chosen: Ints, steps: slice, samples: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        """Yield a few of the chosen forecasts at a time, with their (n, steps, samples) paths."""
        from scipy import sparse

        cohorts = [each for each in self.cohorts if np.isin(each.nodes, chosen).any()]
        bottom, horizon = np.concatenate([each.bottom for each in cohorts]), self.means.shape[1]
        shape = len(bottom), horizon, max(samples, _FEWEST_PATHS)
        if (size := math.prod(shape)) > _MOST_VALUES:
            raise SettingError(
                "too-many-paths",
                "The paths of this hierarchy have {size:,} values, and the limit is {limit:,}; use fewer `samples`, "
                "fewer `windows` or a shorter `horizon`.",
                size=size,
                limit=_MOST_VALUES,
            )
        # What is kept is each path's distance from a value near it, as single precision would blur large counts.
        centres, kept, start = np.rint(self.means[bottom]), np.empty(shape, np.float32), 0
        for cohort in cohorts:
            own = slice(start, start := start + len(cohort.bottom))
            for part, paths in self._bottom_paths(cohort, kept[own], seed):
                kept[own, part] = paths - centres[own, part, None]
        blocks = [sparse.vstack([each.hierarchy.summing, sparse.eye_array(len(each.bottom))]) for each in cohorts]
        places = np.empty(len(self.means), dtype=np.int64)
        places[np.concatenate([each.nodes for each in cohorts])] = np.arange(sum(len(each.nodes) for each in cohorts))
        summing, limits = sparse.block_diag(blocks, format="csr"), self.base.distribution[bottom, steps]
        width = limits.low.shape[1]
        for part in _blocks(len(chosen), width * samples):
            rows = summing[places[chosen[part]]]
            members = np.unique(rows.indices)
            sums = np.zeros((rows.shape[0], width * samples))
            for some in (members[each] for each in _blocks(len(members), width * samples)):
                values = kept[some, steps, :samples] + centres[some, steps, None]
                values.clip(limits.low[some, :, None], limits.high[some, :, None], out=values)
                sums += rows[:, some] @ values.reshape(len(some), -1)
            yield part, sums.reshape(-1, width, samples)

    def _bottom_paths(self, cohort: Cohort, drawn: np.ndarray, seed: int) -> Iterator[tuple[slice, Floats]]:
        """Yield a few steps at a time, with the reconciled (B, steps, S) paths of a cohort's bottom series.

        `drawn` is (B, H, S) room to work in. The caller may overwrite the steps that have been yielded.
        """
        upper, bottom, summing, own = cohort.upper, cohort.bottom, cohort.summing, self.base.distribution
        centres, (_, horizon, samples) = np.rint(self.base_means[bottom]), drawn.shape
        for part, paths in self.base.take(bottom).chunks(samples, seed):
            drawn[part] = paths - centres[part, :, None]
        rounding = np.random.default_rng([seed, int(self.base.places.ticks[bottom[0]]) % 2**63])
        for steps in _blocks(horizon, len(cohort.nodes) * samples):
            limits, means = own[bottom, steps], self.means[bottom, steps, None]
            paths = self.widening.take((bottom, steps)).apply(drawn[:, steps] + centres[:, steps, None], limits)
            moves = np.zeros((1, 1, 1))
            if len(upper):
                deviations, theirs = _centred(paths), own[upper, steps]
                sums = (summing @ deviations.reshape(len(bottom), -1)).reshape(len(upper), -1, samples)
                # A node's own draw has the rank of its members' sum, or averaging the two would narrow both.
                draws = self.widening.take((upper, steps)).apply(theirs.draws(_normal_scores(sums)), theirs)
                mint = MinT(summing, self.variances[upper, steps], self.variances[bottom, steps])
                moves = mint.corrections(_centred(draws), deviations)
            yield steps, _moved(paths, moves, means, limits, rounding)


@dataclass(frozen=True, eq=False)
class ReconciledPaths(Paths):
    """Paths in which each node is exactly the sum of its members."""

    reconciliation: Reconciliation = field(kw_only=True)
    chosen: Ints = field(kw_only=True)
    """The place of each of these forecasts among those that were reconciled."""

    def take(self, which: slice | np.ndarray) -> "ReconciledPaths":
        distribution, places = self.distribution[which], self.places.take(which)
        return replace(self, distribution=distribution, places=places, chosen=self.chosen[which])

    def affordable(self, samples: int) -> int:
        reconciliation = self.reconciliation
        bottom = sum(len(each.bottom) for each in reconciliation.cohorts)
        return _affordable(samples, bottom * reconciliation.means.shape[1])

    def chunks(self, samples: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        steps = slice(self.gap, self.gap + self.distribution.low.shape[1])
        return self.reconciliation.paths(self.chosen, steps, samples, seed)


@dataclass(frozen=True, eq=False)
class ReconciledForecasts(Forecasts):
    """Forecasts whose means add up, with all that their paths are drawn from."""

    reconciliation: Reconciliation = field(kw_only=True)
    chosen: Ints = field(kw_only=True)

    @classmethod
    def of(cls, base: Forecasts, reconciliation: Reconciliation, chosen: Ints, task: Task) -> Self:
        """Return the `chosen` ones among the forecasts of every node."""
        distribution = reconciliation.distribution(chosen)
        parts = base.panel, base.origins[chosen], base.levels, base.inputs, _prediction(distribution, task)
        limits = Limits(distribution.low, distribution.high)
        return cls(*parts, limits, distribution, reconciliation=reconciliation, chosen=chosen)

    def with_paths_of(self, seeds: Sequence[Forecasts]) -> Self:
        """Return these forecasts with paths that are drawn around the mean of several seeds' forecasts."""
        first, *others = every = [each.reconciliation for each in seeds if isinstance(each, ReconciledForecasts)]
        distribution = first.base.distribution.averaged_with([each.base.distribution for each in others])
        names = ("base_means", "variances")
        means = {name: np.mean([getattr(each, name) for each in every], axis=0) for name in names}
        widening = Widening(*np.mean([each.widening for each in every], axis=0))
        base = replace(first.base, distribution=distribution)
        return replace(self, reconciliation=replace(first, base=base, widening=widening, **means))


def bottom_up(forecasts: Forecasts, task: Task) -> Prediction | None:
    """Return what adding up the bottom series' own forecasts would have given, if there is a hierarchy."""
    if not isinstance(forecasts, ReconciledForecasts):
        return None
    return _prediction(forecasts.reconciliation.bottom_up().distribution(forecasts.chosen), task)


def _prediction(distribution: Sampled, task: Task) -> Prediction:
    quantiles = distribution.quantiles((0.5, *task.quantiles))
    return Prediction(distribution.means if task.point == "mean" else quantiles[..., 0], quantiles[..., 1:])


def _cohorts(panel: NodePanel, origins: Origins, counts: Bools) -> Iterator[Cohort]:
    """Yield the cohort at each tick. `counts` says of each forecast whether it may correct those of its members."""
    ticks, whole, known = panel.ticks_at(origins), panel.hierarchy, {}
    order = np.argsort(ticks, kind="stable")
    for nodes in np.split(order, np.flatnonzero(np.diff(ticks[order])) + 1):
        members = origins.series[nodes][origins.series[nodes] >= whole.upper] - whole.upper
        if (key := members.tobytes()) not in known:
            known[key] = (hierarchy := whole.among(members)), hierarchy.distinct()
        hierarchy, distinct = known[key]
        yield Cohort(nodes, hierarchy, distinct[counts[nodes[distinct]]])


def _affordable(samples: int, cells: int) -> int:
    return min(samples, max(_USUAL_VALUES // cells, _FEWEST_PATHS))


def _blocks(count: int, size: int) -> list[slice]:
    """Divide `count` things, each of which takes `size` values, into blocks that are small enough to work on."""
    most = max(1, _BLOCK_VALUES // size)
    return [slice(start, min(start + most, count)) for start in range(0, count, most)]


def _centred(paths: Floats) -> Floats:
    return paths - paths.mean(axis=-1, keepdims=True)


def _normal_scores(paths: Floats) -> Floats:
    """Return the normal score of each path's rank."""
    from scipy.special import ndtri

    scores, samples = np.empty(paths.shape), paths.shape[-1]
    np.put_along_axis(scores, np.argsort(paths, axis=-1), ndtri((np.arange(samples) + 0.5) / samples), axis=-1)
    return scores


def _moved(paths: Floats, moves: Floats, means: Floats, limits: Distribution, rounding: np.random.Generator) -> Floats:
    """Return (B, H, S) paths after some moves, around new means, within their limits, and whole if they are counts.

    Above a floor, a path moves in proportion to its height, so that one which rests on the floor stays there.
    """
    low, high = limits.low[..., None], limits.high[..., None]
    floor = np.where(floored := np.isfinite(low), low, 0.0)
    paths = paths - floor
    paths += moves * np.where(floored, ratio(paths, paths.mean(axis=-1, keepdims=True), 0.0), 1.0)
    paths.clip(low - floor, high - floor, out=paths)
    drawn = paths.mean(axis=-1, keepdims=True)
    scaled = floored & (means - floor <= _MOST_SCALING * drawn)
    paths *= np.where(scaled, ratio(means - floor, drawn, 0.0), 1.0)
    paths += np.where(scaled, floor, means - drawn)
    if (whole := limits.whole[..., None]).any():
        paths = np.where(whole, np.floor(paths + rounding.random(paths.shape)), paths)
    return limits.finished(paths)
