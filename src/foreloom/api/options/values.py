"""The types that several options share, each with its validation."""

import re
from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Integral
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from foreloom.core.errors import SettingError
from foreloom.core.settings import CommaSeparated, OneOrMany
from foreloom.core.task import MAX_HORIZON, MAX_LOOKBACK
from foreloom.tables.calendar.durations import parse_duration
from foreloom.tables.calendar.zones import check_zone


@dataclass(frozen=True)
class Accepts:
    """The type that a user of Python may pass, where a validator makes that wider than the type that is kept."""

    annotation: str


def _steps_or_duration(least: int, most: int) -> BeforeValidator:
    """Return the validator of a number of steps, or of a duration that only a table's calendar can turn into one."""

    def check(value: object, about: ValidationInfo) -> int | str:
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not (isinstance(value, Integral) or re.fullmatch(r"\s*[+-]?\d{1,18}\s*", str(value))):
            parse_duration(str(value), str(about.field_name))
            return str(value).strip()
        if isinstance(value, bool) or not least <= int(str(value)) <= most:
            raise SettingError(
                "steps-out-of-range",
                "The option `{option}` cannot be {value}: it should be from {least} to {most:,} steps.",
                option=about.field_name,
                value=value,
                least=least,
                most=most,
            )
        return int(str(value))

    return BeforeValidator(check)


def _column_or_length(value: object, about: ValidationInfo) -> object:
    """Let text pass that may name a column, as only the table shows whether it does."""
    if isinstance(value, str) and not re.fullmatch(r"\s*([+-]?\d{1,18})?\s*", value):
        return value.strip()
    return _steps_or_duration(1, MAX_HORIZON).func(value, about)  # type: ignore[call-arg]


def _ascending(levels: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted({round(level, 10) for level in levels}))


def _as_written(moment: object) -> object:
    """Turn a date or a time into text. TOML reads one that is not quoted as such an object."""
    return str(moment) if isinstance(moment, date | time) or type(moment).__name__ == "datetime64" else moment


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Steps = Annotated[int | str, Accepts("int | str | timedelta")]
Horizon = Annotated[_Steps, _steps_or_duration(0, MAX_HORIZON)]
Lookback = Annotated[_Steps, _steps_or_duration(1, MAX_LOOKBACK)]
Length = Annotated[_Steps, _steps_or_duration(1, 10**9)]
Age = Annotated[_Steps, _steps_or_duration(0, 10**9)]
LeadTime = Annotated[_Steps, BeforeValidator(_column_or_length)]
Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    CommaSeparated,
    Field(min_length=1, max_length=199),
    AfterValidator(_ascending),
    Accepts("str | float | Iterable[float]"),
]
Moment = Annotated[str, BeforeValidator(_as_written), Accepts("str | int | date | time | datetime64")]
Moments = Annotated[tuple[Moment, ...], BeforeValidator(_as_list)]
MissingValues = Annotated[tuple[Annotated[str, Accepts("str | float")], ...], OneOrMany]
TimeZone = Annotated[str, AfterValidator(check_zone)]
OutputPath = Annotated[Path, AfterValidator(Path.expanduser)]
