"""The steps that the fitting verbs share."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from foreloom.api.options import Options, TableOptions
from foreloom.core.model import Context
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.evaluation.profile import choose_seasons
from foreloom.tables.loading import open_table, to_rows
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema
from foreloom.tables.source import FrameKind
from foreloom.tables.writing import refuse_replacing

Given = TypeVar("Given", bound=TableOptions, covariant=True)
_Read = TypeVar("_Read", bound=TableOptions)


@dataclass(frozen=True, eq=False)
class Job(Generic[Given]):
    """A table, read as some options ask."""

    rows: Rows
    options: Given

    @staticmethod
    def read(data: Any, options: _Read) -> "Job[_Read]":
        outputs = {name: path for name, path in options if isinstance(path, Path) and name != "static_file"}
        for name, path in outputs.items():
            refuse_replacing({name: path}, [options.static_file])
        source, ids = open_table(data, options.reading, options.named, options.static_file)
        return Job(to_rows(source, options.reading, options.named._replace(ids=ids)), options)

    @property
    def frame(self) -> FrameKind:
        return self.options.frame or self.rows.source.kind

    def task(self: "Job[Options]", schema: Schema, history: Panel) -> Task:
        """`history` is what the fit may see, and shows which seasons there are beside the calendar's."""
        if (seasons := self.options.season) is None:
            seasons = choose_seasons(history, schema.calendar.seasons())
        return Task(
            **self.options.model_dump(include={"horizon", "quantiles", "point", "lookback", "clean"}),
            interpolate=self.options.gaps != "carry",
            seasons=tuple(period for period in seasons if period > 1),
            columns=schema.columns(),
        )

    def context(self: "Job[Options]", plan: Plan, **more: Any) -> Context:
        """For one fit, whose budget starts now."""
        options = self.options
        deadline = None if options.budget is None else time.monotonic() + options.budget
        return Context(
            plan, options.seed, options.device, deadline, progress=options.progress or Context.progress, **more
        )
