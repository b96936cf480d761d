"""Columns that were worked out from later values of the target, such as a centred mean.

A leading indicator also tells of later values, so no correlation counts. A column is found only where a formula of
the target gives it to within its own rounding, and that formula needs later rows.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from foreloom.core.arrays import Floats, Ints, group_mean, offsets_of, ranges, ratio, seen_mean

_MOST_ROWS, _ROWS_OF_A_SERIES = 20_000, 2_000
"""Of a long table, the last rows of some series are examined."""
_WINDOWS = ((2, 2), (7, 7), (16, 16), (1, 32), (48, 48), (190, 190), (1, 370))
"""How many rows before and after its own a column's formula may read."""
_SPARE_ROWS, _FEWEST_SPARE_ROWS = 150, 8
"""How many more rows than unknowns a formula is checked on."""
_MOST_UNKNOWNS = 500
"""Columns whose blanks lie in different rows need a fit each. For one window, those fits have this many unknowns."""
_NEIGHBOURS, _TRIED_GROUPS = 32, 8
_PRECISION = 3e-7
"""A value may be off by this share of itself, which allows for single precision."""
_EXACT = 1e-8
"""A fit is exact if it leaves this share of the variance that later rows explain."""
_LOG_CHANCE = -14.0
"""Matches count where the logarithm of their chance of being a coincidence is lower than this."""


