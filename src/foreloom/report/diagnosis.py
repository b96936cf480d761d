"""The usual ways in which a forecast goes wrong, each with its remedy. docs/reports.md gives the thresholds."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.core.notice import Notice
from foreloom.models.auto.skip_reasons import NO_TIME
from foreloom.report.evidence import Evidence, tallies
from foreloom.report.fit_record import FitRecord, Network
from foreloom.report.text import amount, printable
from foreloom.report.wording import wording_of

Kind = Literal["lag", "no gain", "overfitting", "shift", "cut short", "little data", "under-coverage"]
HEADINGS: dict[Kind, str] = {
    "lag": "The forecast lags the last value",
    "no gain": "No gain over the baselines",
    "overfitting": "Overfitting",
    "shift": "The test period is unlike the validation period",
    "cut short": "The budget cut training short",
    "little data": "Too little data for a deep model",
    "under-coverage": "The intervals are too narrow",
}

_LAG_MOVEMENT, _LAG_GAIN = 0.5, 0.05
_LEAST_GAIN = 0.02
_OVERFIT = 0.05
_SHIFT, _WINDOW_SPREAD = 1.4, 0.7
"""A ratio of errors counts from this size on, if it is beyond the luck of windows whose errors vary by this share."""
_FEW_STEPS, _STILL_FALLING = 1000, 0.03
_FEWEST_VALUES, _FEWEST_WINDOWS = 1000, 10
_MINOR_WEIGHT = 0.2
"""An ensemble answers for the faults of members that weigh at least this much."""


class Diagnosis(NamedTuple):
    """One fault of one model: what was found, and what to do about it."""

    kind: Kind
    model: str
    finding: str
    remedy: str

    @property
    def heading(self) -> str:
        """The name of this kind of fault."""
        return HEADINGS[self.kind]

    def __repr__(self) -> str:
        return printable(f"{self.heading}: {self.finding} {self.remedy}")


def diagnose(evidence: Evidence) -> list[Diagnosis]:
    """Return the faults of the report's subject, or else of every model but the baselines, the best first."""
    others = [] if evidence.subject else evidence.learned
    found: list[Diagnosis] = []
    for label in dict.fromkeys([evidence.lead, *others]):
        if label not in evidence.baselines:
            found += _lag(evidence, label)
        found += [*_no_gain(evidence, label), *_shift(evidence, label), *_under_coverage(evidence, label)]
        found += _training_faults(label, evidence.fits[label], evidence.results.task.horizon)
    return found


def _pooled_ratio(top: Floats, bottom: Floats) -> float:
    """Return the ratio of two figures that each series has. Each has one vote, so that no odd series decides it."""
    share = ratio(top, top + bottom)
    return float(np.nansum(share)) / (float(np.nansum(1 - share)) or math.nan)


def _lag(evidence: Evidence, label: str) -> Iterator[Diagnosis]:
    if not wording_of(evidence.results.task).continues_history:
        return
    naive = evidence.baselines[-1]
    own, last = evidence.outcomes[label], evidence.outcomes[naive]
    changes = evidence.series_errors(naive)
    moves = tallies(np.where(np.isnan(own.actual), np.nan, np.abs(own.point - last.point)))[0]
    movement = _pooled_ratio(moves.means(evidence.series, len(changes)) / evidence.units, changes)
    if movement < _LAG_MOVEMENT and _pooled_ratio(evidence.series_errors(label), changes) > 1 - _LAG_GAIN:
        yield Diagnosis(
            "lag",
            label,
            f"{label} moves from the last value by only {movement:.0%} of what the series does, so a plot "
            "of it looks right while it trails behind.",
            Notice(
                "add-leading-inputs",
                "Add inputs that lead the target (`known`, `past`) or try a longer `lookback`. If neither helps, the "
                "series is close to a random walk: use naive, and rely on the intervals.",
            ),
        )


def _no_gain(evidence: Evidence, label: str) -> Iterator[Diagnosis]:
    gains = [(evidence.compared.gain(label, other), other) for other in evidence.baselines]
    gain, baseline = min((each for each in gains if not math.isnan(each[0])), default=(math.inf, ""))
    least = -_LEAST_GAIN if label in evidence.baselines else _LEAST_GAIN  # Without a season the two are the same.
    if gain < least and evidence.window_errors(baseline).mean > 0:
        size = f"only {gain:.1%} less" if gain > 0 else f"{-gain:.1%} more" if gain else "no less"
        other = "" if evidence.fits[label].leaderboard_rows else Notice("try-auto", ", or try `model=auto`")
        fallback = evidence.lead if evidence.compared.gain(evidence.lead, baseline) >= _LEAST_GAIN else baseline
        yield Diagnosis(
            "no gain",
            label,
            f"{label} has {size} {evidence.compared.loss} loss than {baseline} in the {evidence.period}.",
            Notice(
                "add-inputs",
                "Add inputs that explain the target (`known`, `holidays`){other}. Until then, use {fallback}.",
                other=other,
                fallback=fallback,
            ),
        )


def _error_growth(evidence: Evidence, label: str) -> float:
    """Return the test error over the validation error, on the series that have both."""
    return _pooled_ratio(evidence.series_errors(label), evidence.fits[label].validation_errors / evidence.units)


