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
        """Return a validated copy with some values changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)

    @classmethod
    def _title(cls) -> str:
        """Return what a message calls one of this class's fields."""
        return "setting"

    @classmethod
    def _mention(cls, name: str) -> str:
        """Return a field's name as a message gives it. An option's is a notice, which each front end spells."""
        return repr(name)

    @classmethod
    def _explain(cls, error: ValidationError) -> ForeloomError:
        """Return one of pydantic's complaints as foreloom's error. A misspelt name goes first, as it causes others."""
        faults = error.errors()
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        if isinstance(cause := fault.get("ctx", {}).get("error"), ForeloomError):
            return cause
        name, title = str(fault["loc"][0]), cls._title()
        if fault["type"] == "extra_forbidden":
            fix = suggest(name, cls.model_fields)
            return SettingError("unknown-name", "There is no {title} {name!r}; {fix}", title=title, name=name, fix=fix)
        fields = {"title": title, "name": cls._mention(name)}
        if fault["type"] == "missing":
            return SettingError("required", "The {title} {name} is required; give it a value.", **fields)
        fields |= {"value": repr(fault["input"]), "reason": fault["msg"].replace("Input should", "it should")}
        return SettingError("bad-value", "The {title} {name} cannot be {value}: {reason}.", **fields)
