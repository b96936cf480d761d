"""The sections of a page that show evidence. Each leaves out what does not apply."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from foreloom.core.model import LeaderboardRow
from foreloom.core.training_history import History
from foreloom.report.charts import errors as error_charts
from foreloom.report.charts import models as model_charts
from foreloom.report.charts.series import predictions_chart
from foreloom.report.evidence import Evidence
from foreloom.report.page import Block, Section, Table
from foreloom.report.text import cell, counted, percent
from foreloom.report.verdict import chance, interval, spoken
from foreloom.report.wording import wording_of

_SHOWN_SCORES = {"mae": "MAE", "rmse": "RMSE", "mase": "MASE", "r2": "R²", "coverage": "Coverage"}
_VALIDATION = (
    "The model forecast these rows before it learned from them. They also stopped its training and chose its "
    "settings, so the figures are a little kind; a backtest is the independent test."
)


def leaderboard(evidence: Evidence, scores: pa.Table) -> Table:
    """Return the models ranked by their gain over the main baseline, with their `scores`."""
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
        f"Gain is the share of {spoken(main)}'s {evidence.compared.loss} loss that a model saves. "
        "The p-values are from the Diebold–Mariano test, with Holm's allowance for the number of comparisons."
    )
    columns = zip(header, *(row for _, row in sorted(rows, key=lambda each: each[0])), strict=True)
    names, *body = zip(*(column for column in columns if any(column[1:])), strict=True)
    return Table("", names, body, [name not in ("Model", "Verdict") for name in names], note)


def main_scores(scores: pa.Table) -> Table:
    """Return the few scores that a terminal has room for."""
    return Table.of("", scores.select(["model", "mae", "rmse", "mase", "sql", "coverage"]))


def levels_table(by_level: pa.Table, model: str) -> Table:
    """Return one model's main scores at each level of a hierarchy, each beside that of bottom-up."""
    own = [row for row in by_level.to_pylist() if row["model"] == model]
    shown = {"wape": "WAPE", "wql": "WQL", "coverage": "Coverage"}
    rows = [
        [pair[0]["level"], *(percent(each[name]) for name in shown for each in pair)]
        for pair in zip(own[::2], own[1::2], strict=True)
    ]
    header = ["Level", *(heading for title in shown.values() for heading in (title, "bottom-up"))]
    note = f"Each score of {model}'s reconciled forecasts is followed by that of its bottom series added up."
    return Table("", header, rows, [False, *[True] * (len(header) - 1)], note)


def sideways(title: str, scores: pa.Table, *, folded: bool = True, note: str = "") -> Table:
    """Return every score, with a column for each model."""
    upright = Table.of(title, scores, most=len(scores))
    header, *rows = zip(upright.header, *upright.rows, strict=True)
    return Table(title, header, rows, [False, *[True] * len(scores)], note, folded)


def members_as_arrow(leaderboard_rows: Sequence[LeaderboardRow]) -> pa.Table:
    """Return an ensemble's leaderboard, with a row for the whole and for each member."""
    return pa.Table.from_pylist([each._asdict() for each in leaderboard_rows])


def members_table(leaderboard_rows: Sequence[LeaderboardRow]) -> Table:
    """Return an ensemble's leaderboard as a page shows it."""
    formats = {"weight": percent, "gain": percent, "seconds": lambda seconds: f"{seconds:.1f}" if seconds else ""}
    return Table.of(
        f"The members of {leaderboard_rows[0].model}", members_as_arrow(leaderboard_rows), formats, folded=True
    )


def histories(evidence: Evidence) -> dict[str, History]:
    """Return the training history of every network, alone or in an ensemble, under the title of its plot."""
    return {
        f"{network.label} in {label}" if fit.leaderboard_rows else label: network.history
        for label, fit in evidence.fits.items()
        for network in fit.networks
    }


def leaderboard_rows(evidence: Evidence) -> Sequence[LeaderboardRow]:
    """Return the leaderboard of the first ensemble, which is empty if there is none."""
    return next((fit.leaderboard_rows for fit in evidence.fits.values() if fit.leaderboard_rows), ())


def evidence_sections(evidence: Evidence, scores: pa.Table) -> list[Section]:
    """Return the sections on scores, errors, intervals and training. The `scores` have a row for each model."""
    count = counted(len(evidence.series), wording_of(evidence.results.task).noun)
    basis = f"The {evidence.period} runs from {evidence.span()}, and the scores rest on {count} in it."
    pairs = [
        [*pair, percent(found.gain, "+"), interval(found), chance(found.p_value), found.verdict]
        for pair, found in evidence.compared.pairs.items()
    ]
    header = ["Model", "Against", "Gain", "95% interval", "p", "Verdict"]
    board: list[Block] = [f"{basis} {_VALIDATION}" if evidence.validation else basis, leaderboard(evidence, scores)]
    if len(evidence.learned) > 1:
        board.append(model_charts.leaderboard_chart(evidence))
    if pairs:
        board.append(Table("Every pair", header, pairs, [False, False, True, True, True, False], folded=True))
    training: list[Block] = []
    if members := leaderboard_rows(evidence):
        training += [model_charts.members_chart(members, evidence.baselines[0]), members_table(members)]
    if curves := histories(evidence):
        training.append(model_charts.training_chart(curves))
    return [
        Section("Leaderboard", [*board, sideways("Every score", scores)]),
        Section("Against the observations", [predictions_chart(evidence)]),
        Section("Errors", list(_error_charts(evidence))),
        Section("Intervals", [error_charts.coverage_chart(evidence)]),
        Section("Training", training),
    ]


def _error_charts(evidence: Evidence) -> Iterator[Block]:
    if not np.isfinite(evidence.window_errors(evidence.lead).mean):
        return
    if evidence.results.task.delivered > 1:
        yield error_charts.step_chart(evidence)
    if np.ptp(evidence.results.cutoffs):
        yield error_charts.time_chart(evidence)
    if len(evidence.scored) > 1:
        yield error_charts.series_chart(evidence)
    yield error_charts.residuals_chart(evidence, evidence.lead)
