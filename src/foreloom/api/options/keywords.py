"""The types of the verbs' keywords, such as `ForecastKeywords`.

Editors and type checkers read them from the generated keywords.pyi. At run time the option classes do the checking, so
each name here is only a `TypedDict` that can stand in an annotation and make a dict.
"""

from typing import Any, TypedDict


def __getattr__(name: str) -> Any:
    if not name.endswith("Keywords"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, TypedDict(name, {}, total=False))
