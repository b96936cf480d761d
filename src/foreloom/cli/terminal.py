"""What the command line shows: tables on stdout; notices, progress and errors on stderr."""

import errno
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from foreloom.core.errors import CautionWarning, ForeloomError, ForeloomWarning
from foreloom.core.notice import Notice, worded
from foreloom.report.command_line import as_flag
from foreloom.report.text import cell, printable

if TYPE_CHECKING:
    from foreloom.core.model import Progress
    from foreloom.report.diagnosis import Diagnosis

_SHOWN_ROWS = 60
"""A terminal gets the two ends of a longer table. A pipe gets every row."""


def tell(*lines: str) -> None:
    """Print notices on stderr, with their options spelled as flags."""
    for line in lines:
        print(printable(_worded(line)), file=sys.stderr)


def tell_diagnoses(diagnoses: "Sequence[Diagnosis] | None") -> None:
    """Print diagnoses on stderr. Models with the same fault share its heading and its remedy."""
    findings: dict[tuple[str, str], list[str]] = {}
    for each in diagnoses or ():
        findings.setdefault((each.heading, _worded(each.remedy)), []).append(_worded(each.finding))
    for (heading, remedy), (first, *others) in findings.items():
        tell(f"Diagnosis: {heading}. {first}", *(f"  {finding}" for finding in others), f"  Remedy: {remedy}")


@contextmanager
def session(*, prints_notes: bool = True) -> Iterator["Callable[[Progress], None] | None"]:
    """Yield a progress callback on a terminal. Warnings become notices, and a user's mistake exits 2.

    A command that `prints_notes` shows the cautions among them, so those are not also shown as warnings.
    """
    try:
        with warnings.catch_warnings(), _stdout_to_stderr(), _progress_bar() as progress:
            warnings.simplefilter("always", ForeloomWarning)
            if prints_notes:
                warnings.simplefilter("ignore", CautionWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {_worded(message)}")
            yield progress
    except ForeloomError as error:
        tell(f"Error: {_worded(error)}")
        raise typer.Exit(2) from None
    except KeyboardInterrupt as stop:
        tell(f"Interrupted. {_worded(stop)}".strip())
        raise typer.Exit(130) from None


def _worded(problem: BaseException | str) -> str:
    """Return the text of a notice, a warning or an error, with its options spelled as flags."""
    message = problem.args[0] if isinstance(problem, BaseException) and problem.args else problem
    return worded(message, as_flag) if isinstance(message, Notice) else str(problem)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep standard output for the result, whatever a library or a child process prints while the work goes on."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def _progress_bar() -> Iterator["Callable[[Progress], None] | None"]:
    """Yield a callback that draws a progress bar on stderr, or None if that is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    label, loss = (progress.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[loss]}"))
    columns = (label, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), loss)
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("reading", total=None, loss="")

        def report(state: "Progress") -> None:
            text = "" if state.loss is None else f"validation loss {state.loss:.4f}"
            bar.update(task, description=state.label, total=1, completed=state.fraction, loss=text)

        yield report


def show(table: Any, *, sideways: bool = False) -> None:
    """Print an Arrow table: formatted on a terminal, where `sideways` makes each row a column, and else as CSV."""
    from foreloom.tables.write.files import write_csv

    try:
        if sys.stdout.isatty():
            _print_formatted(table, sideways, stderr=False)
        else:
            write_csv(table, sys.stdout.buffer)
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would flush it again as it exits.
        # A reader that closes its pipe, as `head` does, has all that it wanted. Windows reports that as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            tell(f"Error: Cannot write standard output ({error.strerror}); send it somewhere with room.")
            raise typer.Exit(2) from None


def show_aside(table: Any) -> None:
    """Print a table that accompanies the main one, formatted, on stderr."""
    _print_formatted(table, sideways=False, stderr=True)


def _print_formatted(table: Any, sideways: bool, stderr: bool) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def lines(part: Any) -> list[list[str]]:
        return [
            [cell(value) for value in row] for row in zip(*(column.to_pylist() for column in part.columns), strict=True)
        ]

    hidden, half = len(table) - _SHOWN_ROWS, _SHOWN_ROWS // 2
    body = lines(table) if hidden <= 0 else [*lines(table[:half]), ["…"] * table.num_columns, *lines(table[-half:])]
    header, *rows = zip(table.column_names, *body, strict=True) if sideways else (table.column_names, *body)
    grid = Table(box=None, header_style="bold", pad_edge=False)
    for i, name in enumerate(header):
        grid.add_column(Text(printable(name)), justify="right" if i else "left", no_wrap=True)
    for row in rows:
        grid.add_row(*(Text(printable(text)) for text in row))
    Console(width=10_000, stderr=stderr).print(grid)  # A narrow terminal wraps lines, which loses no digits.
    if hidden > 0:
        tell(f"{hidden:,} more rows are not shown; pipe the output or use --out for all of them.")
