"""Where the errors lie: by step, by series and over time; the intervals' coverage; and the residuals."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.arrays import Floats, group_mean, ratio
from foreloom.report.charts.chart import Chart, Key, Plot
from foreloom.report.charts.figures import GREY, INK, label_axes, name_rows, rows_height
from foreloom.report.charts.series import model_key
from foreloom.report.evidence import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS, _MOST_PERIODS, _COVERAGE_GROUPS, _LISTED_SERIES = 200, 30, 12, 10
_SAMPLED_VALUES, _MOST_DOTS, _MOST_LEVELS = 200_000, 700, 21
_SCALED = "A scaled error of 1 is the series' usual change over one season."


def _measured(evidence: Evidence, measure: str, scaled: bool) -> str:
    return f"{measure}, scaled" if scaled else f"{measure} ({evidence.timeline.unit(evidence.scored[0])})"


def _keys(evidence: Evidence, labels: list[str]) -> tuple[Key, ...]:
    return tuple(model_key(evidence, label) for label in sorted(labels, key=lambda label: label != evidence.lead))


def _contenders(evidence: Evidence) -> tuple[Key, ...]:
    """Return the models to draw. A second baseline far behind the first is left out, as it would flatten the rest."""
    main, *others = evidence.baselines
    limit = 1.5 * evidence.window_errors(main).mean
    kept = [each for each in others if not evidence.window_errors(each).mean > limit]
    return _keys(evidence, [*evidence.learned, main, *kept])


def _draw_models(axes: "Axes", keys: tuple[Key, ...], x: np.ndarray, values: Callable[[str], Floats]) -> None:
    for key in reversed(keys):
        y = values(key.label)
        seen = ~np.isnan(y)
        marker = "o" if seen.sum() <= 16 else ""
        axes.plot(x[seen], y[seen], color=key.colour, linestyle=key.mark, linewidth=1.3, marker=marker, markersize=3)


def _step_groups(evidence: Evidence, most: int) -> tuple[np.ndarray, Floats]:
    """Return each step's group of neighbours, and each group's middle step."""
    steps = np.arange(evidence.results.task.delivered)
    groups = steps // -(-len(steps) // most)
    return groups, group_mean(steps + 1.0 + evidence.results.task.gap, groups, groups[-1] + 1)


def _label_steps(axes: "Axes", evidence: Evidence, y: str, shares: str = "") -> None:
    label_axes(axes, f"{evidence.timeline.step_label} ahead", y, shares=shares)
    if (task := evidence.results.task).delivered < 4:
        axes.set(xticks=range(task.gap + 1, task.horizon + 1), xlim=(task.gap + 0.5, task.horizon + 0.5))


def step_chart(evidence: Evidence) -> Chart:
    """Return a chart of each model's mean absolute error by step ahead."""
    keys, (groups, steps) = _contenders(evidence), _step_groups(evidence, _MOST_STEPS)

    def draw(axes: "Axes") -> None:
        _draw_models(axes, keys, steps, lambda label: evidence.step_errors(label).means(groups))
        axes.set_ylim(bottom=0)
        _label_steps(axes, evidence, _measured(evidence, "MAE", not evidence.one_unit))

    return Chart("error-by-step", [Plot("Error by step ahead", draw)], keys, "MAE is the mean absolute error.")


def time_chart(evidence: Evidence) -> Chart:
    """Return a chart of each model's mean absolute error by the time of the forecast."""
    keys, cutoffs = _contenders(evidence), evidence.results.cutoffs
    ticks, places = np.unique(cutoffs, return_inverse=True)
    groups = places // -(-len(ticks) // _MOST_PERIODS)
    middles = group_mean(cutoffs.astype(np.float64), groups, groups.max() + 1).round().astype(np.int64)

    def draw(axes: "Axes") -> None:
        times = evidence.timeline.times(evidence.scored[0], middles)
        _draw_models(axes, keys, times, lambda label: evidence.window_errors(label).means(groups))
        axes.set_ylim(bottom=0)
        label_axes(axes, "time of the forecast", _measured(evidence, "MAE", not evidence.one_unit))

    return Chart("error-over-time", [Plot("Error over time", draw)], keys)


def series_chart(evidence: Evidence) -> Chart:
    """Return a chart of the worst series' errors and, among many series, of how many beat the baseline."""
    lead, baseline = evidence.lead, evidence.baselines[0]
    errors = evidence.series_errors(lead)
    scored = np.flatnonzero(~np.isnan(errors))
    worst = scored[np.argsort(-errors[scored], kind="stable")[:_LISTED_SERIES]]
    labels = list(dict.fromkeys([lead, *evidence.learned, baseline]))
    keys = tuple(key._replace(mark="dot") for key in _keys(evidence, labels))
    relative = ratio(errors, evidence.series_errors(baseline))
    relative = relative[~np.isnan(relative)]

    def listed(axes: "Axes") -> None:
        for key in reversed(keys):
            size = 6 if key.label == lead else 4
            axes.plot(
                evidence.series_errors(key.label)[worst], range(len(worst)), "o", color=key.colour, markersize=size
            )
        name_rows(axes, [evidence.timeline.name(each, brief=True) for each in worst])
        axes.set_xlim(left=0)
        label_axes(axes, _measured(evidence, "mean absolute error", len(evidence.scored) > 1), "", grid="xy")

    def spread(axes: "Axes") -> None:
        counts, edges = np.histogram(relative.clip(max=2), 40, (0, 2))
        axes.stairs(counts, edges, fill=True, color=keys[0].colour)
        axes.axvline(1, color=GREY, linestyle="dashed", linewidth=1.2)
        label_axes(axes, f"share of {baseline}'s error", "series", shares="x")

    if len(scored) <= _LISTED_SERIES:
        return Chart("error-by-series", [Plot("Error by series", listed, rows_height(len(worst)))], keys, _SCALED)
    plots = [Plot(f"The {len(worst)} worst of {len(scored):,} series", listed)]
    if lead != baseline:
        plots.append(Plot(f"{np.count_nonzero(relative < 1):,} beat {baseline}", spread))
    return Chart("error-by-series", plots, keys, _SCALED)


