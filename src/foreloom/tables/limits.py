"""How large a table may be. Each limit is checked before the memory that it guards is asked for."""

from foreloom.core.errors import DataError

MAX_BYTES = 16 * 2**30
"""The largest size of a file once it is unpacked."""
MAX_ROWS = 200_000_000
MAX_COLUMNS = 20_000
MAX_GRID = 200_000_000
"""The largest number of steps in all series together, gaps included."""
_SPARSEST = 100
"""Past a million steps, a grid may be at most this many times as long as the rows that fill it."""


def longest_grid(rows: int) -> int:
    """Return how many steps, gaps included, a table with this many rows may span."""
    return min(MAX_GRID, max(1_000_000, _SPARSEST * rows))


def check_shape(rows: int, columns: int, title: str) -> None:
    """Refuse a table that has too many rows or columns."""
    for count, most, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise DataError(
                "too-large",
                "There are {count:,} {what} in {title}, and the limit is {most:,}; split the table.",
                count=count,
                what=what,
                title=title,
                most=most,
            )
