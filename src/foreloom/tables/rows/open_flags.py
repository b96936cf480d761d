"""The column that says on which rows a series was open."""

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError
from foreloom.tables.parse.columns import kind_of, labels
from foreloom.tables.rows.cells import Cells

_WORDS = (
    dict.fromkeys(("1", "true", "yes", "y", "open"), 1.0)
    | dict.fromkeys(("0", "false", "no", "n", "closed"), 0.0)
    | {"": np.nan}
)


def open_flags(cells: Cells, name: str) -> Floats:
    """Return, for each of the source's rows, 1 where it is open, 0 where closed and NaN where it does not say."""
    source = cells.source
    if kind_of(source.column(name)) == "number":
        return np.sign(np.abs(cells.numbers(name)))
    codes, found = labels(source.column(name))
    if odd := [label for label in found if label.lower() not in _WORDS]:
        row = np.argmax(codes == found.index(odd[0]))
        raise DataError(
            "unreadable-flag",
            "{cell!r} in {place} of {title} does not say whether {column!r} is open; "
            "write 1 or 0, yes or no, or true or false.",
            cell=odd[0],
            place=source.place(row),
            title=source.title,
            column=name,
        )
    return np.array([_WORDS[label.lower()] for label in found])[codes]
