"""Dates that are split over several columns: a year, and a quarter, a month, a week or a day."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.calendar.instants import DAY, date_of, years_of
from foreloom.tables.parse.columns import distinct, is_text, parse_numbers, plain
from foreloom.tables.parse.numbers import simplified, trimmed
from foreloom.tables.parse.times.text_dates import month_numbers
from foreloom.tables.parse.times.week_numbers import week_start

Part = Literal["time", "clock", "year", "quarter", "month", "week", "yearday", "day", "hour", "minute", "second"]
Parts = dict[Part, str]
"""The column that holds each part. "time" is a date, a whole time or a number, and "clock" is a time of day."""

CLOCK_PARTS: tuple[Part, ...] = ("hour", "minute", "second")
DATE_LAYOUTS: tuple[tuple[Part, ...], ...] = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",))
"""The sets of parts that may follow a year, the finest first."""


def field_values(column: pa.ChunkedArray, part: Part) -> Floats:
    """Return a column's numbers, or NaN. A month may be named, and a quarter or a week written as Q3 or W03."""
    if not is_text(plain(column).type) or part not in ("month", "quarter", "week"):
        return parse_numbers(column)[0]
    rows, text = distinct(column)
    text = simplified(trimmed(text))
    digits = pc.replace_substring_regex(text, "^m|月$" if part == "month" else r"^\D*", "")
    numbers = parse_numbers(pa.chunked_array([digits]))[0]
    return (np.fmin(numbers, month_numbers(text)) if part == "month" else numbers)[rows]


def date_from(fields: Mapping[Part, Floats]) -> tuple[Ints, Bools]:
    """Return midnight of each row's date, and whether there is such a date. The years are in full."""
    year = fields["year"]
    if "week" in fields:
        return week_start(year, fields["week"])
    ones = np.ones_like(year)
    month = 3 * fields["quarter"] - 2 if "quarter" in fields and "month" not in fields else fields.get("month", ones)
    wall, valid = date_of(year, month, fields.get("day", ones))
    if "yearday" in fields:
        wall = wall + (np.nan_to_num(fields["yearday"]).clip(0, 367).astype(np.int64) - 1) * DAY
        valid &= years_of(wall) == year
    return wall, valid