class Lookahead:
    """This holds one target's rows, by series and time, and checks columns against them."""

    def __init__(self, target: Floats, series: Ints, ticks: Ints) -> None:
        self._whole_target, self._whole_ticks = target, ticks
        self.sample = _last_rows(series)
        """The rows that are examined."""
        self._target, self._series = target[self.sample], series[self.sample]
        self._first = np.searchsorted(self._series, self._series)
        self._last = np.searchsorted(self._series, self._series, "right") - 1

    def formulas(self, columns: Mapping[str, Floats]) -> dict[str, str]:
        """Return what each column that holds later values is. `columns` have their values at the `sample` rows."""
        columns = {name: np.where(np.abs(values) < 1e100, values, np.nan) for name, values in columns.items()}
        tolerance = {name: _tolerance(values) for name, values in columns.items()}
        found = {}
        for name, values in columns.items():
            if self._sums_up_runs(values, tolerance[name]):
                found[name] = "is the target's mean or total over a period, later rows included"
            elif self._interpolates(values, tolerance[name]):
                found[name] = "is interpolated towards the target's next value"
        for before, after in _WINDOWS:
            rest = {name: values for name, values in columns.items() if name not in found}
            for name in self._filtered(rest, tolerance, before, after):
                found[name] = "is a shift, mean or sum of the target that takes in later rows"
        for name, values in columns.items():
            if name not in found and self._picks_later_values(values):
                found[name] = "repeats values that the target takes only in later rows"
        return found

    def may_be_group_mean(self, values: Floats) -> bool:
        """Return whether a column's `sample` rows are enough like the means of groups to be worth a check of all."""
        both = (np.abs(values) < 1e100) & np.isfinite(self._target)
        values, target = values[both], self._target[both]
        means, groups = np.unique(values, return_inverse=True)
        if not 2 <= len(means) <= len(values) / 2:
            return False
        # The sample's level may differ from the whole table's, but its groups must differ much as the column says.
        actual = group_mean(target, groups, len(means))[groups]
        noise = (target - actual).std() * np.sqrt(len(means) / len(values))
        return bool((actual - values).std() < 0.7 * values.std() + 3 * noise)

    def is_group_mean(self, values: Floats) -> bool:
        """Return whether a whole column holds the target's mean over the rows that share each of its values."""
        if not self._has_a_group_mean(values):
            return False
        rows = np.flatnonzero((np.abs(values) < 1e100) & np.isfinite(self._whole_target))
        means, groups = np.unique(values[rows], return_inverse=True)
        target, ticks, tolerance = self._whole_target[rows], self._whole_ticks[rows], _tolerance(means)
        if not _matches_groups(means, groups, target, tolerance):
            return False
        # A mean over the series at one time reads no later row, though other times may happen to share its value.
        moments = np.unique((ticks - ticks.min()) * len(means) + groups, return_inverse=True)[1]
        at_one_time = group_mean(target, moments, int(moments.max()) + 1)[moments]
        return bool(np.mean(np.abs(at_one_time - means[groups]) <= tolerance) < 0.9)

    def _has_a_group_mean(self, values: Floats) -> bool:
        """Return whether any of a few of a column's values is its group's mean, which is known without a sort."""
        means = np.unique(values[self.sample])
        means = np.random.default_rng(0).permutation(means[np.abs(means) < 1e100])
        tolerance = _tolerance(means)
        return any(
            abs(seen_mean(self._whole_target[values == mean]) - mean) <= tolerance for mean in means[:_TRIED_GROUPS]
        )

    def _sums_up_runs(self, values: Floats, tolerance: float) -> bool:
        """Return whether each run of equal values is the mean, or the total, of the target over that run."""
        starts = (values != np.roll(values, 1)) | (self._first == np.arange(len(values)))
        if starts.sum() > 0.75 * len(values):
            return False
        seen = np.isfinite(self._target)
        runs, target = (np.cumsum(starts) - 1)[seen], self._target[seen]
        counts = np.maximum(np.bincount(runs, minlength=starts.sum()), 1)
        return any(_matches_groups(values[starts] / by, runs, target, tolerance / by) for by in (1, counts))

    def _interpolates(self, values: Floats, tolerance: float) -> bool:
        """Return whether the column equals the target in some rows, and joins those with straight lines."""
        meets = np.abs(values - self._target) <= tolerance
        if meets.sum() < 4:
            return False
        knots, rows = np.flatnonzero(meets), np.flatnonzero(~meets & np.isfinite(values))
        following = np.searchsorted(knots, rows).clip(1, len(knots) - 1)
        start, end = knots[following - 1], knots[following]
        inside = (self._first[rows] <= start) & (start < rows) & (rows < end) & (end <= self._last[rows])
        rows, start, end = rows[inside], start[inside], end[inside]
        slopes = (values[end] - values[start]) / (end - start)
        rise = slopes * (rows - start)
        informative = np.abs(rise) > 4 * tolerance
        if informative.sum() < 3 or np.ptp(slopes) <= 4 * tolerance:  # One straight line only counts the time.
            return False
        return bool(np.mean((np.abs(values[start] + rise - values[rows]) <= 2 * tolerance)[informative]) > 0.9)

    def _filtered(
        self, columns: dict[str, Floats], tolerance: dict[str, float], before: int, after: int
    ) -> Iterator[str]:
        """Yield the columns that are a weighted sum of the target over a window, and not over its earlier part."""
        unknowns, rows = before + after + 2, np.arange(len(self._target))
        rows = rows[(rows - before >= self._first) & (rows + after <= self._last)]
        blanks = offsets_of(np.isnan(self._target).astype(np.int64))
        rows = rows[blanks[rows + after + 1] == blanks[rows - before]]
        alike: dict[bytes, list[str]] = {}
        for name, values in columns.items():
            alike.setdefault(np.packbits(np.isnan(values[rows])).tobytes(), []).append(name)
        for names in sorted(alike.values(), key=len, reverse=True)[: max(1, _MOST_UNKNOWNS // unknowns)]:
            chosen = rows[~np.isnan(columns[names[0]][rows])]
            if (spare := min(len(chosen) - unknowns, _SPARE_ROWS)) < _FEWEST_SPARE_ROWS:
                continue
            chosen = np.random.default_rng(0).choice(chosen, unknowns + spare, replace=False)
            window = self._target[chosen[:, None] + np.arange(-before, after + 1)]
            table = np.column_stack([columns[name][chosen] for name in names])
            design = np.column_stack([np.ones(len(chosen)), window - window.mean()])
            # The basis is in the order of time, so its last vectors hold what only later rows can explain.
            basis = np.linalg.qr(design)[0]
            parts = basis.T @ table
            left = ((table - basis @ parts) ** 2).sum(axis=0) / spare
            later = (parts[-after:] ** 2).sum(axis=0) / (spare + after)
            floor = _PRECISION**2 * (table**2).mean(axis=0)
            for j in np.flatnonzero(later > np.maximum(left, floor) * (2 + 200 / spare)):
                name = names[j]
                exact = left[j] < max(floor[j], _EXACT * later[j])
                if exact or self._is_rounded_sum(columns[name], tolerance[name], design, table[:, j], left[j]):
                    yield name

    def _is_rounded_sum(self, values: Floats, tolerance: float, design: Floats, chosen: Floats, left: float) -> bool:
        """Return whether the variance `left` by a column's fit to `design` is just what rounding would leave.

        A flag or a count that drives the target can be recovered from it as closely as that. So the column must also
        move by more than its rounding, and its weights must add up to a whole number, as those of a mean or sum do.
        """
        rounding, (rows, unknowns) = tolerance**2 / 3, design.shape
        if not rounding / 2 < left < unknowns * rounding:
            return False
        if seen_mean(np.diff(values)[np.diff(self._series) == 0] ** 2) < 4 * rounding:
            return False
        weights = np.linalg.lstsq(design, chosen)[0][1:]
        if tolerance < 0.5 and np.isclose(
            tolerance, _tolerance(self._target), rtol=0.5
        ):  # The two were rounded together.
            rounding *= 1 + weights @ weights
        whole = max(round(weights.sum()), 1)
        return bool(left < rounding * (1 + 3 / np.sqrt(rows - unknowns)) and abs(weights.sum() / whole - 1) < 0.03)

    def _picks_later_values(self, values: Floats) -> bool:
        """Return whether the column takes the values of nearby rows, and often of later ones, as a median does."""
        if self._neighbours is None:
            return False
        rows, neighbours = self._neighbours
        given = ~np.isnan(values[rows])
        same = neighbours[given] == values[rows[given], None]
        earlier, anywhere = same[:, : _NEIGHBOURS + 1].any(axis=1), same.any(axis=1)
        return bool(given.sum() >= 20 and anywhere.mean() > 0.95 and (anywhere & ~earlier).mean() > 0.2)

    @cached_property
    def _neighbours(self) -> tuple[Ints, Floats] | None:
        """Some rows, and the target around each; None where it repeats itself too often for a match to mean much."""
        rows = np.flatnonzero((np.arange(len(self._target)) - self._first >= _NEIGHBOURS) & ~np.isnan(self._target))
        rows = np.random.default_rng(0).permutation(rows[rows + _NEIGHBOURS <= self._last[rows]])[:300]
        neighbours = self._target[rows[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)]
        repeated = (neighbours == self._target[rows, None]).sum(axis=1) > 1
        return (rows, neighbours) if len(rows) and repeated.mean() < 0.5 else None


def _last_rows(series: Ints) -> Ints:
    """Return at most `_MOST_ROWS` rows, which are the last ones of series from all over the table."""
    if len(series) <= _MOST_ROWS:
        return np.arange(len(series))
    bounds = np.unique(np.searchsorted(series, np.arange(series[0], series[-1] + 2)))
    lengths = np.minimum(np.diff(bounds), max(_ROWS_OF_A_SERIES, _MOST_ROWS // (len(bounds) - 1)))
    drawn = np.random.default_rng(0).permutation(len(lengths))
    chosen = np.sort(drawn[np.cumsum(lengths[drawn]) <= _MOST_ROWS])
    return ranges(bounds[chosen + 1] - lengths[chosen], lengths[chosen])


def _tolerance(values: Floats) -> float:
    """Return how far rounding may have moved a column's values: half a unit of their last digit."""
    given = values[~np.isnan(values)]
    given = given[:: len(given) // 1000 + 1]
    floor = _PRECISION * float(np.sqrt(np.mean(given**2))) if len(given) else 0.0
    for unit in 10.0 ** np.arange(2, -9, -1):
        if unit <= 10 * floor:
            break
        if (np.abs(given - unit * np.round(given / unit)) <= _PRECISION * np.abs(given)).all():
            return float(unit / 2 + floor)
    return 5 * floor


def _matches_groups(means: Floats, groups: Ints, target: Floats, tolerance: float | Floats) -> bool:
    """Return whether `means` are the target's in nearly all the groups where that could hardly be a coincidence."""
    counts, actual = np.bincount(groups, minlength=len(means)), group_mean(target, groups, len(means))
    error = np.sqrt(ratio(group_mean((target - actual[groups]) ** 2, groups, len(means)), counts - 1, 0.0))
    chance = ratio(0.8 * tolerance * np.ones(len(means)), error, 1.0)
    informative = (chance < 0.6) & ~np.isnan(means)
    matched = informative & (np.abs(actual - means) <= tolerance)
    # A cutoff, or the start of the sample, may fall inside a group.
    return bool(matched.sum() >= 0.75 * informative.sum() and np.log(chance[matched] + 1e-300).sum() < _LOG_CHANCE)
