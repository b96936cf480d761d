"""A backtest's cutoffs, at the times when its forecasts would have been issued."""

from dataclasses import replace

import numpy as np

from foreloom.api.jobs.job import Job
from foreloom.api.options.task import BacktestOptions
from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, SettingError
from foreloom.evaluation.cutoffs import Cutoffs, rolling, split
from foreloom.tables.calendar.durations import in_steps, steps_a_day
from foreloom.tables.panel.origins import clock_after, cutoff_of, daily_cutoffs
from foreloom.tables.rows.rows import Rows


def choose_cutoffs(job: Job[BacktestOptions]) -> Cutoffs:
    """Return the cutoffs that the options ask for, less those that a search has seen."""
    options = job.options
    if options.split and options.windows:
        raise SettingError("split-and-windows", "`split` and `windows` each choose the cutoffs; give one of them.")
    cutoffs = schedule(job, options.split)
    if options.tuned_until is None:
        return cutoffs
    if not len(later := cutoffs.ticks[cutoffs.ticks > job.rows.tick_at(options.tuned_until)]):
        raise DataError(
            "all-cutoffs-tuned-on",
            "These settings were tuned on rows up to {time}, and no cutoff lies after that; "
            "add newer rows, or remove tuned_until from the config if this is other data.",
            time=options.tuned_until,
        )
    return replace(cutoffs, ticks=later)


def schedule(job: Job[BacktestOptions], shares: tuple[float, ...] | None, since: int | None = None) -> Cutoffs:
    """Return rolling cutoffs, or those in the last of some `shares` of the history.

    The option `origin` gives the last cutoff, or the time of day of all. Rolling cutoffs start no earlier than the
    tick `since`, and by default then fill all the time after it.
    """
    options, rows, total_steps = job.options, job.rows, job.steps.total_steps
    starts, ends = rows.extent(rows.observed)
    first, last, day = int(starts.min()), int(ends.max()), steps_a_day(rows.calendar) or 1
    step = 1 if shares else job.steps.horizon
    step = -(-step // day) * day if options.origin else step
    if options.step is not None and not (step := in_steps(options.step, rows.calendar, "step")):
        raise SettingError("empty-step", "`step={step}` is no time at all; give at least one step.", step=options.step)
    stated = cutoff_of(rows, options.origin, last - total_steps) if options.origin else last - total_steps
    latest = stated + min((last - total_steps - stated) // step, 0) * step
    if shares:
        cutoffs = split(first, last, total_steps, shares, step)
    else:
        windows = options.windows
        if since is not None:
            room = (latest - max(since, first + total_steps + 2)) // step + 1
            if not 0 < (windows := windows or room) <= room:
                raise _too_few_cutoffs(rows, since, room, windows)
        cutoffs = rolling(first, max(latest + total_steps, first), total_steps, windows, step)
    seen, ticks = int(cutoffs.ticks[0]), cutoffs.ticks
    if shares and options.origin:
        ticks = np.arange(latest, seen - 1, -step)[::-1]
    if len(ticks) and day > 1 and not step % day and (rows.calendar.zone or (options.origin and rows.calendar.slots)):
        clock = clock_after(rows, stated if options.origin else int(ticks[0 if shares else -1]))
        ticks = _at_one_time_of_day(rows, ticks, clock)
        ticks = ticks[ticks >= seen] if shares else ticks
    if since is not None and not len(ticks := ticks[ticks >= since]):  # A clock change can move one back.
        raise _too_few_cutoffs(rows, since, room=0, wanted=1)
    if not len(ticks):
        raise DataError(
            "no-origin-in-test",
            "The test part of the split holds no `origin={origin}`; give it a larger share.",
            origin=options.origin,
        )
    validating = cutoffs.validation_steps
    return Cutoffs(ticks, None if validating is None else validating + int(ticks[0]) - seen)


def _too_few_cutoffs(rows: Rows, since: int, room: int, wanted: int) -> DataError:
    """Return the error for a table with `room` for fewer windows than are wanted after a fitted model's last row."""
    seen = "The model has learned from the rows up to {time}, and {title} has "
    if room < 1:
        template = seen + "no later cutoff with history before it and a horizon after it; add rows."
    else:
        template = seen + "room for {room} windows after that, not {wanted}; use `windows={room}` or fewer."
    return DataError(
        "too-few-cutoffs", template, time=rows.when(0, since), title=rows.source.title, room=room, wanted=wanted
    )


def _at_one_time_of_day(rows: Rows, ticks: Ints, clock: int) -> Ints:
    """Return the cutoffs, each moved back by the hour that a clock change has put it out."""
    daily = daily_cutoffs(rows, clock, int(ticks[0]), int(ticks[-1]))
    return np.unique(daily[np.searchsorted((daily[1:] + daily[:-1]) / 2, ticks)])
