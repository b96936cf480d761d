"""The audit of a user's own feature code."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foreloom.analysis.leaks.probing import Columns, probe
from foreloom.api.options.inspection import FeatureAuditOptions
from foreloom.core.errors import DataError, SettingError, suggest
from foreloom.report.page import Summarised, Summary


@dataclass(frozen=True, repr=False)
class FeatureAudit(Summarised):
    """What the audit of a function found."""

    reach: dict[str, int]
    """The number of steps back from a cutoff at which each output column moved, or 0 if it never did."""

    @property
    def leaks(self) -> bool:
        """Whether any output column depends on later rows."""
        return bool(self.columns)

    @property
    def columns(self) -> list[str]:
        """The output columns that depend on later rows."""
        return [name for name, steps in self.reach.items() if steps]

    def __repr__(self) -> str:
        if not self.leaks:
            return f"No leak found: none of {len(self.reach)} column(s) moved when later rows were changed."
        lines = [f"  {name!r} moved up to {self.reach[name]:,} step(s) back from a cutoff" for name in self.columns]
        return "\n".join([f"{len(lines)} of {len(self.reach)} column(s) depend on later rows:", *lines])

    def _answer(self) -> Summary:
        return Summary("Leak audit", "feature code", repr(self).split("\n"))


def audit_features(function: Callable[[Any], Any], data: Any, options: FeatureAuditOptions) -> FeatureAudit:
    """Change the data after several cutoffs, and find the function's output columns that move before them."""
    frame, rebuild = _as_frame(data)
    names = [str(name) for name in frame.columns]
    for name in filter(None, (options.time, *options.id)):
        if name not in names:
            raise SettingError(
                "unknown-column",
                "There is no column {name!r} in the data; {hint}",
                name=name,
                hint=suggest(name, names),
            )
    time = options.time or ("ds" if "ds" in names else None)
    keys = {time, *(options.id or ["unique_id"])}
    numbers = {
        str(i): _to_numpy(column)
        for i, (name, column) in enumerate(frame.items())
        if str(name) not in keys and column.dtype.kind in "fiu"
    }
    times = _steps(frame, None if time is None else names.index(time))
    if not numbers or times.max(initial=0) < 3:
        raise DataError(
            "too-little-to-audit", "The audit needs at least four steps of a number column to change; pass more data."
        )

    def run(changed: Columns) -> Columns:
        copy = frame.copy()
        for i, values in changed.items():
            kind = frame.dtypes.iloc[int(i)]
            copy.isetitem(
                int(i), pd.Series(values if kind.kind == "f" else np.round(values), frame.index, copy=True).astype(kind)
            )
        return _as_columns(function(rebuild(copy)), len(frame))

    return FeatureAudit(probe(run, numbers, times, options.seed))


def _as_frame(data: Any) -> tuple[pd.DataFrame, Callable[[pd.DataFrame], Any]]:
    """Return the data as a pandas frame, and the way back to the kind that the function expects."""
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, str | os.PathLike):
        raise DataError(
            "audit-needs-frame",
            "The audit passes the data to your function; read the file as that function expects it.",
        )
    if isinstance(data, pd.DataFrame):
        return data, lambda frame: frame
    if isinstance(data, pd.Series):
        return data.to_frame(), lambda frame: frame.iloc[:, 0].rename(data.name)
    if library == "polars":
        import polars

        if isinstance(data, polars.Series):
            return data.to_frame().to_pandas(), lambda frame: polars.from_pandas(frame).to_series().cast(data.dtype)
        return data.to_pandas(), lambda frame: polars.from_pandas(frame).cast(data.schema)
    if library == "pyarrow" and hasattr(data, "schema"):
        return data.to_pandas(ignore_metadata=True), lambda frame: type(data).from_pandas(frame, data.schema, False)
    array = np.asarray(data)
    if array.ndim not in (1, 2):
        raise DataError(
            "audit-shape",
            "The audit cannot take a {kind} of shape {shape}; pass rows of steps.",
            kind=type(data).__name__,
            shape=array.shape,
        )
    return pd.DataFrame(array), lambda frame: frame.to_numpy(copy=True).reshape(array.shape)


def _steps(frame: pd.DataFrame, time: int | None) -> np.ndarray:
    """Return each row's step: by the named time column, else by any column or index of times, else by position."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    dated = [values for values in (*levels, *(column for _, column in frame.items())) if values.dtype.kind == "M"]
    times = frame.iloc[:, time] if time is not None else dated[0] if dated else np.arange(len(frame))
    return np.unique(pd.factorize(times, sort=True)[0], return_inverse=True)[1]


def _as_columns(output: Any, length: int) -> Columns:
    """Return the output's columns. Decompositions give one component a row, so an array may lie either way."""
    if hasattr(output, "to_pandas"):
        output = output.to_pandas()
    if not isinstance(output, pd.DataFrame | pd.Series | dict):
        array = np.atleast_1d(np.asarray(output))
        axis = array.shape.index(length) if length in array.shape else 0
        output = np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
    frame = pd.DataFrame(output)
    if len(frame) != length:
        raise DataError(
            "audit-output-length",
            "The function returned {returned:,} rows for {given:,}; return one for each row, with NaN where "
            "there is no value yet.",
            returned=len(frame),
            given=length,
        )
    names = [str(name) for name in frame.columns]
    return {
        name if names.index(name) == i else f"{name} ({i})": _to_numpy(frame.iloc[:, i]) for i, name in enumerate(names)
    }


def _to_numpy(column: pd.Series) -> np.ndarray:
    """Return a column as an array, in which nullable numbers become floats with NaN."""
    nullable = column.dtype.kind in "fiu" and not isinstance(column.dtype, np.dtype)
    return column.to_numpy(np.float64, na_value=np.nan) if nullable else column.to_numpy(copy=True)
