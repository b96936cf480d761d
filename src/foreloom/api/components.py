"""The verb `components`, which the command line calls `decompose`."""

from typing import Any

import numpy as np

from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.results.decomposition import DecomposeOptions, Decomposition
from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, warn_of_cautions
from foreloom.core.model import Progress
from foreloom.core.panel import Panel
from foreloom.core.storage import all_or_none
from foreloom.decompose.many import causal_of_each, whole_of_each
from foreloom.decompose.methods import Method
from foreloom.decompose.rolling import choose_method
from foreloom.decompose.whole import with_whole_defaults
from foreloom.report.charts.figures import save_figure
from foreloom.tables.digest import digest
from foreloom.tables.panel.roles import Roles, infer_schema
from foreloom.tables.write.excel import check_length
from foreloom.tables.write.files import write_table


def components(data: Any, **options: Any) -> Decomposition:
    """Decompose a table's target. Takes the reading keywords of `fit`, and:

    - `method` ("ceemdan", "eemd", "emd" or "vmd"), with `set` for its settings, `seed` and `workers`;
    - `causal`, a window: each step then gets the components of the window that ends there;
    - `out` to write the table, `figure` to draw the first series, and `report` and `figures` for the page.

    Without `causal`, every value depends on later ones. Such columns are named `whole_imf1` and so on, and the
    forecasting verbs refuse them.
    """
    given = DecomposeOptions.gather(options, data)
    settings = {name.removeprefix(f"{given.method}."): value for name, value in given.set.items()}
    method = choose_method(given.method, settings)
    job = Job.read(data, given)
    rows = job.rows
    check_length(given.out, int(rows.observed.sum()))
    schema = infer_schema(rows, Roles(past=()))
    panel = history_panel(rows, schema)
    if given.causal and (short := np.flatnonzero(panel.lengths < given.causal)).size:
        raise DataError(
            f"A window of {given.causal:,} is longer than the {panel.lengths[short[0]]:,} steps of "
            f"{rows.index.name(short[0])}; use a shorter --causal window."
        )
    parts = _decompose(panel, method, given)
    names = [f"imf{i}" for i in range(1, len(parts))] + ["residue"]
    names = [f"{'causal' if given.causal else 'whole'}_{name}" for name in names]
    result = Decomposition(names, digest(rows, schema, roles=False), job, panel, parts)
    warn_of_cautions(rows.source.title, result.notes)
    with all_or_none():
        if given.out:
            write_table(result.arrow_table(), given.out)
        if given.figure:
            save_figure(result.plot(), given.figure)
        given.write_report(result.report)
    return result


def _decompose(panel: Panel, method: Method, options: DecomposeOptions) -> Floats:
    """Gaps are carried forward in the causal form, and bridged by a line in the whole."""

    def report(done: int, total: int) -> None:
        if options.progress:
            options.progress(Progress(method.name, done / total))

    report(0, 1)
    if options.causal:
        splitter = method.prepare(options.causal, options.seed)
        return causal_of_each(panel.filled, panel.offsets, splitter, options.workers, report)
    # Each series starts and ends with a value, so no line runs from one to the next.
    bridged = np.interp(np.arange(len(panel.target)), np.flatnonzero(panel.observed), panel.target[panel.observed])
    return whole_of_each(bridged, panel.offsets, with_whole_defaults(method), options.seed, options.workers, report)
