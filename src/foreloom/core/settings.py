"""Frozen, validated values whose errors read as one sentence."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from foreloom.core.errors import ForeloomError, SettingError, suggest


def _as_items(value: object) -> object:
    """Let one item stand for a list of one."""
    return (value,) if isinstance(value, str | int | float | BaseModel) else value


def _split_commas(value: object) -> object:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else _as_items(value)


OneOrMany = BeforeValidator(_as_items)
CommaSeparated = BeforeValidator(_split_commas)
Names = Annotated[tuple[str, ...], OneOrMany]


class Settings(BaseModel):
    """A value that can be compared, hashed and stored as JSON. Unknown names are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise self._explain(error) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)

    @classmethod
    def _title(cls) -> str:
        """What a message calls one of this class's fields."""
        return "setting"

    @classmethod
    def _explain(cls, error: ValidationError) -> ForeloomError:
        faults = error.errors()
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        if isinstance(cause := fault.get("ctx", {}).get("error"), ForeloomError):
            return cause
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return SettingError(f"There is no {cls._title()} {name!r}; {suggest(name, cls.model_fields)}")
        if fault["type"] == "missing":
            return SettingError(f"The {cls._title()} {name!r} is required; give it a value.")
        reason = fault["msg"].replace("Input should", "it should")
        return SettingError(f"The {cls._title()} {name!r} cannot be {fault['input']!r}: {reason}.")
