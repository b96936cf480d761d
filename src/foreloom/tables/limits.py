"""How large a table may be. Each limit is checked before the memory that it guards is asked for."""

from foreloom.core.errors import DataError

MAX_BYTES = 16 * 2**30
"""Of a file, once unpacked."""
MAX_ROWS = 200_000_000
MAX_COLUMNS = 20_000
MAX_GRID = 200_000_000
"""Steps in all series together, gaps included."""
_BLOCK = 2**17


def check_shape(rows: int, columns: int, title: str) -> None:
    for count, most, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise DataError(f"There are {count:,} {what} in {title}, and the limit is {most:,}; split the table.")


def blocks(count: int) -> list[slice]:
    """Runs of rows short enough that working on one at a time takes little memory."""
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]
