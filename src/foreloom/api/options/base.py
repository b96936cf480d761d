"""What the keywords of every verb have in common: their types, and the check of the paths among them."""

import re
from datetime import date, time, timedelta
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from foreloom.core.errors import FileError, SettingError
from foreloom.core.file_kinds import FileKind, refuse_replacing, require_writable
from foreloom.core.settings import OneOrMany, Settings
from foreloom.core.task import MAX_HORIZON
from foreloom.tables.calendar.durations import parse_duration

INPUT_FILES = ("static_file", "known_file")


def length(least: int, most: int) -> BeforeValidator:
    """A number of steps, or a duration, which only the table's calendar can turn into one."""

    def check(value: object, about: ValidationInfo) -> int | str:
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not (isinstance(value, Integral) or re.fullmatch(r"\s*[+-]?\d{1,18}\s*", str(value))):
            parse_duration(str(value), str(about.field_name))
            return str(value).strip()
        if not least <= (steps := int(str(value)) if not isinstance(value, bool) else -1) <= most:
            raise SettingError(
                f"The option {about.field_name!r} cannot be {value}: it should be from {least} to {most:,} steps."
            )
        return steps

    return BeforeValidator(check)


def _as_written(moment: object) -> object:
    """TOML reads an unquoted time as a date."""
    return str(moment) if isinstance(moment, date | time) or type(moment).__name__ == "datetime64" else moment


Horizon = Annotated[int | str, length(0, MAX_HORIZON)]
Length = Annotated[int | str, length(1, 10**9)]
Age = Annotated[int | str, length(0, 10**9)]
Moment = Annotated[str, BeforeValidator(_as_written)]
Total = Annotated[tuple[str, ...], OneOrMany]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
OutputPath = Annotated[Path, AfterValidator(Path.expanduser)]


class Keywords(Settings):
    """The keywords of one call."""

    @classmethod
    def _title(cls) -> str:
        return "option"

    def check_paths(self, *inputs: Any) -> None:
        """Refuse, before any work, an output that cannot be written or that would replace something else.

        Each output's field is annotated with the `FileKind` that it writes.
        """
        given, read = dict(self), (*INPUT_FILES, "future", "fitted")
        outputs = {name: path for name, path in given.items() if isinstance(path, Path) and name not in read}
        refuse_replacing(outputs, [*inputs, *map(given.get, read)])
        if folder := outputs.pop("figures", None):
            _check_folder(folder)
        for name, path in outputs.items():
            [kind] = (each for each in type(self).model_fields[name].metadata if isinstance(each, FileKind))
            kind.check(path, name)


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileError(f"Cannot write --figures {str(folder)!r}, because it is not a folder; choose another path.")
    require_writable(folder, folder if folder.exists() else folder.parent, "figures")
