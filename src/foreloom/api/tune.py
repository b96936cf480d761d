"""The verb `tune`."""

from typing import Any

from foreloom.api.jobs.job import Job
from foreloom.api.jobs.search import SearchRun
from foreloom.api.options.config import write_config
from foreloom.api.options.tuning import TuneOptions
from foreloom.api.results.tuning import Tuning
from foreloom.core.errors import warn_of_cautions
from foreloom.core.storage import all_or_none
from foreloom.models.registry import configure
from foreloom.report.charts.figures import save_figure
from foreloom.search.samplers import make_sampler
from foreloom.search.spaces import read_space
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import join_columns
from foreloom.tables.write.scores import write_scores


def tune(data: Any, **options: Any) -> Tuning:
    """Search for a model's best settings on a validation period, then score them once on a test period.

    Takes the column, calendar, forecast and model keywords of `fit`, where `budget` bounds the whole search, and:

    - `trials`, and `study`, a file that keeps them and lets the search resume;
    - `sampler`, a name or any Optuna sampler, with `population` and `stages` for GOOSE;
    - `space`, the settings to vary; `split`, by default "7:2:1"; `full_trials=True` to stop no trial early;
    - `workers` for local processes, or `ray` for a cluster's address;
    - `save_config`, `save`, `out` (the trials), `scores` (the test period's), `figure`, `report` and `figures`.
    """
    given = TuneOptions.gather(options, data)
    [spec] = configure([given.models], given.set)
    space = read_space(spec, given.space, lookback_fixed=given.lookback is not None)
    if isinstance(given.sampler, str):
        make_sampler(given.sampler, given.trials, given.seed, given.population, given.stages)
    result = SearchRun(job := Job.read(data, given), spec, space).search()
    warn_of_cautions(job.rows.source.title, result.notes)
    with all_or_none():
        if given.out:
            write_table(join_columns(result._trials), given.out)
        if given.scores:
            write_scores(result._scores, given.scores, given.metric)
        if given.save_config:
            write_config(result.config, given.save_config)
        if given.figure:
            save_figure(result.plot(), given.figure)
        if given.save:
            result.model.save(given.save)
        given.write_report(result.report)
    return result
