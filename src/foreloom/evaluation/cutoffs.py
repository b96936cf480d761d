"""The cutoffs of a backtest, and the origins at them."""

from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Ints, ranges
from foreloom.core.errors import DataError, SettingError
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan

MAX_FORECASTS = 50_000_000
"""The most rows that one model's backtest table may have."""


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Ascending ticks, each the last that a forecast may see."""

    ticks: Ints
    validation_steps: int | None = None
    """The number of steps before a fit's cutoff that validate it, if the user has given a split."""

    def plan(self, history: Panel, cutoff: int, horizon: int) -> Plan:
        """Return the plan for a fit on `history`, which ends at `cutoff`.

        A split that the user gave is kept exactly.
        """
        if self.validation_steps is None:
            return Plan.default(history, horizon)
        return Plan(cutoff - self.validation_steps, refresh=False)


def rolling(first: int, last: int, horizon: int, windows: int | None, step: int | None) -> Cutoffs:
    """Return cutoffs `step` apart, whose last window ends with the data. By default they tile its last tenth."""
    span, step = last - first + 1, step or horizon
    room = (span - 2 * horizon - 3) // step + 1
    if room < 1:
        raise DataError(
            "short-history",
            "The data spans {span} steps, but a backtest with a horizon of {horizon} needs {needed}; "
            "add history or shorten `horizon`.",
            span=span,
            horizon=horizon,
            needed=2 * horizon + 3,
        )
    if windows is None:
        windows = max(1, span // 10 // step, min(3, (span // 2 - horizon) // step + 1, room))
    if windows > room:
        raise DataError(
            "too-many-windows",
            "The data spans {span} steps, which leaves room for {room} windows {step} steps apart, "
            "not {windows}; use `windows={room}` or fewer, or a smaller `step`.",
            span=span,
            room=room,
            step=step,
            windows=windows,
        )
    return Cutoffs(last - horizon - step * np.arange(windows)[::-1])


def split(first: int, last: int, horizon: int, shares: tuple[float, ...], step: int | None) -> Cutoffs:
    """Return the cutoffs whose horizon lies in the last part of a train:test or train:validation:test split."""
    span = last - first + 1
    *_, train, seen = (first - 1, *(first - 1 + int(span * end / sum(shares) + 1e-9) for end in np.cumsum(shares[:-1])))
    if last - seen < horizon:
        raise DataError(
            "short-test-part",
            "The test part of the split has {steps} steps, fewer than the horizon of {horizon}; "
            "give it a larger share or shorten `horizon`.",
            steps=last - seen,
            horizon=horizon,
        )
    return Cutoffs(np.arange(seen, last - horizon + 1, step or 1), seen - train if len(shares) == 3 else None)


def origins_at(panel: Panel, ticks: Ints, horizon: int) -> Origins:
    """Return the origins at the ascending `ticks` of each series that has begun and has an observation ahead."""
    low, high = np.searchsorted(ticks, panel.starts), np.searchsorted(ticks, panel.starts + panel.lengths)
    if (count := int((high - low).sum()) * horizon) > MAX_FORECASTS:
        raise SettingError(
            "too-many-forecasts",
            "This backtest would make {count:,} forecasts a model, and the limit is {limit:,}; "
            "use a larger `step` or fewer `windows`.",
            count=count,
            limit=MAX_FORECASTS,
        )
    rows = ticks[ranges(low, high - low)] + np.repeat(panel.offsets[:-1] - panel.starts, high - low)
    return panel.origins(rows[panel.has_target_ahead(horizon)[rows]])
