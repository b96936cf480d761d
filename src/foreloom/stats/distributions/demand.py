"""Whether a table holds intermittent demand, and how widely such demand scatters around a forecast of its mean."""

from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, ratio
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task

DEMAND_SPAN = 364
"""How many steps up to an origin show how a series scatters."""
PRIOR_SALES = 3.0
"""A series' own scatter counts as much as that of single sales once it has had this many."""
LEAST_SHARE = 0.01
"""No mean is put below this share of the series' mean over that span, so that no sale is impossible."""
MOST_PAUSED = 0.995
_SLOW_SHARE = 0.25
_ALWAYS_ZERO = 0.98
_FEWEST_CYCLES = 8
_MOST_CELLS, _MOST_STEPS = 30_000, 100
_LEAST_REPEATS = 4.0
"""Held-out values depend on each other, so each counts at most as if so many windows held it."""
_FIRMNESS = np.array([4.0, 0.1, 0.1, 0.1, 0.3, 0.3, 0.2, 0.05])
"""How firmly the logarithm of each number of a `DemandModel` is held to its default."""
_LARGEST_LOGS = np.log([10.0, 10.0, 10.0, 0.05, 0.3, 10.0, 1.0, 1.0])


def sells_slowly(panel: Panel, season: int) -> bool:
    """Return whether so many steps have a median of zero that the medians say little of what is sold."""
    return slow_share(panel, season) >= _SLOW_SHARE


def slow_share(panel: Panel, season: int) -> float:
    """Return the share of the recent steps whose median is zero although they do sometimes have demand.

    Steps that are zero by the clock, such as a solar farm's nights or a shop's Sundays, are not counted among them.
    """
    if not (panel.target == 0).any():
        return 0.0
    recent = panel.observed & (
        panel.offsets[1:][panel.series] - np.arange(len(panel.target)) <= max(DEMAND_SPAN, 28 * season)
    )
    series, values = panel.series[recent], panel.target[recent]
    if (values < 0).mean() > 0.1 * (values > 0).mean():
        return 0.0
    period = season if np.median(panel.lengths) >= _FEWEST_CYCLES * season else 1
    phases = series * period + panel.ticks[recent] % period
    zeros = ratio(np.bincount(phases, values == 0), np.bincount(phases), 0.0)
    by_series = ratio(np.bincount(series, values == 0), np.bincount(series), 0.0)
    busiest = np.full(panel.count, 1.0)
    np.minimum.at(busiest, series, zeros[phases])
    by_the_clock = (zeros[phases] >= _ALWAYS_ZERO) & (busiest[series] < 0.5)
    return float(((zeros[phases] > 0.5) & ~by_the_clock & (by_series[series] < 1)).mean())


class Demand(NamedTuple):
    """What the steps up to each of N origins show of its series. Each is (N, 1)."""

    mean: Floats
    rate: Floats
    """The mean from the first sale to the last."""
    dispersion: Floats
    """The variance over the mean, measured on changes so that a shifting level does not inflate it."""
    unit: Floats
    whole: Bools
    idle: Floats
    """How many steps have been observed since the last sale."""
    zeros: Floats
    """The share of the steps from the first sale to the last that had none."""

    @classmethod
    def at(cls, panel: Panel, origins: Origins, task: Task) -> Self:
        parts = []
        for chunk in origins.chunks(4096):
            rows, inside = panel.around(chunk, np.arange(1 - min(DEMAND_SPAN, panel.lengths.max()), 1))
            parts.append(cls._of(np.where(inside, panel.target[rows].clip(0), np.nan), task.season))
        return cls(*(np.concatenate(each)[:, None] for each in zip(*parts, strict=True)))

    @classmethod
    def _of(cls, values: Floats, season: int) -> Self:
        seen, total, so_far = ~np.isnan(values), np.nansum(values, axis=1), np.cumsum(values > 0, axis=1)
        sales, whole = so_far[:, -1], (values % 1 > 0).sum(axis=1) == 0
        size, idle = ratio(total, sales, 1.0), (seen & (so_far == sales[:, None])).sum(axis=1) - (sales > 0)
        span = (seen & (so_far > 0)).sum(axis=1) - idle + ratio(seen.sum(axis=1), sales**2, 0.0)
        dispersions = []
        for lag in {1, season}:
            later, earlier = values[:, lag:], values[:, :-lag]
            dispersions.append(ratio(np.nansum((later - earlier) ** 2, axis=1), np.nansum(later + earlier, axis=1)))
        single = np.where(whole, 1.0, size)
        trust = ratio(sales, sales + PRIOR_SALES * whole, 0.0)
        dispersion = single + trust * np.nan_to_num(np.fmin.reduce(dispersions) - single)
        unit = np.where(whole, 1.0, np.minimum(dispersion, ratio(size**2, dispersion, 0.0)))
        mean, rate, zeros = ratio(total, seen.sum(axis=1), 0.0), ratio(total, span, 0.0), 1 - ratio(sales, span, 1.0)
        return cls(mean, rate, dispersion, unit, whole, idle.astype(np.float64), zeros)


class Outlook(NamedTuple):
    """The parameters of the distribution of demand at some steps."""

    lingering: Floats
    """The chance that a pause which had begun by the origin still lasts, as it does for an item out of stock."""
    skipped: Floats
    """The chance that a step outside a pause has no order at all."""
    paused: Floats
    """The chance of either of those, or of a later pause."""
    rate: Floats
    """The mean unless demand has paused."""
    dispersion: Floats
    """The variance over that mean."""


