"""The verb `inspect`."""

from typing import Any

from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.options.command_line import as_arguments, shell_line
from foreloom.api.results.inspection import Inspection, InspectOptions
from foreloom.report.charts.figures import save_figure
from foreloom.tables.loader import open_table, to_rows
from foreloom.tables.panel.roles import infer_schema
from foreloom.tables.parse.times.instants import read_times
from foreloom.tables.rows.log_columns import likeliest_quantity
from foreloom.tables.schema.keys import choose_keys
from foreloom.tables.source import OpenQuestion, Source
from foreloom.tables.write.files import write_table


def inspect(data: Any, **options: Any) -> Inspection:
    """Say how a table is read and what its target looks like. Takes the reading keywords of `fit`, and:

    - `figure` to draw the longest series, `out` to write the table of series, and `horizon` for the command;
    - `report` and `figures` for the page and its figures.

    Where a forecast would stop for want of a target, an id or a rule for repeated, irregular or absent times, this
    goes on with the likeliest option and lists it among the `assumptions`.
    """
    given = InspectOptions.gather(options, data)
    source, ids = open_table(data, given.reading, given.named, given.static_file)
    assumptions: list[str] = []
    named = (*given.target, *given.id)
    while True:
        try:
            rows = to_rows(source, given.reading, given.named._replace(ids=given.id or ids))
            break
        except OpenQuestion as question:
            answer = question.answer
            if "target" in answer:
                answer = {"target": _likeliest_target(source, given.replace(id=given.id or ids, **answer))}
            if all(getattr(given, name) == value for name, value in answer.items()):
                raise
            given = given.replace(**answer)
            assumptions.append(f"{shell_line(as_arguments(answer))}, as a forecast would stop: {question}")
    schema = infer_schema(rows, given.roles)
    guessed = tuple(name for name in (*given.target, *given.id) if name not in named)
    result = Inspection(assumptions, guessed, data, Job(rows, given), schema, history_panel(rows, schema))
    if given.out:
        write_table(result.series_table(), given.out)
    if given.figure:
        save_figure(result.plot(), given.figure)
    given.write_report(result.report)
    return result


def _likeliest_target(source: Source, guessed: InspectOptions) -> tuple[str, ...]:
    """A log's quantity, or else the target that was guessed from the columns alone."""
    keys = choose_keys(source, guessed.named)[1]
    times = read_times(source, keys.parts, guessed.date_order, guessed.time_format)
    quantity = likeliest_quantity(source, keys, times.instants)
    return guessed.target if quantity in (None, *map(source.find, guessed.named.inputs)) else (str(quantity),)
