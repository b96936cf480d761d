"""The split of a run's rows into those that train a model and those that validate it."""

from dataclasses import dataclass

import numpy as np

from foreloom.core.errors import DataError
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Plan:
    """One calendar cutoff for all series: targets up to `train_end` train, and later ones validate."""

    train_end: int
    refresh: bool = True
    """Whether a model goes on to learn from the validation rows once they have judged it."""

    @classmethod
    def default(cls, panel: Panel, horizon: int) -> "Plan":
        """Hold out the last tenth of the values; more if that is under two horizons, up to a third of them."""
        require_history(panel, horizon)
        ticks = np.sort(panel.ticks[panel.observed])
        last = int(ticks[-1])
        tenth, third = (int(ticks[int((len(ticks) - 1) * (1 - share))]) for share in (_VALIDATION_SHARE, 1 / 3))
        train_end = min(tenth, max(last - 2 * horizon, third), last - horizon)
        if panel.issues and len(
            usable := panel.ticks[panel.has_target_ahead(horizon)]
        ):  # Issues may cover only a part.
            train_end = min(train_end, int(np.quantile(usable, 1 - _VALIDATION_SHARE)))
            train_end = max(train_end, int(np.quantile(usable, 2 / 3)) + 1)
        return cls(max(train_end, int(ticks[0]) + 1))

    def training(self, panel: Panel) -> Panel:
        """Return the panel without the rows after the last training target."""
        return panel.until(self.train_end)

    def validation(self, panel: Panel, horizon: int) -> Origins:
        """Return every origin whose horizon holds an observed target and none of the training targets."""
        return panel.origins(np.flatnonzero(panel.has_target_ahead(horizon) & (panel.ticks >= self.train_end)))


def training_origins(panel: Panel, horizon: int) -> Origins:
    """Return every origin with an observed target ahead of it. Steps past the panel's end are masked, not dropped."""
    return panel.origins(np.flatnonzero(panel.has_target_ahead(horizon)))


def refresh_origins(panel: Panel, plan: Plan, horizon: int) -> Origins:
    """Return the origins of the whole panel, with the plan's validation origins repeated until they are half."""
    origins, recent = training_origins(panel, horizon), plan.validation(panel, horizon)
    if not len(recent):
        return recent
    return panel.origins(np.concatenate([origins.rows, np.resize(recent.rows, len(origins) - len(recent))]))


def require_history(panel: Panel, horizon: int) -> None:
    """Refuse data in which no series shows even once what happens a whole horizon ahead."""
    needed = horizon + 3
    counts = np.bincount(panel.series, panel.observed, panel.count)
    spans = panel.ticks_at(ends := panel.last_observed()) - panel.starts[ends.series] + 1
    found = int(np.where(counts[ends.series] >= 4, spans, np.minimum(counts[ends.series], 3)).max(initial=0))
    if found >= needed and panel.issues and (usable := int(panel.has_target_ahead(horizon).sum())) < needed:
        raise DataError(
            "too-few-issues",
            "Only {usable:,} rows of the history have an issue in the known table that reaches {horizon:,} steps "
            "ahead, and a fit needs {needed:,}; keep the earlier issues in it, or shorten `gap` or `horizon`.",
            usable=usable,
            horizon=horizon,
            needed=needed,
        )
    if found < needed:
        raise DataError(
            "short-history",
            "{series} has {found} rows of history, but a horizon of {horizon} needs {needed}; add {lacking} more{fix}.",
            series="The longest series" if panel.count > 1 else "The series",
            found=found,
            horizon=horizon,
            needed=needed,
            lacking=needed - found,
            fix=Notice("shorter-horizon", ", or use `horizon={horizon}`", horizon=found - 3) if found > 3 else "",
        )
