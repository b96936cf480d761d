"""JSON, Monash .tsf files, and every kind of packing."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from written import read, saved

import foreloom as fl
from foreloom.tables.sources import json as json_tables

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")

DAYS = pd.date_range("2024-01-05", periods=12)
TABLE = pd.DataFrame({"date": DAYS, "load": 1.125 + np.arange(12) ** 2, "wind": np.arange(12) % 5 * 1.5})
TEXT = TABLE.assign(date=DAYS.strftime("%F"))
RECORDS = TEXT.to_dict("records")


def assert_same(path, **options):
    table = read(path, **{"target": "load"} | options)
    assert (table.ds.tolist(), table.y.tolist()) == (DAYS.tolist(), TABLE.load.tolist())


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("dates", ["iso", "epoch"])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split"])
@pytest.mark.parametrize("indexed", [False, True])
def test_each_orient_of_pandas(orient, dates, indexed, tmp_path):
    table = TABLE.set_index("date") if indexed and orient != "records" else TABLE
    assert_same(saved(tmp_path, table.to_json(orient=orient, date_format=dates)))


DOCUMENTS = {
    "records": json.dumps(RECORDS, indent=2),
    "columns": json.dumps(TEXT.to_dict("list") | {"site": "Oslo"}),
    "with a schema": TABLE.to_json(orient="table"),
    "rows under a header": json.dumps([list(TEXT), *TEXT.to_numpy().tolist()], indent=1),
    "under a key": json.dumps({"status": "ok", "tags": ["a", "b"], "result": {"count": 12, "rows": RECORDS}}),
    "columns under a key": json.dumps({"lat": 5.5, "units": {"load": "kW"}, "daily": TEXT.to_dict("list")}),
    "after a page's details": json.dumps([{"page": 1}, RECORDS]),
    "by date": json.dumps({"Meta": {"a": "b"}, "Series": TEXT.set_index("date").astype(str).to_dict("index")}),
    "a record on each line of a list": "[" + ",\n".join(map(json.dumps, RECORDS)) + "]",
    "lines": "\r\n".join(map(json.dumps, RECORDS)) + "\r\n\r\n",
    "lines under a comment": "// Exported\r" + "\r".join(map(json.dumps, RECORDS)),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "lines of rows": "\n".join(map(json.dumps, [list(TEXT), *TEXT.to_numpy().tolist()])),
    "numbers and text": "\n".join(map(json.dumps, [*RECORDS[:-1], {"date": "2024-01-16", "load": "122.1250"}])),
}


@pytest.mark.parametrize("form", DOCUMENTS)
def test_each_json_document_gives_the_same_rows(form, tmp_path, monkeypatch):
    monkeypatch.setattr(json_tables, "_BATCH", 11)
    assert_same(saved(tmp_path, DOCUMENTS[form]))
    assert_same(saved(tmp_path, gzip.compress(DOCUMENTS[form].encode("utf-8-sig"))))


def test_json_keeps_ids_and_blanks_and_flattens_objects(tmp_path):
    records = [{"id": "007", "main": {"temp": 1}}, {"id": "007", "main": None}, {"id": "007", "main": {"temp": 2.5}}]
    table = read(saved(tmp_path, json.dumps(records)), id="id", target="main.temp")
    assert set(table.id) == {"007"}
    np.testing.assert_array_equal(table.y, [1, np.nan, 2.5])


def test_json_of_one_series_or_of_bare_numbers(tmp_path):
    assert_same(saved(tmp_path, TEXT.set_index("date").load.to_json()), target=())
    assert_same(saved(tmp_path, TEXT.set_index("date").load.to_json(orient="split")))
    assert_same(saved(tmp_path, TEXT.to_json(orient="values")), target="2")
    assert read(saved(tmp_path, "[3, 4.5, 6]")).y.tolist() == [3, 4.5, 6]


def test_one_record_is_enough_to_predict_from(tmp_path):
    model = fl.fit(saved(tmp_path, DOCUMENTS["under a key"]), target="load", horizon=1, model="naive")
    for later in (RECORDS[3], RECORDS[3:4], {"rows": RECORDS[3:4]}):
        assert model.predict(saved(tmp_path, json.dumps(later))).iloc[0, :2].tolist() == [DAYS[4], 10.125]


def test_several_tables_in_a_document_are_not_chosen_between(tmp_path):
    path = saved(tmp_path, json.dumps({"old": RECORDS[:5], "new": RECORDS}))
    with pytest.raises(fl.DataError, match=r"'old', 'new'.*sheet="):
        read(path, target="load")
    assert_same(path, sheet="new")


def test_a_csv_that_starts_with_a_bracket_is_no_json(tmp_path):
    assert_same(saved(tmp_path, "[Export]\n" + TEXT.to_csv(index=False)))


def tsf(series, frequency="monthly", attributes=("series_name string", "start_timestamp date")):
    head = ["# Made up", "@relation test", *(f"@attribute {each}" for each in attributes)]
    return "\n".join([*head, *([f"@frequency {frequency}"] if frequency else []), "@missing true", "@data", *series])


@pytest.mark.parametrize(
    ("frequency", "start", "following"),
    [
        ("yearly", "1979-01-01 00-00-00", "1983-01-01"),
        ("quarterly", "2020-04-01 00-00-00", "2021-04-01"),
        ("monthly", "2023-11-30 00-00-00", "2024-03-31"),
        ("monthly", "2023-11-15 00-00-00", "2024-03-15"),
        ("weekly", "2024-01-04 00-30-00", "2024-02-01 00:30"),
        ("daily", "2024-02-27 00-00-00", "2024-03-02"),
        ("hourly", "2024-01-01 00-00-01", "2024-01-01 04:00:01"),
        ("half_hourly", "2024-01-01 00-00-00", "2024-01-01 02:00"),
        ("10_minutes", "2024-01-01 00-00-00", "2024-01-01 00:40"),
        ("4_seconds", "2024-01-01 00-00-00", "2024-01-01 00:00:16"),
    ],
)
def test_a_tsf_series_steps_from_its_start(frequency, start, following, tmp_path):
    forecast = fl.forecast(saved(tmp_path, tsf([f"T1:{start}:1,2,3,4.125"], frequency)), horizon=1, model="naive")
    assert forecast.iloc[0, :3].tolist() == ["T1", pd.Timestamp(following), 4.125]


def test_tsf_attributes_blanks_and_unequal_lengths(tmp_path):
    attributes = ("series_name string", "state string", "height numeric", "start_timestamp date")
    series = ["A:NSW:1.125:2020-01-01 00-00-00:1,?,3", "B:VIC:20:2020-03-01 00-00-00:5,6,7,8,9"]
    path = saved(tmp_path, tsf(series, attributes=attributes))
    table = read(path, target="sales")
    assert table.ds.dt.month.tolist() == [1, 2, 3, 3, 4, 5, 6, 7]
    np.testing.assert_array_equal(table.y, [1, np.nan, 3, 5, 6, 7, 8, 9])
    model = fl.fit(path, horizon=1, model="naive")
    assert model.schema.named("static") == ["height", "state"]
    assert model.predict(path).forecast.tolist() == [3, 9]


@pytest.mark.parametrize(("attributes", "prefixes"), [(["series_name string"], ["T1:", "T2:"]), ([], ["", ""])])
def test_tsf_series_with_no_times_count_their_steps(attributes, prefixes, tmp_path):
    path = saved(tmp_path, tsf([prefixes[0] + "2,3,4,5,6", prefixes[1] + "7,8"], None, attributes))
    assert fl.forecast(path, horizon=1, model="naive").iloc[:, :3].to_numpy().tolist() == [["T1", 5, 6], ["T2", 2, 8]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DOCUMENTS["records"][:-30], r"Line \d+ .* not valid JSON"),
        ('{"y": 1}\n{"y": 2}\n{"y": \n', "Line 3 .* not valid JSON"),
        ('{"ds": [1, 2, 3], "y": [1, 2]}', "'ds' has 3 values and 'y' has 2"),
        ('[{"y": 1}, {"y": "broken"}]', "row 2 .* holds 'broken'"),
        ("[]", "no rows"),
        (tsf(["T1:2020-01-01 00-00-00:1,x,3"]), "line 8 .* holds 'x'"),
        (tsf(["T1:1,2,3"]), "Line 8 .* declares 2"),
        (tsf(["T1:soon:1,2,3"]), "'soon' in line 8"),
        (tsf(["T1:2020-01-01 00-00-00:1,2,3"], "often"), "@frequency 'often'"),
        (tsf([]), "no rows"),
    ],
    ids=range(10),
)
def test_a_fault_is_named(content, message, tmp_path):
    with pytest.raises(fl.ForeloomError, match=message):
        read(saved(tmp_path, content))


@pytest.mark.parametrize("level", range(1, 10))
def test_bzip2_at_any_level(level, tmp_path):
    assert_same(saved(tmp_path, bz2.compress(TEXT.to_csv(index=False).encode(), level)))


WITHOUT_MODULES = """
import sys
for name in ("lzma", "bz2"):
    sys.modules.pop(name, None)
    sys.modules["_" + name] = None