def _sampled_windows(evidence: Evidence, most: int) -> np.ndarray:
    count = max(1, most // evidence.results.task.delivered)
    return np.random.default_rng(0).permutation(len(evidence.series))[:count]


def coverage_chart(evidence: Evidence) -> Chart:
    """Return a chart of the interval's coverage by step, and of the share of values below each quantile."""
    keys = _keys(evidence, evidence.learned or evidence.labels)
    groups, steps = _step_groups(evidence, _COVERAGE_GROUPS)
    levels, windows = np.array(evidence.results.task.quantiles), _sampled_windows(evidence, _SAMPLED_VALUES)
    shown = np.unique(np.linspace(0, len(levels) - 1, _MOST_LEVELS).round().astype(int))

    def by_step(axes: "Axes") -> None:
        axes.axhline(evidence.promised, color=INK, linewidth=0.8, linestyle="dashed")
        _draw_models(axes, keys, steps, lambda label: evidence.coverage[label].means(groups))
        axes.set_ylim(max(min(axes.get_ylim()[0], evidence.promised - 0.3), -0.02), 1.02)
        _label_steps(axes, evidence, "values inside the interval", "y")

    def below(label: str) -> Floats:
        """A value equal to a quantile, as zero often is, counts on whichever side comes nearer the level."""
        own = evidence.outcomes[label]
        actual, quantiles = own.actual[windows][..., None], own.quantiles[windows][..., shown]
        seen = np.count_nonzero(~np.isnan(actual))
        under, up_to = (side.sum(axis=(0, 1)) / seen for side in (actual < quantiles, actual <= quantiles))
        return levels[shown].clip(under, up_to)

    def by_level(axes: "Axes") -> None:
        axes.plot([0, 1], [0, 1], color=INK, linewidth=0.8, linestyle="dashed")
        _draw_models(axes, keys, levels[shown], below)
        label_axes(axes, "quantile", "values below it", shares="xy")

    plots = [Plot(f"Coverage of the {evidence.promised:.0%} interval", by_step)] if evidence.promised else []
    caption = (
        "Each half of the period is judged by intervals calibrated on the other half." if evidence.validation else ""
    )
    return Chart(
        "coverage", [*plots, Plot("Each quantile", by_level)], (*keys, Key("promised", INK, "dashed")), caption
    )


def residuals_chart(evidence: Evidence, label: str) -> Chart:
    """Return a chart of one model's residuals: their distribution, and their relation to the forecast."""
    own, windows = evidence.outcomes[label], _sampled_windows(evidence, _SAMPLED_VALUES)
    series, series_scales, several = own.series[windows, None], evidence.results.series_scales, len(evidence.scored) > 1
    residuals, forecasts = (own.actual[windows] - own.point[windows]) / evidence.units[series], own.point[windows]
    if several:
        forecasts = ratio(forecasts - series_scales.mean[series], series_scales.spread[series])
    seen = ~np.isnan(residuals + forecasts)
    residuals, forecasts = residuals[seen], forecasts[seen]
    colour, name = model_key(evidence, label).colour, _measured(evidence, "residual", several)
    widest = float(np.quantile(np.abs(residuals), 0.995)) if len(residuals) else 0.0

    def spread(axes: "Axes") -> None:
        bins, limit = 2 * int(np.clip(len(residuals) ** 0.5 / 2, 4, 25)) + 1, widest or 1.0
        counts, edges = np.histogram(residuals.clip(-limit, limit), bins, (-limit, limit))
        axes.stairs(counts / max(len(residuals), 1), edges, fill=True, color=colour)
        axes.axvline(0, color=INK, linewidth=0.8)
        label_axes(axes, name, "share of the values", shares="y")

    def against(axes: "Axes") -> None:
        dots = np.random.default_rng(0).permutation(len(residuals))[:_MOST_DOTS]
        axes.plot(forecasts[dots], residuals[dots], "o", color=colour, alpha=0.45, markersize=2.6, markeredgewidth=0)
        axes.axhline(0, color=INK, linewidth=0.8)
        x = "forecast, standardised" if several else _measured(evidence, "forecast", False)
        label_axes(axes, x, name)

    plots = [Plot(f"Residuals of {label}", spread), Plot("Residuals against the forecast", against)]
    caption = "A residual is the observation less the forecast. They should centre on zero, and show no slope or curve."
    return Chart("residuals", plots, caption=caption)
