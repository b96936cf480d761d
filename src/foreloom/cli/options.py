"""The commands' arguments and flags. A flag that is left out is None, so that a config file can supply it.

The flags come from flags.json, which is generated from the declarations in api/options.
"""

import inspect
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from foreloom.core.errors import SettingError
from foreloom.report.command_line import as_flag

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A CSV, Excel, Parquet, JSON or .tsf file, packed or not; - for stdin.", show_default=False
    ),
]
Saved = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.", show_default=False)]

_FLAGS = json.loads(Path(__file__).with_name("flags.json").read_bytes())
_TYPES: dict[str, Any] = {
    "text": str,
    "path": Path,
    "integer": int,
    "number": float,
    "repeated": list[str],
    "switch": bool,
    "negatable": bool,
}


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Declare to Typer the flags that a command receives through `**options`."""
    parameters = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += [_parameter(*flag) for flag in _FLAGS[command.__name__]]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


@cache
def _parameter(name: str, kind: str, metavar: str, text: str) -> inspect.Parameter:
    flag = f"{as_flag(name)}/{as_flag(name, 'False')}" if kind == "negatable" else as_flag(name)
    option = typer.Option(flag, metavar=metavar or None, help=text, show_default=False)
    annotation = Annotated[_TYPES[kind] | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, as the keywords that the Python interface takes."""
    given = {name: value for name, value in options.items() if value is not None and value != []}
    if malformed := [pair for pair in given.get("set", ()) if "=" not in pair]:
        template = "`set` takes NAME=VALUE, not {pair!r}; write it as `set=width=64`."
        raise SettingError("malformed-setting", template, pair=malformed[0])
    if "set" in given:
        given["set"] = {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given["set"])}
    return given
