"""Write the keywords' types and the command line's flags from the declarations in foreloom/api/options.

Run it after changing an option: python tools/generate_options.py

Both are written ahead of time. A type checker cannot run the declarations, and `foreloom --help` would be several
times slower if it imported them, as they need pydantic, NumPy and Arrow.
"""

import json
import subprocess
import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from foreloom.api.options import fitted, inspection, shared, table, task, tuning
from foreloom.api.options.base import Keywords, Option
from foreloom.api.options.values import Accepts
from foreloom.core.notice import worded
from foreloom.report.command_line import as_flag

PACKAGE = Path(__file__).parent.parent / "src" / "foreloom"
NOTE = "Written by tools/generate_options.py from the declarations in api/options. Do not edit."

COMMANDS: dict[str, tuple[type[Keywords], ...]] = {
    "inspect": (inspection.InspectOptions,),
    "forecast": (task.ForecastOptions,),
    "backtest": (task.FittedOptions,),
    "fit": (task.FitOptions,),
    "future": (fitted.FutureOptions,),
    "predict": (fitted.PredictOptions, shared.DeviceOption),
    "tune": (tuning.TuneOptions,),
    "decompose": (inspection.DecomposeOptions,),
    "audit": (task.AuditOptions,),
    "explain": (fitted.ExplainOptions, shared.DeviceOption),
}
"""The options of each command. One that loads a model passes `device` to `load`."""

TYPED_DICTS: dict[str, type[Keywords]] = {
    "LaterTableKeywords": table.LaterTableOptions,
    "UpdateKeywords": fitted.UpdateOptions,
    "PlotKeywords": fitted.PlotOptions,
    "SampleKeywords": fitted.SampleOptions,
    "PredictKeywords": fitted.PredictOptions,
    "FutureKeywords": fitted.FutureOptions,
    "ExplainKeywords": fitted.ExplainOptions,
    "ModelBacktestKeywords": task.ModelBacktestOptions,
    "FeatureAuditKeywords": inspection.FeatureAuditOptions,
    "TableKeywords": table.TableOptions,
    "InspectKeywords": inspection.InspectOptions,
    "DecomposeKeywords": inspection.DecomposeOptions,
    "TaskKeywords": task.Options,
    "FitKeywords": task.FitOptions,
    "ForecastKeywords": task.ForecastOptions,
    "BacktestKeywords": task.FittedOptions,
    "AuditKeywords": task.AuditOptions,
    "TuneKeywords": tuning.TuneOptions,
}
POSITIONAL = {("PredictKeywords", "future"), ("SampleKeywords", "future")}
"""The options that a function names among its own parameters, and that its TypedDict must therefore lack."""

STUB_IMPORTS = """
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy import datetime64
from optuna.samplers import BaseSampler

from foreloom.api.model import Model
from foreloom.core.model import Progress, Spec
"""


def accepted_types(annotation: Any) -> list[str]:
    """Return the types that a user may pass for a field with this annotation, None aside."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        stated = [each.annotation for each in arguments if isinstance(each, Accepts)]
        return stated[-1:] or accepted_types(arguments[0])
    if origin in (Union, UnionType):
        return [kind for each in arguments if each is not NoneType for kind in accepted_types(each)]
    if origin is tuple:
        item = " | ".join(accepted_types(arguments[0]))
        return [item, f"Sequence[{item}]"]
    if origin is Literal:
        return [f"Literal[{', '.join(map(repr, arguments))}]"]
    if origin is dict:
        return ["Mapping[str, Any]"]
    return ["str", "PathLike[str]"] if annotation is Path else [annotation.__name__]


def keywords_of(name: str, options: type[Keywords]) -> dict[str, str]:
    """Return the lines of a TypedDict that declare each keyword, by keyword."""
    lines = {}
    for field, option in options.declared().items():
        types = accepted_types(options.model_fields[field].rebuild_annotation())
        # A class's own keyword `time` would hide the type of that name.
        annotation = "Any" if types == ["Any"] else " | ".join([*types, "None"]).replace("| time |", "| TimeOfDay |")
        for keyword in filter(None, [option.alias, field]):
            if (name, keyword) not in POSITIONAL:
                lines[keyword] = f'    {keyword}: {annotation}\n    """{options.help_on(field)}"""'
    return lines


def keywords_stub() -> str:
    """Return the text of keywords.pyi. Each TypedDict extends the largest earlier one that it agrees with."""
    written: dict[str, dict[str, str]] = {"TypedDict": {}}
    parts = [f"# {NOTE}\n# ruff: noqa: E501\n", STUB_IMPORTS.replace("date, time,", "date, time as TimeOfDay,")]
    for name, options in TYPED_DICTS.items():
        lines = keywords_of(name, options)
        base = max((each for each in written if written[each].items() <= lines.items()), key=lambda b: len(written[b]))
        own = [line for keyword, line in lines.items() if keyword not in written[base]]
        parts.append("\n".join([f"class {name}({base}, total=False):", *own, ""]))
        written[name] = lines
    return ruff("format", text=ruff("check", "--select", "I", "--fix", "--quiet", text="\n".join(parts)))


def ruff(*arguments: str, text: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--stdin-filename", str(PACKAGE / "keywords.pyi")]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout


def flag_kind(option: Option, annotation: Any) -> str:
    """Return which of the kinds in cli/flags.py reads the values of a field with this annotation."""
    if option.flag != "by type":
        return option.flag
    if option.reads or option.writes:
        return "path"
    while get_origin(annotation) is Annotated or NoneType in get_args(annotation):
        annotation = get_args(annotation)[0]
    kinds = {bool: "switch", int: "integer", float: "number", tuple: "repeated", dict: "repeated"}
    return kinds.get(get_origin(annotation) or annotation, "text")


def flags_of(command: str, groups: tuple[type[Keywords], ...]) -> list[list[str]]:
    """Return the name, the kind, the metavar and the help of each of a command's flags, with the horizon first."""
    flags = []
    for options in groups:
        for name, option in options.declared().items():
            kind = flag_kind(option, options.model_fields[name].annotation)
            text = worded(options.help_on(name), as_flag)
            if kind == "repeated":
                text += " Repeats."
            if kind != "none" and command not in option.hidden_in:
                flags.append([option.alias or name, kind, option.metavar, text])
    return sorted(flags, key=lambda flag: flag[0] != "horizon")


def flags_json() -> str:
    """Return the text of flags.json, with one flag on each line."""
    parts = [f' "": {json.dumps(NOTE)}']
    for command, groups in COMMANDS.items():
        lines = ",\n".join(f"  {json.dumps(flag)}" for flag in flags_of(command, groups))
        parts.append(f' "{command}": [\n{lines}\n ]')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def generated() -> dict[Path, str]:
    """Return the text that each generated file should hold."""
    return {PACKAGE / "api/options/keywords.pyi": keywords_stub(), PACKAGE / "cli/flags.json": flags_json()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8", newline="\n")
