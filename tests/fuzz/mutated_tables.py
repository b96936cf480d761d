"""Generated tables, spoiled cell by cell, byte by byte or type by type, and then forecast or inspected."""

import decimal
import gzip
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xlsxwriter
from mutation import mutate_bytes
from pyarrow import feather, parquet

import foreloom as fl

CELLS = [
    *(
        "",
        " ",
        '"',
        ",",
        ";",
        "\n",
        "\0",
        "NA",
        "#",
        "-",
        "=1+1",
        "true",
        "Total",
        "é",
        "功率",
        "²",
        "٣",
        "\ufeff",
        "y",
    ),
    *("0", "-1", "1.5", "1,5", "1.234", "(7)", "5 kW", "1e308", "1e999", "-1e99", "1e-320", "inf", "nan", "9" * 19),
    *("9" * 5000, "x" * 140_000, "-9999", "45000", "1700000000", "20240230", "2024.5", "24:00", "99:99", "1 pm"),
    *("0001-01-01", "9999-12-31 23:59:59", "1677-01-01", "2300-01-01T00:00Z", "2024-03-31 02:30+99:99", "31/02/24"),
    *("2024-01-05 00:00:00.000001", "2024-01-05T00:00+01:00", "2024-W60", "2024Q4", "Jan", "ds", "unique_id", "year"),
]
STAMPS = [
    "%F %T",
    "%F",
    "%d.%m.%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%FT%T+01:00",
    "%Y%m%d%H",
    "%Y年%m月%d日 %H时",
    "%s",
    "%T",
]
OPTIONS = [
    *[{}] * 20, {"timezone": "Europe/Berlin"}, {"freq": "1d", "aggregate": "sum"}, {"freq": "1mo", "aggregate": "last"},
    {"duplicates": "mean"}, {"duplicates": "spread"}, {"gaps": "zero"}, {"holidays": "DE"}, {"closed": "XNYS"},
    {"header": False}, {"header": True}, {"past": "sky"}, {"open": "wind"}, {"target": "*"}, {"target": None},
    {"time_format": "excel"}, {"freq": "1h"},
]  # fmt: skip
TYPES = [
    pa.null(), pa.bool_(), pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.decimal128(20, 4), pa.binary(),
    pa.large_string(), pa.string_view(), pa.date32(), pa.date64(), pa.time64("us"), pa.duration("s"), pa.timestamp("s"),
    pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("ms", "Nowhere/Land"), pa.timestamp("us", "+05:30"),
]  # fmt: skip
OBJECTS = [None, np.nan, np.inf, pd.NaT, pd.NA, 2**70, 1j, b"\xff", "\udc80", [1], {"a": 1}, object(),
           decimal.Decimal("NaN"), pd.Timestamp.max, pd.Timedelta(days=1), pd.Period("2024-01"), True]  # fmt: skip


