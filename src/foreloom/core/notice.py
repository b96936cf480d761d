"""What foreloom tells a user, as a code with fields that each front end puts into its own words."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

Spelling = Callable[[str, str | tuple[str, ...] | None], str]
"""A function that writes an option's name, and its value if it has one, as a front end's users would type them."""

_OPTION = re.compile(r"`([^`=]+)(?:=([^`]*))?`")
_LITERAL = re.compile(r"True|False|None|-?\d+(\.\d+)?(e[-+]?\d+)?")


class _Placeholder(str):
    """A word in capitals that a template puts where the user is to give a value."""


def as_keyword(name: str, value: str | tuple[str, ...] | None) -> str:
    """Spell an option as a keyword argument in Python. A placeholder, such as DIR, is not quoted."""
    if value is None:
        return f"{name}="
    if isinstance(value, tuple):
        return f"{name}={value[0] if len(value) == 1 else list(value)!r}"
    if name == "set" and "=" in value:
        setting, _, value = value.partition("=")
        return f"set={{{setting!r}: {_as_literal(value)}}}"
    return f"{name}={_as_literal(value)}"


def _as_literal(value: str) -> str:
    return value if isinstance(value, _Placeholder) or _LITERAL.fullmatch(value) else repr(value)


class Notice(str):
    """One thing that a user is told. As a string, it is worded for a user of Python.

    Code that acts on a notice reads its `code` and `fields`, and never its text. The template is one for `str.format`,
    in which backticks mark an option, as in "resample with `freq={step}` and `aggregate=sum`". A user's own text goes
    in the fields and never in the template. A field may itself be a notice. One that is a tuple, and is the whole of
    an option's value, gives that option several values.
    """

    code: str
    template: str
    fields: dict[str, Any]

    def __new__(cls, code: str, template: str, /, **fields: Any) -> Self:
        notice = super().__new__(cls, _worded(template, fields, as_keyword))
        notice.code, notice.template, notice.fields = code, template, fields
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.code, self.template, **self.fields), ()


class Caution(Notice):
    """A notice that a user's value was dropped, replaced or guessed at. Python's users get it in a warning."""


def worded(text: str, spelling: Spelling) -> str:
    """Return a notice with its options in another spelling, and any other text as it is."""
    return _worded(text.template, text.fields, spelling) if isinstance(text, Notice) else text


def joined(parts: Iterable[str], separator: str = "; ") -> Notice:
    """Join notices and plain text into one notice, which can still be worded for any front end."""
    fields = {f"part{i}": part for i, part in enumerate(parts)}
    return Notice("several", separator.join(f"{{{name}}}" for name in fields), **fields)


def cautions_in(notes: Iterable[object]) -> list[Caution]:
    """Return the cautions among some notes and their fields, each once."""
    found: list[Caution] = []
    for note in notes:
        if isinstance(note, Caution):
            found.append(note)
        elif isinstance(note, Notice):
            found += cautions_in(note.fields.values())
    return list(dict.fromkeys(found))


def _worded(template: str, fields: dict[str, Any], spelling: Spelling) -> str:
    values = {name: worded(value, spelling) if isinstance(value, Notice) else value for name, value in fields.items()}
    pieces = _OPTION.split(template)  # Text, then an option's name and value, then text again, and so on.
    words = [pieces[0].format_map(values)]
    for name, value, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        words += [spelling(name.format_map(values), value and _filled(value, values)), text.format_map(values)]
    return "".join(words)


def _filled(value: str, fields: dict[str, Any]) -> str | tuple[str, ...]:
    """Return an option's value with its fields filled in, or its several values."""
    if re.fullmatch("[A-Z]{3,}", value):
        return _Placeholder(value)
    several = fields.get(value[1:-1]) if value.startswith("{") else None
    return tuple(map(str, several)) if isinstance(several, tuple) else value.format_map(fields)
