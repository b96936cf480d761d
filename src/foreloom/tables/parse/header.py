"""Where the table is in a grid of text: under titles, a header and units, and over totals and notes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.core.notice import Caution, Notice
from foreloom.tables.parse.columns import blanks, is_text
from foreloom.tables.parse.numbers import read_numerals, trimmed
from foreloom.tables.parse.times.text_dates import parse_dates, times_of_day
from foreloom.tables.source import Source, folded, is_row_label

Grid = list[list[str]]
_Item = TypeVar("_Item")

HEAD_ROWS = 400
"""The number of rows that are searched for the header."""
BLANK, NUMBER, TIME, TEXT = range(4)
_SAMPLED_COLUMNS, _FOOT_ROWS = 64, 60
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%/]\w{0,3}|[kmg]?(?:w|wh|var|va|hz|pa|bar|v)|hpa|deg\w*|mm|cm|km|kg|pp[mb]|utc|ts|rn|avg|units?"
    r"|usd|eur|gbp|[$€£¥]|pcs|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+"
)
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|totale?|totaal|sum|summe|gesamt\w*|average|avg|mean|median|min(?:imum)?|max(?:imum)?"
    r"|count|summa|suma|razem|celkem|toplam|yhteensä|итого|всего|합계|총계)\b.*|[合总總総小][计計].*|平均.*"
)


def kinds_of(grid: Grid, width: int) -> Ints:
    """Return what each cell holds, as BLANK, NUMBER, TIME or TEXT, in an array of shape (rows, width)."""
    cells = pa.array([cell for row in grid for cell in (row + [""] * width)[:width]], pa.string()).dictionary_encode()
    numerals = read_numerals(cells.dictionary)
    kinds = np.where(numerals.blank, BLANK, np.where(numerals.valid, NUMBER, TEXT))
    if len(rest := np.flatnonzero(kinds == TEXT)):
        text = trimmed(cells.dictionary.take(rest))
        kinds[rest[np.any([times_of_day(text)[1], *(each.valid for each in parse_dates(text))], axis=0)]] = TIME
    return kinds[cells.indices.to_numpy()].reshape(len(grid), width)


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a table's data starts in a grid of text, and what its columns are called."""

    names: list[str]
    start: int
    """The index of the first row of data."""
    kinds: Ints
    """The kind of cell that each of the first columns usually holds."""
    header: list[str]
    """The header's cells as they were written. It is empty where there is no header."""
    notes: list[str]


def find_layout(grid: Grid, named: frozenset[str], header: bool | None, spaced: bool = False) -> Layout:
    """Return the layout that a file's first rows show. `named` holds the folded names that the user gave.

    `spaced` says that spaces separate the cells, so that any sentence looks like a row of names.
    """
    width = min(usual_width(grid), _SAMPLED_COLUMNS)
    kinds = kinds_of(grid, width)
    usual = _usual_kinds(kinds)
    is_data, filled = _are_data(kinds, usual), np.flatnonzero(kinds.any(axis=1))
    if not len(filled):
        filled = np.flatnonzero([bool("".join(row).strip()) for row in grid])
    runs = np.convolve(is_data[filled], np.ones(3), "full")[2:]
    first = int(filled[np.argmax(runs * is_data[filled])])
    above = [int(row) for row in filled if row < first and not is_data[row]]
    candidates = _header_candidates(grid, above, grid[first], named, spaced)
    at = None if header is False else _header_row(grid, kinds, usual, candidates, named)
    if not is_data.any():  # A table of words, or a header alone.
        at = None if header is False else max(map(int, filled[:20]), key=lambda row: np.count_nonzero(kinds[row]))
    elif (header is not False and (at is None or first - at > 1) and _names_columns(grid, first, usual, named)) or (
        at is None and header
    ):
        at = first
    if at is None:
        start = next(int(row) for row in filled if is_data[row] or row >= first)
        start = start if above or width > 1 else next(row for row, cells in enumerate(grid) if "".join(cells).strip())
        count = max(
            len(row) for row, fits in zip(grid[start:], is_data[start:], strict=True) if fits or not is_data.any()
        )
        notes = _skipped(grid[:start], "above the table")
        notes.append(Notice("no-header", "no header, so the columns are named 1, 2, …"))
        return Layout([str(i + 1) for i in range(count)], start, usual, [], notes)
    start = at + 1
    while start < first and _is_subheading(grid[start], kinds[start], usual):
        start += 1
    notes = [*_skipped(grid[:at], "above the header"), *_skipped(grid[at + 1 : start], "under the header")]
    return Layout(_names(grid, at, start, named), start, usual, grid[at], notes)