class DemandModel(NamedTuple):
    """How demand scatters around a forecast of its mean, and how it pauses and resumes. All series share it."""

    noise: float = 1.0
    """What each series' own dispersion is multiplied by."""
    relative: float = 0.05
    """The variance of the error in the level, as a share of the square of the mean."""
    lasting: float = 0.02
    """A further such variance, as a share of the mean times the series' long-run mean."""
    pausing: float = 0.001
    """The rate at which pauses begin, for each step."""
    resuming: float = 0.03
    """The rate at which a new pause ends."""
    ageing: float = 0.5
    """How much that rate falls as a pause goes on."""
    comeback: float = 0.1
    """The share of its earlier rate that a series is at least expected to have once it has resumed."""
    skipping: float = 0.05
    """The share of a series' zeros that are steps without an order. It is near 1 where orders are rare but large."""

    def outlook(self, forecast: Floats, demand: Demand, steps: Floats) -> Outlook:
        """Return the parameters at some steps, counted from 1, that have these forecasts of the mean."""
        # Each step without a sale is so much evidence of a pause, as it is less likely for a series that is selling.
        excess = np.maximum(ratio(demand.dispersion, demand.unit, 1.0) - 1, 1e-3)
        evidence = np.maximum(ratio(demand.rate, demand.unit, 0.0) * np.log1p(excess) / excess - self.resuming, 1e-6)
        odds = self.pausing * np.expm1(np.minimum(evidence * demand.idle, 50.0)) / -np.expm1(-evidence)
        now, later = odds / (1 + odds), self.switches(steps)[0]
        resuming = self.resuming / (1 + self.ageing * self.resuming * demand.idle)
        lingering = np.minimum(now * np.exp(-resuming * steps), MOST_PAUSED)
        paused = later + (1 - later) * lingering
        least = np.maximum(LEAST_SHARE * demand.mean, self.comeback * now * (1 - paused) * demand.rate)
        skipped = np.broadcast_to(self.skipping * demand.zeros, paused.shape)
        paused = skipped + (1 - skipped) * paused
        rate = np.maximum(forecast, least) / (1 - paused)
        # The skipped steps account for part of the dispersion that a series has shown.
        own = np.maximum(demand.dispersion - skipped / (1 - skipped) * demand.rate, 0.0)
        return Outlook(
            lingering, skipped, paused, rate, self.noise * own + self.relative * rate + self.lasting * demand.mean
        )

    @classmethod
    def of(cls, forecast: Floats, demand: Demand, actual: Floats, origins: Origins) -> Self:
        """Return the model under which (N, H) held-out values were most likely, or near the default if they are few."""
        from scipy.optimize import minimize
        from scipy.special import gammaln

        horizon, prior = forecast.shape[1], np.log(cls())
        usable = np.flatnonzero((~np.isnan(actual)).any(axis=1) & (demand.unit[:, 0] > 0) & (demand.mean[:, 0] > 0))
        taken = np.random.default_rng(0).permutation(usable)[: max(_MOST_CELLS // horizon, 1)], slice(_MOST_STEPS)
        forecast, actual, demand = forecast[taken], actual[taken], Demand._make(each[taken] for each in demand)
        sold, seen, steps = actual > 0, ~np.isnan(actual), np.arange(1.0, actual.shape[1] + 1)
        rows = (origins.rows[taken[0], None] + steps)[seen]
        repeats = max(len(rows) / max(len(np.unique(rows)), 1), _LEAST_REPEATS)
        count = np.maximum(np.rint(actual / demand.unit), 1)[sold]

        def loss(logs: Floats) -> float:
            model = cls(*np.exp(logs))
            lingering, skipped, _, rate, dispersion = model.outlook(forecast, demand, steps)
            excess = np.maximum(dispersion / demand.unit - 1, 1e-3)
            size = rate / demand.unit / excess
            nothing = -size * np.log1p(excess)
            some = (
                gammaln(count + size[sold]) - gammaln(size[sold]) - count * np.log1p(1 / excess[sold]) + nothing[sold]
            )
            if_selling = np.where(sold, 1 - skipped, np.where(seen, skipped + (1 - skipped) * np.exp(nothing), 1.0))
            likelihood = some.sum() + model._likelihood_of_pauses(lingering, if_selling, sold)
            return float(-likelihood / repeats + (logs - prior) ** 2 @ _FIRMNESS)

        bounds = [(each - 6, min(each + 6, most)) for each, most in zip(prior, _LARGEST_LOGS, strict=True)]
        found = minimize(
            loss, prior, method="L-BFGS-B", bounds=bounds, options={"maxiter": 20, "ftol": 1e-5, "eps": 1e-5}
        )
        return cls(*np.exp(found.x).tolist())

    def switches(self, steps: Floats) -> tuple[Floats, Floats]:
        """Return the chances that, so many steps later, a series that sold has paused and one that had paused sells."""
        speed = self.pausing + self.resuming
        return self.pausing / speed * -np.expm1(-speed * steps), self.resuming / speed * -np.expm1(-speed * steps)

    def _likelihood_of_pauses(self, lingering: Floats, if_selling: Floats, sold: Bools) -> float:
        """Return the log-likelihood of which steps were zero, over all the ways in which demand may have paused."""
        (stop, start), total = self.switches(np.ones(1)), 0.0
        lasting = ratio(lingering, np.hstack([np.ones((len(lingering), 1)), lingering[:, :-1]]), 0.0)
        old, new, selling = np.ones(len(sold)), np.zeros(len(sold)), np.zeros(len(sold))
        for step in range(sold.shape[1]):
            selling, old = selling + old * (1 - lasting[:, step]), old * lasting[:, step] * ~sold[:, step]
            new, selling = (new * (1 - start) + selling * stop) * ~sold[:, step], new * start + selling * (1 - stop)
            selling *= if_selling[:, step]
            chance = old + new + selling + 1e-300
            old, new, selling, total = old / chance, new / chance, selling / chance, total + np.log(chance).sum()
        return float(total)
