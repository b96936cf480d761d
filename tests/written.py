"""What the tests of reading share."""

import pandas as pd

from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions


def read(data, **options):
    """Every row as it was understood: the ids, `ds` and `y`."""
    rows = Job.read(data, TableOptions(**options)).rows
    ids = {name: column.take(rows.series).to_pandas() for name, column in rows.index.columns.items()}
    times = rows.times(rows.series, rows.ticks).to_pandas(date_as_object=False)
    return pd.DataFrame(ids | {"ds": times, "y": rows.target})


def saved(folder, content, name="table.csv", encoding="utf-8"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return folder / name