import foreloom as fl
for path in sys.argv[1:]:
    try:
        print(fl.forecast(path, target="load", horizon=1, model="naive").forecast[0])
    except fl.FileError as error:
        print(error)
"""


def test_a_python_without_lzma_and_bz2_reads_all_that_needs_neither(tmp_path):
    text = TEXT.to_csv(index=False).encode()
    packings = (bytes, gzip.compress, bz2.compress, lzma.compress)
    paths = [saved(tmp_path, pack(text), str(i)) for i, pack in enumerate(packings)]
    with zipfile.ZipFile(tmp_path / "zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("table.csv", text)
    command = [sys.executable, "-c", WITHOUT_MODULES, *paths, tmp_path / "zip"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert printed[:2] == ["122.125"] * 2
    for line, module in zip(printed[2:], ("bz2", "lzma", "lzma"), strict=True):
        assert f"needs the {module} module" in line


@pytest.mark.parametrize(
    ("header", "names", "rows"),
    [("column_names", list(TEXT), "data"), ("columns", [{"name": name} for name in TEXT], "rows")],
)
def test_json_rows_take_their_names_from_the_list_beside_them(header, names, rows, tmp_path):
    assert_same(saved(tmp_path, json.dumps({header: names, rows: TEXT.to_numpy().tolist()})))


@pytest.mark.parametrize(("rows", "target"), [(RECORDS, "load"), (TEXT.to_numpy().tolist(), "2")])
def test_json_with_a_record_for_each_series(rows, target, tmp_path):
    document = {"result": [{"site": {"name": name}, "points": rows} for name in "ab"]}
    table = read(saved(tmp_path, json.dumps(document)), target=target, id="site.name")
    assert table["site.name"].tolist() == ["a"] * 12 + ["b"] * 12
    assert (table.ds.tolist(), table.y.tolist()) == (2 * DAYS.tolist(), 2 * TABLE.load.tolist())


def test_a_json_record_with_a_time_stays_one_row_whatever_lists_it_holds(tmp_path):
    assert_same(saved(tmp_path, json.dumps([record | {"items": [{"n": 1}] * 5} for record in RECORDS])))
