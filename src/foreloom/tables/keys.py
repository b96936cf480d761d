"""Which columns hold the time, the series and the target."""

from foreloom.core.errors import DataError, SettingError, listing
from foreloom.core.settings import Settings
from foreloom.tables.source import Source
from foreloom.tables.times import looks_like_times
from foreloom.tables.values import kind_of

_TIME_NAMES = ("ds", "time", "date", "timestamp", "datetime")


class Keys(Settings):
    time: str | None
    """None where time is the row number."""
    ids: tuple[str, ...]
    targets: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.ids, *self.targets, *([self.time] if self.time else []))


def is_row_label(name: str) -> bool:
    """Whether a column is the nameless index that a frame was saved with."""
    return not name.strip() or name.startswith("Unnamed: ")


def find_keys(
    source: Source, targets: tuple[str, ...], time: str | None, ids: tuple[str, ...], inputs: tuple[str, ...]
) -> Keys:
    """Check the columns that the user named and find the others. `inputs` are the named covariates."""
    ids = tuple(map(source.require, ids)) or tuple(filter(None, [source.find("unique_id")]))
    targets, inputs = tuple(map(source.require, targets)), tuple(map(source.require, inputs))
    named = [*ids, *targets, *([source.require(time)] if time is not None else [])]
    if twice := [name for name in named if (named + list(inputs)).count(name) > 1 + (name in ids and name in inputs)]:
        raise SettingError(f"The column {twice[0]!r} is given two roles; name it once.")
    free = [name for name in source.names if name not in named and name not in inputs]
    time = source.require(time) if time is not None else _find_time(source, free)
    return Keys(time=time, ids=ids, targets=targets or (_find_target(source, [name for name in free if name != time]),))


def _find_time(source: Source, free: list[str]) -> str | None:
    if "ds" in free:
        return "ds"
    found = [name for name in free if source.names.count(name) == 1 and looks_like_times(source.column(name))]
    if not found:
        return next((name for name in free if name.strip().lower() in _TIME_NAMES), None)
    # Beside a date and a time of the same rows, the finer one is the time.
    return found[0] if len(found) == 1 else max(found, key=lambda name: len(source.column(name).unique()))


def _find_target(source: Source, free: list[str]) -> str:
    if "y" in free:
        return "y"
    found = [name for name in free if not is_row_label(name) and kind_of(source.column(name)) == "number"]
    if len(found) == 1:
        return found[0]
    if found:
        raise DataError(f"Several columns hold numbers ({listing(found, 6)}); name the one to forecast with --target.")
    raise DataError(
        f"None of the columns {listing(source.names, 6)} holds numbers to forecast; name one with --target."
    )