def table(rng):
    times = pd.date_range(
        "2024-03-20", periods=rng.choice([3, 14, 14, 30, 30, 60]), freq=rng.choice(["h", "10min", "D", "B", "MS"])
    )
    times = times.append([times] * (shops := rng.randrange(2)))
    numbers = np.random.default_rng(0).uniform(0, 2000, (2, len(times))).round(2)
    frame = pd.DataFrame(
        {"ds": times, "y": numbers[0], "wind": numbers[1], "sky": np.where(numbers[1] > 900, "sun", "rain")}
    )
    return frame.assign(unique_id=np.repeat(["007", "b"], len(times) // 2)) if shops else frame


def grid(rng):
    frame = table(rng)
    times = frame.pop("ds").dt
    match rng.randrange(6):
        case 0:
            frame = frame.assign(year=times.year, month=times.month, day=times.day, hour=times.hour)
        case 1:
            frame = frame.assign(date=times.strftime("%d/%m/%Y"), time=times.strftime("%H:%M"))
        case 2:
            frame = pd.DataFrame([["a", *frame.y], ["b", *frame.wind]], columns=["shop", *times.strftime("%F %H:%M")])
        case _:
            frame.insert(0, "ds", times.strftime(rng.choice(STAMPS)))
    rows = [list(frame.columns), *frame.to_numpy().tolist()]
    for _ in range(rng.choice([0, 1, 1, 2, 4])):
        at, column, cell = rng.choice([0, -1, rng.randrange(len(rows))]), rng.randrange(len(rows[0])), rng.choice(CELLS)
        match rng.randrange(9):
            case 0:
                rows.insert(at, rng.choice([[cell], [cell] * 9, list(rows[at]), list(rows[0])]))
            case 1:
                rows = rows[: max(at, 1)]
            case 2:
                for row in rows[1 :: rng.choice([1, 2])]:
                    row[column : column + 1] = [cell]
            case 3:
                rows = [row[:column] + row[column + 1 :] or [""] for row in rows]
            case _:
                rows[at][column : column + 1] = [cell]
    return rows


def text(rng):
    separator = rng.choice(",,,;\t| ")
    lines = rng.choice(["\n", "\r\n"]).join(separator.join(map(str, row)) for row in grid(rng))
    data = lines.encode(rng.choice(["utf-8", "utf-8", "utf-16", "gbk", "cp1252"]), "replace")
    data = gzip.compress(data, mtime=0) if rng.random() < 0.15 else data
    return mutate_bytes(data, rng) if rng.random() < 0.35 else data


def workbook(rng):
    with xlsxwriter.Workbook(made := io.BytesIO(), {"in_memory": True, "strings_to_numbers": True}) as book:
        sheet, dated = book.add_worksheet(), book.add_format({"num_format": rng.choice(["yyyy-mm-dd", "[h]:mm"])})
        sheet.merge_range("A3:A4" if rng.random() < 0.2 else "A90:A91", "")
        for i, row in enumerate(grid(rng)):
            sheet.write_row(i, 0, row, dated if rng.random() < 0.02 else None)
        if rng.random() < 0.2:
            book.add_worksheet().write(rng.choice([0, 500, 2**20 - 1]), rng.choice([0, 30, 2**14 - 1]), 1)
    with zipfile.ZipFile(made) as source, zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        chosen = rng.choice(["", "sheet1", "sheet1", "sheet1", "workbook", "sharedStrings", "styles"])
        for name in sorted(set(source.namelist()) - {"docProps/core.xml"}):
            part = source.read(name)
            if name.endswith(f"/{chosen}.xml") and (spots := list(re.finditer(rb'(?<=[">])[A-Z]*[\d.]+', part))):
                spot, value = (
                    rng.choice(spots),
                    rng.choice([b"-1", b"4294967295", b"1e300", b"XFD1048576", b"ZZ9999", b"A0"]),
                )
                part = rng.choice([part[: spot.start()] + value + part[spot.end() :]] * 2 + [mutate_bytes(part, rng)])
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return mutate_bytes(changed.getvalue(), rng) if rng.random() < 0.2 else changed.getvalue()


def old_workbook(rng):
    return mutate_bytes(
        (Path(__file__).parent.parent / "tables/sources/generated.xls").read_bytes().replace(b"load", b"y   "), rng
    )


def arrow(rng):
    columns = pa.table(table(rng))
    i = rng.randrange(columns.num_columns)
    values, kind = columns.column(i).combine_chunks(), rng.choice(TYPES)
    counts = np.arange(len(values)) * rng.choice([0, 1, 1, -1, 86_400, 10**9, 10**13, 2**57])
    match rng.randrange(8):
        case 0:
            values = values.dictionary_encode()
        case 1:
            values = pa.array([rng.choice([[1], [], None]) for _ in counts])
        case 2:
            values = pa.nulls(len(values), rng.choice([kind, values.type, pa.dictionary(pa.int8(), pa.string())]))
        case 3:
            values = pa.array(values.to_pylist(), values.type, mask=counts % 3 == 1)
        case _ if pa.types.is_temporal(kind):
            values = pa.array(counts.astype(f"int{kind.bit_width}")).view(kind)
        case _ if "string" in str(kind) or "binary" in str(kind):
            values = pa.array(map(str, counts % 100), kind)
        case _ if not pa.types.is_null(kind):
            values = pa.array(counts % 100, pa.float32()).cast(kind)
    return columns.set_column(i, rng.choice([columns.column_names[i]] * 9 + CELLS[:3]), values)


def columnar(rng):
    made, columns = io.BytesIO(), arrow(rng)
    if rng.random() < 0.7 and {pa.string_view(), pa.timestamp("s")}.isdisjoint(columns.schema.types):
        parquet.write_table(columns, made, compression=rng.choice(["none", "snappy"]))
    else:
        feather.write_feather(columns, made, compression="uncompressed")
    return mutate_bytes(made.getvalue(), rng) if rng.random() < 0.7 else made.getvalue()


def frame(rng):
    data = table(rng)
    name = rng.choice(list(data))
    match rng.randrange(7):
        case 0:
            return data.set_index(rng.sample(list(data), rng.choice([1, 2])))
        case 1:
            return data.rename(columns={name: rng.choice([0, None, ("a", "b"), "y", np.nan])})
        case 2:
            return data.astype({name: rng.choice(["category", "string", object])})
        case 3:
            return data.assign(
                **{
                    name: rng.choice(
                        [data.y.astype("Sparse"), data.y + 1j, pd.cut(data.y, 3), data.ds.dt.to_period("D")]
                    )
                }
            )
    cells, odd = data[name].astype(object).to_numpy(copy=True), rng.choice(OBJECTS + CELLS)
    for row in rng.choice([[0], [-1], range(len(cells))]):
        cells[row] = odd
    return data.assign(**{name: pd.Series(cells, dtype=object)})


def attempt(rng):
    data = rng.choice([*[text] * 5, *[workbook, columnar, arrow, frame] * 2, old_workbook])(rng)
    if isinstance(data, bytes):
        Path("table").write_bytes(data)
        data = "table"
    options = {"target": "y"} | rng.choice(OPTIONS)
    if rng.random() < 0.15:
        str(fl.inspect(data, **options))
    else:
        forecast = fl.forecast(data, horizon=2, model="naive", out="out.csv", frame="pandas", **options)
        assert np.isfinite(forecast.forecast).all()