def _shift(evidence: Evidence, label: str) -> Iterator[Diagnosis]:
    if evidence.validation or not (growth := _error_growth(evidence, label)) > 0:
        return
    luck = 2 * _WINDOW_SPREAD * math.sqrt(1 / evidence.windows + 1 / evidence.fits[label].validation_windows)
    if abs(math.log(growth)) < max(math.log(_SHIFT), luck):
        return
    finding = f"The error of {label} in the test period is {amount(growth)} times that in its validation period"
    baseline = min(evidence.baselines, key=lambda other: evidence.window_errors(other).mean)
    if growth < 1:
        if label == evidence.lead:
            remedy = Notice(
                "test-more", "These scores may flatter it; test on more `windows`, or a larger share of `split`."
            )
            yield Diagnosis("shift", label, f"{finding}.", remedy)
    elif (shared := _error_growth(evidence, baseline)) < math.sqrt(growth):
        yield Diagnosis(
            "shift",
            label,
            f"{finding}, while that of {baseline} is {amount(shared)} times: what it learned did not last.",
            Notice(
                "refit",
                "Try `refit=True`, or a smaller model or more dropout, and look for an input whose meaning changed.",
            ),
        )
    elif label == evidence.lead:
        yield Diagnosis(
            "shift",
            label,
            f"{finding}, and {baseline} fares no better: the series itself has changed.",
            Notice(
                "find-break",
                "Look at the error over time for a break. Use `refit=True` and `intervals=adaptive`, and `clean=log` "
                "if the swings grow with the level.",
            ),
        )


def _under_coverage(evidence: Evidence, label: str) -> Iterator[Diagnosis]:
    if not (promised := evidence.promised):
        return
    held = evidence.coverage[label]
    trials = evidence.windows * math.sqrt(np.count_nonzero(held.counts))  # The steps of a window miss together.
    luck = 2 * math.sqrt(promised * (1 - promised) / trials)
    if promised - held.mean > max((1 - promised) / 4, luck):
        tried = "Backtest with" if evidence.validation else "Try"
        yield Diagnosis(
            "under-coverage",
            label,
            f"The {promised:.0%} intervals of {label} held {held.mean:.0%} of the values in the {evidence.period}.",
            Notice(
                "widen-intervals",
                "Plan on wider `quantiles`. {tried} `intervals=adaptive` or `refit=True`, and keep a saved "
                "model calibrated with predict `update=True`.",
                tried=tried,
            ),
        )


def _training_faults(label: str, fit: FitRecord, horizon: int) -> Iterator[Diagnosis]:
    if skipped := [each.model for each in fit.leaderboard_rows if each.note == NO_TIME]:
        finding = f"{label} had no time to try {', '.join(skipped)}."
        yield Diagnosis("cut short", label, finding, Notice("raise-budget", "Give it a larger `budget`."))
    for network in (each for each in fit.networks if each.weight >= _MINOR_WEIGHT):
        name = f"{network.label} (in {label})" if fit.leaderboard_rows else label
        faults = {
            "overfitting": _overfitting(network),
            "cut short": None if fit.replayed else _cut_short(network),
            "little data": _little_data(network, fit.training_values, horizon),
        }
        for kind in HEADINGS:
            if fault := faults.get(kind):
                yield Diagnosis(kind, label, f"{name} {fault[0]}", fault[1])


def _overfitting(network: Network) -> tuple[str, str] | None:
    history, spec = network.history, network.spec
    rounds = zip(history.training_loss, history.validation_loss, strict=True)
    since = [(own, other) for own, other in list(rounds)[history.best_round :] if own and other]
    if len(since) < 3:
        return None
    fall, rise = 1 - since[-1][0] / since[0][0], min(each[1] for each in since[-2:]) / since[0][1] - 1
    if min(fall, rise) < _OVERFIT:
        return None
    return (
        f"was at its best by step {history.steps_to_best:,}, whose weights were kept; after that its training loss "
        f"fell {fall:.0%} while its validation loss rose {rise:.0%}.",
        Notice(
            "add-dropout",
            "Try `set={label}.dropout={dropout:.2g}`, a smaller width, or more history.",
            label=network.label,
            dropout=min(spec.dropout + 0.2, 0.9),
        ),
    )


def _cut_short(network: Network) -> tuple[str, str] | None:
    history = network.history
    taken = sum(history.steps)
    if history.outcome not in ("finished", "out of time") or 2 * taken > (network.spec.max_steps or 0):
        return None
    losses = [loss for loss in history.validation_loss if loss]
    falling = bool(losses) and min(losses) < (1 - _STILL_FALLING) * losses[2 * len(losses) // 3]
    if history.steps_to_best < 0.8 * taken or not (falling or taken < _FEW_STEPS):
        return None
    return (
        f"had time for {taken:,} steps, and was still improving at the end.",
        Notice(
            "raise-budget", "Give it a larger `budget`, or a smaller width or `lookback` so that each step is quicker."
        ),
    )


def _little_data(network: Network, values: int, horizon: int) -> tuple[str, str] | None:
    window = (network.spec.lookback or 0) + horizon
    if values >= (needed := max(_FEWEST_VALUES, _FEWEST_WINDOWS * window)):
        return None
    return (
        f"learned from {values:,} values, and a network with windows of {window:,} steps wants at least {needed:,}.",
        Notice("use-simpler-model", "Use `model=auto`, ets or ridge, or add history or related series."),
    )