def _commonest(items: Iterable[_Item]) -> _Item:
    """Return the commonest item. Later ones count for more, as a preamble may be longer than a short table."""
    weights: Counter[_Item] = Counter()
    for position, item in enumerate(items, 2):
        weights[item] += position
    return weights.most_common(1)[0][0]


def usual_width(grid: Grid) -> int:
    """Return the commonest number of cells in the rows that look like data."""
    filled = [row for row in grid if "".join(row).strip()]
    numbered = [row for row in filled if any(cell.strip()[-1:].isdigit() for cell in row)]
    return _commonest(map(len, numbered if len(numbered) > len(filled) / 4 else filled or [[""]]))


def _usual_kinds(kinds: Ints) -> Ints:
    """Return the kinds in the commonest sort of row that holds a value, with its blanks filled from similar rows."""
    rows = kinds[np.isin(kinds, (NUMBER, TIME)).any(axis=1)]
    if not len(rows):
        return np.where(kinds.any(axis=0), TEXT, BLANK)
    usual = np.array(_commonest(map(tuple, rows.tolist())))
    alike = rows[_are_data(rows, usual)]
    counts = np.stack([(alike == kind).sum(axis=0) for kind in (NUMBER, TIME, TEXT)])
    return np.where((usual == BLANK) & counts.any(axis=0), counts.argmax(axis=0) + 1, usual)


def _are_data(kinds: Ints, usual: Ints) -> np.ndarray:
    """Return which rows are data: those with a time where the table has times, or else mostly with numbers."""
    if TIME in usual:
        return (kinds[:, usual == TIME] == TIME).any(axis=1)
    cells = kinds[:, usual == NUMBER]
    return (cells == NUMBER).sum(axis=1) > (cells > NUMBER).sum(axis=1)


def _is_comment(cells: list[str]) -> bool:
    return bool(cells) and cells[0].lstrip().startswith("#")


def _header_candidates(grid: Grid, above: list[int], data: list[str], named: frozenset[str], spaced: bool) -> list[int]:
    """Return the rows above the data, less the comments that are prose or labels that run over several lines."""
    width = max((i + 1 for i, cell in enumerate(data) if cell.strip()), default=0)
    plain = [row for row in above if not _is_comment(grid[row])]
    worded = [row for row in above if not _is_units(grid[row])]
    headed = any(len(grid[row]) >= width for row in plain if row in worded)
    numbered = bool(named) and all(name.isdecimal() for name in named)

    def is_header(row: int) -> bool:
        cells = [grid[row][0].lstrip("# "), *(cell.strip() for cell in grid[row][1:])]
        last = row >= max(worded, default=row)
        if spaced and (len(cells) != width or not (last or row == worded[0])):
            return False
        if named.intersection(map(folded, [*cells, grid[row][0]])) and not numbered:
            return True
        prose = any(": " in cell or cell.endswith(":") for cell in cells)
        terse = not spaced and width > 1 and all(len(cell.split()) <= 2 for cell in cells)
        has_letters = any(re.search(r"[^\W\d]", cell) for cell in cells)
        return len(cells) >= width and has_letters and (last or terse) and not (prose or headed or numbered)

    return [row for row in above if row in plain or is_header(row)]


def _is_units(cells: list[str]) -> bool:
    """Return whether a row is mostly units, or holds no word at all."""
    words = [folded(cell).lstrip("# ") for cell in cells if re.search(r"[\w%]", cell)]
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words) or not words


