"""The sections of a page that show evidence. Each leaves out what does not apply."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from foreloom.core.model import Standing
from foreloom.core.training_history import History
from foreloom.report.charts import errors as error_charts
from foreloom.report.charts import models as model_charts
from foreloom.report.charts.series import predictions_chart
from foreloom.report.evidence import Evidence
from foreloom.report.page import Block, Section, Table
from foreloom.report.text import cell, counted, percent
from foreloom.report.verdict import chance, interval, spoken
from foreloom.stats.metrics import over_seeds, score
from foreloom.tables.write.results import join_columns

_SHOWN_SCORES = {"mae": "MAE", "rmse": "RMSE", "mase": "MASE", "r2": "R²", "coverage": "Coverage"}
_VALIDATION = (
    "The model forecast these rows before it learned from them. They also stopped its training and chose its "
    "settings, so the figures are a little kind; a backtest is the independent test."
)


def leaderboard(evidence: Evidence, scores: pa.Table) -> Table:
    """The models by their gain over the main baseline, with their `scores`."""
    main, rows = evidence.baselines[0], []
    for own in scores.to_pylist():
        found = evidence.against(own["model"], main)
        tested = (
            [percent(found.gain, "+"), interval(found), chance(found.p_value), found.verdict] if found else [""] * 4
        )
        figures = [(percent if name == "coverage" else cell)(own[name]) for name in _SHOWN_SCORES]
        rank = (own["model"] in evidence.baselines[1:], -np.nan_to_num(found.gain) if found else 0.0)
        rows.append((rank, [own["model"], *tested, *figures]))
    header = ["Model", "Gain", "95% interval", "p", "Verdict", *_SHOWN_SCORES.values()]
    note = (
        f"Gain is the share of {spoken(main)}'s {evidence.loss} loss that a model saves. The p-values are from the "
        "Diebold–Mariano test, with Holm's allowance for the number of comparisons."
    )
    columns = zip(header, *(row for _, row in sorted(rows, key=lambda each: each[0])), strict=True)
    names, *body = zip(*(column for column in columns if any(column[1:])), strict=True)
    return Table("", names, body, [name not in ("Model", "Verdict") for name in names], note)


def main_scores(scores: pa.Table) -> Table:
    return Table.of("", scores.select(["model", "mae", "rmse", "mase", "sql", "coverage"]))


def sideways(title: str, scores: pa.Table, *, folded: bool = True, note: str = "") -> Table:
    """Every score, with a column for each model."""
    upright = Table.of(title, scores, most=len(scores))
    header, *rows = zip(upright.header, *upright.rows, strict=True)
    return Table(title, header, rows, [False, *[True] * len(scores)], note, folded)


def members_table(standings: Sequence[Standing]) -> Table:
    table = pa.Table.from_pylist([each._asdict() for each in standings])
    formats = {"weight": percent, "gain": percent, "seconds": lambda seconds: f"{seconds:.1f}" if seconds else ""}
    return Table.of(f"The members of {standings[0].model}", table, formats, folded=True)


def histories(evidence: Evidence) -> dict[str, History]:
    return {
        f"{network.label} in {label}" if fit.standings else label: network.history
        for label, fit in evidence.fits.items()
        for network in fit.networks
    }


def training_section(standings: Sequence[Standing], curves: Mapping[str, History], baseline: str) -> Section:
    blocks: list[Block] = []
    if standings:
        blocks += [model_charts.members_chart(standings, baseline), members_table(standings)]
    return Section("Training", blocks + ([model_charts.training_chart(curves)] if curves else []))


def standings(evidence: Evidence) -> Sequence[Standing]:
    """Of the first ensemble."""
    return next((fit.standings for fit in evidence.fits.values() if fit.standings), ())


def score_table(evidence: Evidence) -> pa.Table:
    yardsticks = evidence.results.yardsticks
    return pa.concat_tables(
        join_columns({"model": [label]}, over_seeds([score(each, yardsticks, "overall") for each in repeats]))
        for label, repeats in evidence.repeats.items()
    )


def evidence_sections(evidence: Evidence, scores: pa.Table) -> list[Section]:
    """`scores` has a row for each model."""
    count = counted(len(evidence.series), "estimate" if evidence.results.task.regression else "forecast")
    basis = f"The {evidence.period} runs from {evidence.span()}, and the scores rest on {count} in it."
    pairs = [
        [*pair, percent(found.gain, "+"), interval(found), chance(found.p_value), found.verdict]
        for pair, found in evidence.pairs.items()
    ]
    header = ["Model", "Against", "Gain", "95% interval", "p", "Verdict"]
    board: list[Block] = [
        f"{basis} {_VALIDATION * evidence.validation}",
        leaderboard(evidence, scores),
        *[model_charts.leaderboard_chart(evidence)] * (len(evidence.learned) > 1),
        *[Table("Every pair", header, pairs, [False, False, True, True, True, False], folded=True)] * bool(pairs),
        sideways("Every score", scores),
    ]
    errors: list[Block] = []
    if np.isfinite(evidence.window_errors(evidence.lead).mean):
        errors += [error_charts.step_chart(evidence)] * (evidence.results.task.delivered > 1)
        errors += [error_charts.time_chart(evidence)] * bool(np.ptp(evidence.results.cutoffs))
        errors += [error_charts.series_chart(evidence)] * (len(evidence.scored) > 1)
        errors += [error_charts.residuals_chart(evidence, evidence.lead)]
    return [
        Section("Leaderboard", board),
        Section("Against the observations", [predictions_chart(evidence)]),
        Section("Errors", errors),
        Section("Intervals", [error_charts.coverage_chart(evidence)]),
        training_section(standings(evidence), histories(evidence), evidence.baselines[0]),
    ]
