"""Numbers and users' text as people read them."""

import math
import unicodedata
from itertools import accumulate


def printable(text: str) -> str:
    """Spell out the control characters in users' text, so that it cannot steer a terminal or reorder a line."""
    return "".join(each if _harmless(each) else each.encode("unicode_escape").decode() for each in text)


def _harmless(character: str) -> bool:
    return character.isprintable() or unicodedata.category(character) == "Zs"


def _columns(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def text_width(text: str) -> int:
    """Return the width in columns, of which a Chinese character takes two."""
    return sum(map(_columns, text))


def shortened(text: str, width: int) -> str:
    """Cut text to a width by dropping its middle, as ids tend to differ at one end or the other."""
    if text_width(text) <= width:
        return text
    head, tail = (
        sum(used <= (width - 1) // 2 for used in accumulate(map(_columns, each))) for each in (text, text[::-1])
    )
    return f"{text[:head]}…{text[len(text) - tail :]}"


def cell(value: object) -> str:
    """Write a value for a table, where numbers keep their trailing zeros."""
    if isinstance(value, float):
        return f"{value:,.1f}" if 1000 <= abs(value) < 1e15 else f"{value:#.4g}"
    return "" if value is None else str(value)


def amount(value: float, doubt: float = 0.0) -> str:
    """Write a number for a sentence: three digits, or more where a small `doubt` about it would be lost in them."""
    if 1e-6 < doubt < min(abs(value) / 100, 10):
        return f"{value:,.{1 - math.floor(math.log10(doubt))}f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def percent(share: float | None, sign: str = "") -> str:
    """Write a share as a percentage, or as a blank where it is undefined."""
    return "" if share is None or not math.isfinite(share) else f"{share:{sign},.1%}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 row" or "2,000 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
