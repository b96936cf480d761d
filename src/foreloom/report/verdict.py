"""What the evidence comes to, in plain words and in a few figures."""

import math
from functools import partial

import numpy as np

from foreloom.core.task import Task
from foreloom.evaluation.significance import Comparison
from foreloom.report.charts.series import Outlook
from foreloom.report.evidence import Evidence
from foreloom.report.page import Fact
from foreloom.report.text import amount, counted, percent
from foreloom.report.timeline import Timeline
from foreloom.report.wording import wording_of

_LISTED_SCENARIOS = 5
_SAME = 0.005
_LUCK = {
    "no clear difference": "which could be luck",
    "too few cutoffs to tell": "though the period is too short to rule out luck",
}


def spoken(baseline: str) -> str:
    """Return a baseline's label as a sentence would name it."""
    return {"mean": "the mean"}.get(baseline, baseline.replace("-", " "))


def chance(p_value: float) -> str:
    """Write a p-value, or a blank where there was no test."""
    return "" if math.isnan(p_value) else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def interval(found: Comparison) -> str:
    """Write the 95% interval of a gain, or a blank where it has none."""
    return "" if math.isnan(found.gain_low) else f"{percent(found.gain_low)} to {percent(found.gain_high)}"


def _against(gain: float, loss: str, baseline: str) -> str:
    if abs(gain) < _SAME:
        return f"the same {loss} loss as {baseline}"
    return f"{abs(gain):.0%} {'less' if gain > 0 else 'more'} {loss} loss than {baseline}"


def gain_in_words(evidence: Evidence) -> tuple[list[str], list[Fact]]:
    """Say what the lead model gains on the main baseline, and on the other too where that one is harder to beat."""
    lead, main = evidence.lead, evidence.baselines[0]
    rivals = {each: evidence.against(lead, each) for each in evidence.baselines}
    gains = {each: found for each, found in rivals.items() if found and math.isfinite(found.gain)}
    if not gains:
        return [], []
    hardest = min(gains, key=lambda each: gains[each].gain)
    named = list(dict.fromkeys(each for each in (main, hardest) if each in gains))
    tails = [_LUCK.get(gains[each].verdict, "which is more than luck") for each in named]
    clauses = [_against(gains[each].gain, evidence.compared.loss, spoken(each)) for each in named]
    if len(set(tails)) == 1:
        text = f"{' and '.join(clauses)}, {tails[0]}"
    else:
        text = "; and ".join(f"{clause}, {tail}" for clause, tail in zip(clauses, tails, strict=True))
    text = " and ".join(clauses) if all(abs(gains[each].gain) < _SAME for each in named) else text
    first = gains[named[0]]
    note = f"95% interval {interval(first)}" if interval(first) else "too few windows for an interval"
    fact = Fact(f"Gain over {spoken(named[0])}", percent(first.gain, "+"), note)
    return [f"In the {evidence.period}, {lead} had {text}."], [fact]


def performance_in_words(evidence: Evidence) -> tuple[list[str], list[Fact]]:
    """Say what the lead model gains on the baselines, how large its errors are, and how often its intervals held."""
    lines, facts = gain_in_words(evidence)
    own = evidence.outcomes[evidence.lead]
    error = float(np.nanmean(evidence.misses(evidence.lead)))
    share = error / (float(np.nanmean(np.abs(own.actual))) or math.nan)
    if not evidence.one_unit:
        scaled = evidence.window_errors(evidence.lead).mean
        text = f"The forecasts missed by {amount(scaled)} times the usual change over a season"
        facts.append(Fact("Typical error", amount(scaled), "mean absolute error, scaled"))
    else:
        size = f"{percent(share)} of the values' size" if math.isfinite(share) else ""
        text = f"The forecasts missed by {amount(error)} on average{f' ({size})' if size else ''}"
        facts.append(Fact("Typical error", amount(error), size or "mean absolute error"))
    if promised := evidence.promised:
        held = evidence.coverage[evidence.lead].mean
        text += f", and their {promised:.0%} intervals held {held:.0%} of the values"
        facts.append(Fact(f"{promised:.0%} intervals held", f"{held:.0%}", "of the held-out values"))
    return [*lines, f"{text}."], facts


def outlook_in_words(timeline: Timeline, outlooks: dict[str, Outlook], task: Task) -> tuple[list[str], Fact]:
    """Say what a forecast averages over its steps and series.

    Of several targets only the first is described, and of a hierarchy only the grand total.
    """
    (name, outlook), *others = ((name, _of_first_target(timeline, each)) for name, each in outlooks.items())
    series, ticks, point, quantiles, levels = outlook
    first, last, ids, mean = ticks.argmin(), ticks.argmax(), np.unique(series), float(point.mean())
    said = partial(amount, doubt=float(np.mean(quantiles[:, -1] - quantiles[:, 0])))
    start, end = timeline.when(series[first], ticks[first]), timeline.when(series[last], ticks[last])
    text = f"At {start}" if start == end else f"From {start} to {end}"
    if timeline.calendar.zone:
        text += f" ({timeline.calendar.zone})"
    wording, duration = wording_of(task), timeline.duration(task.delivered)
    text += (
        f", {timeline.unit(series[0])} is {wording.participle} to {'be' if len(point) == 1 else 'average'} {said(mean)}"
    )
    if task.open is not None:
        text += " when open"
    if len(ids) > 1:
        text += f" across {len(ids):,} series"
    if timeline.has_levels:
        text += " in total"
    if others:
        text += f" in the scenario {name!r}"
    if wording.continues_history:
        ends = timeline.panel.last_observed()
        rows, inside = timeline.panel.around(ends[np.isin(ends.series, ids)], np.arange(1 - task.delivered, 1))
        before = float(np.nanmean(timeline.panel.target[rows[inside]]))
        text += f", against {said(before)} in the last {duration}{_change(mean, before)}"
    lines = [f"{text}."]
    if others:
        means = [(name, float(each.point.mean())) for name, each in others[:_LISTED_SCENARIOS]]
        listed = ", ".join(f"{said(own)}{_change(own, mean)} in {name!r}" for name, own in means)
        lines.append(f"In the other scenarios it averages {listed}.")
    elif len(ids) == 1:
        peak = int(point.argmax())
        low, high = map(said, quantiles[peak, [0, -1]])
        likely = f"{levels[-1] - levels[0]:.0%} interval {low} to {high}" if len(levels) > 1 else ""
        if np.ptp(point):
            when = timeline.when(series[peak], ticks[peak])
            lines.append(f"The peak is {said(point[peak])}, at {when}{likely and f' ({likely})'}.")
        elif likely:
            lines.append(f"{'The first step' if len(point) > 1 else 'It'} has the {likely}.")
    extent = wording.extent.format(duration=duration, rows=counted(len(point), "row"))
    return lines, Fact(wording.noun.capitalize(), said(mean), f"mean of {extent}")


def _change(new: float, old: float) -> str:
    return f" ({percent(new / old - 1, '+')})" if old > 0 and new >= 0 else ""


def _of_first_target(timeline: Timeline, outlook: Outlook) -> Outlook:
    if timeline.has_levels:
        return outlook.where(outlook.series == outlook.series.min())
    if len(timeline.keys.targets) == 1:
        return outlook
    *_, targets = timeline.index.columns.values()
    codes = targets.dictionary_encode().indices.to_numpy()[outlook.series]
    return outlook.where(codes == codes[0])