def _header_row(grid: Grid, kinds: Ints, usual: Ints, above: list[int], named: frozenset[str]) -> int | None:
    """Return the row above the data that names the columns best, or None if none names enough of them."""
    used = np.flatnonzero(usual)

    def names(row: int) -> list[str]:
        return [folded(grid[row][i]) for i in used if i < len(grid[row]) and grid[row][i].strip(" -")]

    def score(row: int) -> tuple[int, ...]:
        values = int(((kinds[row] == usual) & (usual == NUMBER)).sum())
        adjoining = bool(kinds[row : above[-1] + 1].any(axis=1).all())
        units = sum(bool(_UNIT.fullmatch(name)) for name in names(row)) > len(names(row)) / 2
        wanted = len(named.intersection(map(folded, grid[row])))
        return wanted, adjoining, not units, len(set(names(row))), -values, row

    def covers(row: int) -> bool:
        return len(names(row)) > len(used) / 2 or bool(kinds[row, used[-1]]) or score(row)[0] > 0

    return max(filter(covers, above), key=score, default=None)


def _names_columns(grid: Grid, row: int, usual: Ints, named: frozenset[str]) -> bool:
    """Return whether a row of numbers is a header: 0, 1, 2, …, a run of years or dates, or what the user named."""
    cells = [cell.strip() for cell in grid[row]]
    if {name for name in named.intersection(map(folded, cells)) if not name.isdecimal() or float(name) > len(cells)}:
        return True
    places = [i for i in np.flatnonzero(usual == NUMBER) if i < len(cells) and cells[i]]
    if TIME in usual or not places or not all(cells[i].isdecimal() for i in places):
        return False
    steps = np.diff(run := [float(cells[i]) for i in places])
    if len(run) >= 4 and (steps > 0).all() and re.fullmatch(r"(19|20)\d\d((0\d|1[012])([0-3]\d)?)?", f"{run[0]:.0f}"):
        return bool(np.median(steps) in (1, 7, 100))
    fractions = all(
        any(i < len(below) and not below[i].strip().isdecimal() for below in grid[row + 1 :][:20]) for i in places
    )
    is_distinctive = len(run) >= 4 or (not cells[0] and usual[0] != BLANK) or (len(run) > 1 and fractions)
    return run[0] <= 1 and bool((steps == 1).all()) and is_distinctive


def _is_subheading(cells: list[str], kinds: Ints, usual: Ints) -> bool:
    """Return whether a row holds units, a ruler or more names. A row with any value in it is data."""
    if TIME not in usual and not kinds.any():
        return set(text := "".join(cells)) <= set("-= ") and (len(usual) > 1 or "--" in text)
    if TIME in usual:
        return not any(re.fullmatch(r"[^a-zA-Z]*\d[^a-zA-Z]*", cell) for cell in cells)
    valued = np.isin(usual, (NUMBER, TIME))
    return not np.isin(kinds[valued], (NUMBER, TIME)).any() and not re.search(r"\s\d|^\d", " ".join(cells).strip())


def _names(grid: Grid, at: int, start: int, named: frozenset[str]) -> list[str]:
    """Return the header's names, completed from the rows beside it where they are blank or repeat."""
    names = [" ".join(cell.split()) for cell in grid[at]]
    if folded(names[0]) not in named:
        names[0] = re.sub(r"^#+ ?(?=\w)", "", names[0])
    below = [row for row in grid[start : start + 5] if len(row) == len(names) + 1]
    if below and [row[0].strip() for row in below] == [str(i + 1) for i in range(len(below))]:  # R's row names.
        names.insert(0, "")
    upper = [cell.strip() for cell in grid[at - 1]] if at and len(grid[at - 1]) == len(names) else [""] * len(names)
    groups: Iterable[str] = accumulate(upper, lambda group, cell: cell or group)
    counts = Counter(names)
    names = [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or (own if any(upper[1:]) else "")
        for name, own, group in zip(names, upper, groups, strict=True)
    ]
    seen: Counter[str] = Counter()
    for i, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1 and folded(name) in named:
            raise DataError(
                "repeated-name",
                "The column name {column!r} appears twice in the header; rename one of them.",
                column=name,
            )
        names[i] = f"Unnamed: {i}" if not name else name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def _skipped(rows: Grid, where: str) -> list[str]:
    """Return a note on the rows that are no part of the table. It is a caution if they hold what may be its values."""
    if not (texts := [text for row in rows if (text := " ".join(" ".join(row).split()))]):
        return []
    valued = where.endswith("table") and any(
        re.fullmatch(r"[-+]?[\d.,]*\d", cell.strip()) for row in rows if not _is_comment(row) for cell in row[1:]
    )
    fields = {"count": len(texts), "rows": "rows" if len(texts) > 1 else "row", "where": where, "first": texts[0][:30]}
    return [(Caution if valued else Notice)("rows-skipped", "{count:,} {rows} {where} skipped ({first!r})", **fields)]


def trim(source: Source, layout: Layout) -> Source:
    """Drop the footer, repeats of the header, and columns with neither a name nor a value."""
    table = source.table
    rows = table.num_rows
    while rows and all(blanks(column.slice(max(rows - 1000, 0), min(rows, 1000))).all() for column in table.columns):
        rows = max(rows - 1000, 0)
    tail = table.slice(max(rows - 1000 - _FOOT_ROWS, 0), min(rows, 1000 + _FOOT_ROWS)).columns[:_SAMPLED_COLUMNS]
    lines = zip(*(column.cast(pa.string()).fill_null("").to_pylist() for column in tail), strict=True)
    foot = _footer([list(line) for line in lines], layout.kinds)
    unnamed = [name for name in source.names if is_row_label(name) or not layout.header]
    table = table.slice(0, rows - len(foot))
    table = table.drop_columns([name for name in unnamed if blanks(table[name]).all()])
    source = replace(source, table=table).noting(*layout.notes, *_skipped(foot, "under the table"))
    pairs = [(name, cell) for name, cell in zip(layout.names, layout.header, strict=False) if name in source.names]
    if not pairs or not all(is_text(table[name].type) for name, _ in pairs):
        return source
    repeats = np.all([np.asarray(pc.equal(table[name], cell).fill_null(False)) for name, cell in pairs[:8]], axis=0)
    if not repeats.any() or all(cell.strip().isdecimal() or not cell for _, cell in pairs):
        return source
    note = Notice("headers-skipped", "{count:,} repeats of the header skipped", count=int(repeats.sum()))
    return source.take(np.flatnonzero(~repeats)).noting(note)


def _footer(tail: Grid, usual: Ints) -> Grid:
    """Return the last rows that are empty, totals or notes. A row that merely has a fault is left to be reported."""
    end = len(tail)
    while end and not "".join(tail[end - 1]).strip():
        end -= 1
    low, valued = max(end - _FOOT_ROWS, 0), np.isin(usual, (NUMBER, TIME))
    if not end or not valued.any():
        return tail[end:]
    kinds = kinds_of(tail[low:end], len(usual))
    is_data = _are_data(kinds, usual)
    for row in reversed(range(low, end)):
        cells, own = [folded(cell) for cell in tail[row]], kinds[row - low]
        summary = any(_SUMMARY.fullmatch(cell) for cell in cells) and (own != usual)[valued].any()
        lone = len(usual) > 1 and not own[1:].any() and own[0] != usual[0]
        words = own.any() and not np.isin(own, (NUMBER, TIME)).any() and not cells[0][:1].isdigit()
        if words and TIME not in usual:  # A known id, or one word in a lone column, is a faulty row of data.
            known = any(tail[row][i] == earlier[i] for earlier in tail[:row] for i in np.flatnonzero(usual == TEXT))
            words = not known and not (len(usual) == 1 and cells[0].isalnum())
        labelled = TIME in usual and own[0] == TEXT and usual[0] == TIME and not re.search(r"\d", cells[0])
        if is_data[row - low] and (TIME in usual or not summary):
            break
        if any(cells) and not (summary or lone or words or labelled or (TIME in usual and not own.any())):
            break
        end = row
    return tail[end:]
