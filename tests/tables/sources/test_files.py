"""One table, saved in many ways, must be read as the same table."""

import bz2
import datetime
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather
from typer.testing import CliRunner
from written import read, saved

import foreloom as fl
from foreloom.cli import app
from foreloom.tables import limits
from foreloom.tables.sources import csv as delimited
from foreloom.tables.sources import formats as opening

DAYS = pd.date_range("2024-01-05", periods=30)
LOAD = np.random.default_rng(0).uniform(-900, 4000, 30).round(2)
BODY = [f"{day:%F},{load},{i % 7}" for i, (day, load) in enumerate(zip(DAYS, LOAD, strict=True))]
HEADER = "date,load,wind"
CLEAN = "\n".join([HEADER, *BODY]) + "\n"


@pytest.fixture(params=["line by line", "by Arrow"])
def either_parser(request, monkeypatch):
    if request.param == "by Arrow":
        monkeypatch.setattr(delimited, "LARGE", 0)


def assert_same(path, **options):
    table = read(path, **{"target": "load"} | options)
    assert (table.ds.tolist(), table.y.tolist()) == (DAYS.tolist(), LOAD.tolist())


LAYOUTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "end-of-file mark": CLEAN + "\x1a",
    "quoted and padded": "\n".join(", ".join(f'" {cell} "' for cell in line.split(",")) for line in [HEADER, *BODY]),
    "title": "Load, by day, in 2024\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "dated title": "2024-03-01\nStation,Berlin,Germany\n" + CLEAN,
    "long preamble": "".join(f"Setting {i},{i}.5\n" for i in range(45)) + "\n" + CLEAN,
    "wider preamble": "a,b,c,d,e\n1,2,3,4,5\n" + CLEAN,
    "commented header": "# exported\n# " + CLEAN,
    "units": "\n".join([HEADER, "yyyy-mm-dd,kW,m/s", *BODY]),
    "units with digits": "\n".join([HEADER, ",1000 t,m3/s", *BODY]),
    "logger": "\n".join(["TOA5,mast,CR1000,7", HEADER, "TS,kW,m/s", ",Avg,Smp", *BODY]),
    "groups": ",Power,Weather\n" + CLEAN,
    "ruler": "\n".join([HEADER, "----,----,----", *BODY]),
    "total": CLEAN + "Total,123.4,87\n",
    "other totals": CLEAN + ",,\n合计,1,2\nMittelwert,3,4\n",
    "notes": CLEAN + "\nSource: the grid, 2024, all rights, reserved\n(30 rows)\nExported 2024-03-01 10:00\n",
    "empty rows": "\n".join([HEADER, *BODY[:5], "", ",,", "  ", *BODY[5:], *[",,"] * 2500]),
    "empty columns": "".join(f",{line},,\n" for line in [HEADER, *BODY]),
    "separator after the data only": "\n".join([HEADER, *(line + "," for line in BODY)]),
    "files joined": "\n".join([HEADER, *BODY[:9], HEADER, *BODY[9:]]),
    "newest first": "\n".join([HEADER, *BODY[::-1]]),
    "names": CLEAN.replace(HEADER, " DATE ,Ｌoad\xa0,wind"),
    "repeated names": "\n".join([HEADER + ",flag,flag", *(line + ",a,b" for line in BODY)]),
    "nameless time": CLEAN.removeprefix("date"),
    "row names": "\n".join([HEADER, *(f"{i},{line}" for i, line in enumerate(BODY, 1))]),
    "text with separators": "\n".join([HEADER + ",note", *(line + ',"a;b;c, d\ne"' for line in BODY)]),
}


@pytest.mark.parametrize("form", LAYOUTS)
def test_each_layout_gives_the_same_rows(form, tmp_path, either_parser):
    assert_same(saved(tmp_path, LAYOUTS[form]))


@pytest.mark.parametrize("form", ["title", "dated title", "units", "logger", "groups", "long preamble"])
def test_the_header_is_found_without_being_told_a_name(form, tmp_path):
    assert opening.open_source(saved(tmp_path, LAYOUTS[form])).names == ["date", "load", "wind"]


def test_what_was_skipped_is_said(tmp_path):
    path = saved(tmp_path, "Report\n" + CLEAN + "Total,1,2\n")
    note = fl.fit(path, target="load", horizon=1, model="naive").notes[-1]
    assert "1 row above the header skipped ('Report'); 1 row under the table skipped ('Total 1 2')" in note


def test_repeated_names_take_their_groups_name(tmp_path):
    path = saved(tmp_path, "\n".join(["date,North,South", ",load,load", *BODY]))
    assert_same(path, target="North")
    assert_same(saved(tmp_path, "\n".join([",North,South", "date,load,load", *BODY])), target="North load")


@pytest.mark.parametrize(
    ("text", "target", "values"),
    [
        ("5\n7\n9\n", "1", [5, 7, 9]),
        ("wind speed\n5,5\n7\n9,25\n", "wind speed", [5.5, 7, 9.25]),
        ("y\n5\n\n9\nNA\n3\n", "y", [5, np.nan, 9, np.nan, 3]),
        ("y\r\r\n5\r\r\n7\r\r\n9\r\r\n", "y", [5, 7, 9]),
        ("a,b\n1,2\n,\n5,6\n", "b", [2, np.nan, 6]),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "1", [2.5, 4.5]),
        ("0,1\n1,5\n2,7\n", "2", [1, 5, 7]),
        (",0\n0,1.5\n1,2.5\n", "0", [1.5, 2.5]),
        ("101,102\n7,8\n5,6\n", "102", [8, 6]),
        ("Wind at the mast\n1.5,2,3\n4,5.5,6\n7,8,9.5\n", "3", [3, 6, 9.5]),
    ],
)
def test_bare_numbers(text, target, values, tmp_path, either_parser):
    np.testing.assert_array_equal(read(saved(tmp_path, text), target=target).y, values)


def test_an_array_or_a_list_is_a_table_with_no_header():
    assert read(np.column_stack([-LOAD, LOAD]), target="2").y.tolist() == LOAD.tolist()
    for data in ([4, None, 6], np.ma.masked_equal([4, 5, 6], 5)):
        np.testing.assert_array_equal(read(data).y, [4, np.nan, 6])
    for data in (np.zeros((2, 2, 2)), [[1], [2, 3]], ["a"], DAYS.to_numpy()):
        with pytest.raises(fl.DataError, match="must be numbers"):
            read(data)


def test_the_header_can_be_stated(tmp_path):
    path = saved(tmp_path, "1,2\n1.5,2.5\n3.5,4.5\n")
    assert read(path, target="2", header=False).y.tolist() == [2, 2.5, 4.5]
    assert read(saved(tmp_path, "0\n1.5\n2.5\n"), header=True).y.tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("name", "encoding", "stated"),
    [
        ("Größe °C", "utf-8-sig", None),
        ("Größe °C", "utf-16", None),
        ("Größe °C", "cp1252", None),
        ("Température", "cp1252", None),
        ("Preis €", "cp1252", None),
        ("Año", "cp1252", "latin-1"),
        ("A相", "gbk", "gbk"),
        ("有功功率", "gbk", None),
        ("总有功功率（kw）", "gbk", None),
        ("Мощность", "utf-8", None),
        ("Мощность", "cp1251", "cp1251"),
        ("電力", "shift-jis", "shift-jis"),
        ("load", "utf-16-le", "utf-16-le"),
    ],
)
def test_encodings(name, encoding, stated, tmp_path):
    assert_same(saved(tmp_path, CLEAN.replace("load", name), encoding=encoding), target=name, encoding=stated)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Sprzedaż", "cp1250"),
        ("功率", "gbk"),
        ("A相", "gbk"),
        ("전력", "cp949"),
        ("Satış", "cp1254"),
        ("Größe", "cp850"),
    ],
)
def test_a_header_that_is_valid_in_two_encodings_gets_a_message_with_the_fix(name, encoding, tmp_path):
    file = saved(tmp_path, CLEAN.replace("load", name), encoding=encoding)
    with pytest.raises(fl.ForeloomError, match=rf"read as \w+; give encoding='{encoding}'"):
        read(file, target=name)
    assert_same(file, target=name, encoding=encoding)


def test_a_name_that_no_encoding_brings_out_gets_the_encoding_and_the_choices(tmp_path):
    with pytest.raises(fl.DataError, match=r"read as cp1252 \(encoding=.*'Año'"):
        read(saved(tmp_path, CLEAN.replace("load", "Año"), encoding="cp1252"), target="功率")


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-be", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["load", "Größe", "功率"])
def test_a_wide_encoding_that_is_not_guessed_is_named(name, encoding, tmp_path):
    file = saved(tmp_path, CLEAN.replace("load", name), encoding=encoding)
    with pytest.raises(fl.FileError, match=f"give encoding='{encoding}'"):
        read(file, target=name)
    assert_same(file, target=name, encoding=encoding)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    name = "Sië Täné-Luçnälö"
    text = "\n".join([f"shop,{HEADER}", *(f"{name},{line}" for line in BODY)])
    assert set(read(saved(tmp_path, text), id="shop", target="load").shop) == {name}


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return packed.getvalue()


def test_packed_files_and_standard_input(tmp_path):
    for pack in (gzip.compress, bz2.compress, lzma.compress, lambda data: zipped(a_csv=data, readme_txt="Hello")):
        assert_same(saved(tmp_path, pack(CLEAN.encode()), "download"))
    two = saved(tmp_path, zipped(a_csv="x\n1\n", b_csv=CLEAN), "two.zip")
    with pytest.raises(fl.FileError, match=r"'a.csv', 'b.csv'.*sheet="):
        read(two)
    assert_same(two, sheet="b.csv")
    command = ["forecast", "-", "--target", "load", "--horizon", "1", "--model", "naive"]
    assert f"2024-02-04,{LOAD[-1]}," in CliRunner().invoke(app, command, input=gzip.compress(CLEAN.encode())).stdout


def column(tmp_path, cells, separator=",", **options):
    lines = [f'{day:%F}{separator}"{cell}"' for day, cell in zip(DAYS, cells, strict=False)]
    return read(saved(tmp_path, "\n".join([f"ds{separator}y", *lines])), **options).y.tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1 234,5", "1\u202f234", "0,125"], [1234.5, 1234, 0.125]),
        (["1'234.50", "1’000", "2"], [1234.5, 1000, 2]),
        (["987", "1,012", "1,100"], [987, 1012, 1100]),
        (["1.125", "2.250", "3"], [1.125, 2.25, 3]),
        (["$1,200.00", "-$5.50", "($7.25)", "$ (1.00)", "$ -", "3"], [1200, -5.5, -7.25, -1, np.nan, 3]),
        (["12,50 €", "3,00€", "4,25- €"], [12.5, 3, -4.25]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["5.5 kW", "−2 kW", "３．５ kW"], [5.5, -2, 3.5]),
        (["1,5E+03", "2E-1", "+4"], [1500, 0.2, 4]),
        (["1", "?", "NA", "-", "#DIV/0!", " null ", "2"], [1, *[np.nan] * 5, 2]),
    ],
)
def test_numbers_as_people_write_them(cells, values, tmp_path, either_parser):
    np.testing.assert_array_equal(column(tmp_path, cells), values)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_amounts_are_read_exactly(cents, marks):
    amounts = [each / 100 for each in cents]
    text = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    assert read(pd.DataFrame({"y": text}), missing="none").y.tolist() == amounts


@pytest.mark.parametrize(
    ("cells", "separator"), [(["1.234", "2.345"], ";"), (["1,234", "2,345"], "\t"), (["987", "1.012"], ",")]
)
def test_an_open_decimal_mark_is_asked_for(cells, separator, tmp_path, either_parser):
    with pytest.raises(fl.DataError, match=r"in line \d.*decimal="):
        column(tmp_path, cells, separator)
    mark = "." if "." in cells[1] else ","
    assert column(tmp_path, cells, separator, decimal=mark)[1] == float(cells[1].replace(",", "."))


def test_a_model_reads_a_later_file_as_it_read_the_first(tmp_path):
    text = "Tag;Größe\n" + "".join(f"{day:%d.%m.%Y};{i},5\n" for i, day in enumerate(DAYS))
    fl.fit(saved(tmp_path, text, encoding="cp1252"), horizon=1, model="naive", save=tmp_path / "m")
    for encoding in ("cp1252", "utf-8"):
        later = saved(tmp_path, "Tag;Größe\n01.03.2024;1.234\n", encoding=encoding)
        assert fl.load(tmp_path / "m").predict(later).iloc[0, :2].tolist() == [pd.Timestamp("2024-03-02"), 1234]


def test_a_later_file_can_be_given_the_options_that_its_errors_name(tmp_path):
    fl.fit(pd.DataFrame({"ds": DAYS, "y": LOAD}), horizon=1, model="naive", save=tmp_path / "m")
    later = saved(tmp_path, "ds;y\n01.03.2024;1.234\n01.03.2024;2.000\n")
    command = ["predict", str(tmp_path / "m"), str(later)]
    answers = {"--date-order": "dmy", "--duplicates": "sum", "--decimal": ","}
    while answers:
        question = CliRunner().invoke(app, command).stderr
        (option,) = (each for each in answers if each in question)
        command += [option, answers.pop(option)]
    assert "2024-03-02,3234," in CliRunner().invoke(app, command).stdout
    with pytest.raises(fl.SettingError, match="no option 'freq'"):
        fl.load(tmp_path / "m").predict(later, freq="1h")


def changed(line, text):
    return "\n".join([HEADER, *BODY[: line - 2], text, *BODY[line - 1 :]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(2, "soon,5,1"), "'soon' in line 2 "),
        (changed(3, "2024-13-45,5,1"), "'2024-13-45' in line 3 "),
        (changed(31, "2024-13-45,5,1"), "'2024-13-45' in line 31 "),
        (changed(31, ",5,1"), "blank in line 31 "),
        ("Title\n\n" + changed(9, "2024-01-12,1.2k,1"), "line 11 of 'table.csv' holds '1.2k'"),
        (changed(9, "2024-01-12,12,5,1"), "Line 9 of 'table.csv' has 4 cells"),
        (changed(9, '2024-01-12,12,"5'), "quotation mark in line 9 "),
        (CLEAN.replace("wind", "load"), "'load' appears twice"),
        ("load\n1\n2\n3\nerror\n", "line 5 of 'table.csv' holds 'error'"),
        ("shop,load\na,1\na,2\na,3\na,oops\n", "line 5 of 'table.csv' holds 'oops'"),
        (HEADER, "no rows"),
        ("", "no rows"),
        (gzip.compress(CLEAN.encode())[:-20], "Cannot read 'table.csv'"),
        (b"PK\x03\x04 and no more", "Cannot read 'table.csv'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\xff", "not a table in a known format"),
        (b"\xd0\xcf\x11\xe0 and no more", "Cannot read the workbook"),
    ],
    ids=range(16),
)
def test_a_fault_is_named_and_no_row_is_dropped(content, message, tmp_path, either_parser):
    with pytest.raises(fl.ForeloomError, match=message):
        read(saved(tmp_path, content), target="load")


def test_a_line_that_was_cut_off_is_reported(tmp_path):
    with pytest.warns(fl.ForeloomWarning, match="line 31, stop short"):
        read(saved(tmp_path, changed(31, "2024-02-03,12")), target="load")


def test_a_stray_word_in_an_input_is_a_reported_blank():
    table = pd.DataFrame({"y": LOAD, "wind": [*map(str, LOAD[:-1]), "calm"]})
    model = fl.fit(table, horizon=1, model="naive")
    assert "1 cell(s) of 'wind' read as blank, as they are not numbers ('calm' in row 30)" in model.notes[-1]
    with pytest.warns(fl.ForeloomWarning, match="'calm' in row 30"):
        model.predict(table)


def test_the_limits_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 29)
    with pytest.raises(fl.DataError, match=r"30 rows.*limit is 29"):
        read(saved(tmp_path, CLEAN))
    monkeypatch.setattr(opening, "MAX_BYTES", 2**12)
    with pytest.raises(fl.FileError, match="more than the limit"):
        read(saved(tmp_path, gzip.compress(b"1\n" * 2**12)))


def workbook(folder, options=None, merged=(), **sheets):
    with xlsxwriter.Workbook(
        folder / "book.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm", **(options or {})}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cells in merged:
                sheet.merge_range(cells, "")
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return folder / "book.xlsx"


SHEET = [["date", "load"], *map(list, zip(DAYS.to_pydatetime(), LOAD, strict=True))]


@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_a_workbooks_table_is_found_among_notes_and_margins(options, tmp_path):
    rows = [[], [None, "Report"], *([None, *row] for row in SHEET), [None, "Total", 5]]
    assert_same(workbook(tmp_path, options, Notes=[["Made on", datetime.date(2024, 3, 1)]], Data=rows))


def test_an_open_document_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(value)}</table:table-row>" for value in LOAD)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert read(tmp_path / "a.ods").y.tolist() == LOAD.tolist()


def test_an_excel_97_workbook_is_read():
    """It has a title, and its id is merged down its rows."""
    table = read(Path(__file__).parent / "generated.xls", id="shop")
    assert table.to_dict("list") == {"shop": ["007"] * 5, "ds": DAYS[:5].tolist(), "y": [-1, 0.125, 1.25, 2.375, 3.5]}


@pytest.mark.parametrize(("row", "column"), [(400, 16_000), (1_000_000, 16_000)])
def test_a_stray_cell_far_from_the_table_is_named_as_the_cause(row, column, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, LOAD)
        sheet.write(row, column, "x")
    with pytest.raises(fl.ForeloomError, match="stray cells"):
        read(tmp_path / "a.xlsx")


def test_a_damaged_arrow_file_is_refused_before_its_offsets_are_followed(tmp_path):
    feather.write_feather(pa.table({"y": [1, 2, 3], "s": ["a", "bc", "def"]}), made := io.BytesIO(), "uncompressed")
    offsets = [np.array(each, dtype="<i4").tobytes() for each in ([0, 1, 3, 6], [0, 2**30, 3, 6])]
    with pytest.raises(fl.FileError, match="check that it is whole"):
        read(saved(tmp_path, made.getvalue().replace(*offsets)))


def test_unusual_types_are_read_or_passed_over():
    frame = pd.DataFrame({"ds": DAYS, "load": pd.arrays.SparseArray(LOAD), "band": pd.cut(LOAD, 3)})
    assert_same(frame)
    forever = pa.array([2**62] * 30).view(pa.timestamp("us"))
    table = pa.table({"ds": DAYS, "load": LOAD, "until": forever, "site": pa.array(["a"] * 30, pa.string_view())})
    assert "30 time(s) of 'until' outside" in fl.fit(table, horizon=1, model="naive", id="site").notes[-1]


@pytest.mark.parametrize(("last", "unit"), [("2261-12-30", "ns"), ("9999-12-30", "s")])
def test_a_forecast_does_not_wrap_round_the_end_of_time(last, unit):
    days = pa.array((np.datetime64(last) - np.arange(30)).astype(f"datetime64[{unit}]"))
    with pytest.raises(fl.DataError, match=f"outside the years .* to {last[:4]}"):
        fl.forecast(pa.table({"ds": days, "y": LOAD}), horizon=3, model="naive")


def test_a_mistyped_year_is_refused_in_a_row_that_is_to_be_estimated():
    times = [*pd.date_range("2024-01-01", periods=29, freq="s"), pd.Timestamp("2204-01-01")]
    table = pd.DataFrame({"ds": times, "y": [*LOAD[:-1], np.nan], "wind": LOAD})
    with pytest.raises(fl.DataError, match=r"spread over .* to 2204-01-01"):
        fl.forecast(table, horizon=0, model="ridge")


def test_a_csv_holds_no_formula_and_reads_back_the_same(tmp_path):
    ids = ["+49 30", "-5", "-A1", "=1+1", "@x", "a=b"]
    table = pd.DataFrame({"=id": np.repeat(ids, 30), "ds": np.tile(DAYS, 6), "y": np.tile(-np.abs(LOAD), 6)})
    forecast = fl.forecast(table, id="=id", horizon=1, model="naive", out=tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")
    assert written["\t=id"].tolist() == ["\t+49 30", "-5", "\t-A1", "\t=1+1", "\t@x", "a=b"]
    assert written.forecast.tolist() == [-abs(LOAD[-1])] * 6
    again = read(tmp_path / "a.csv", id="=id", target="forecast", freq="1d")
    assert again["=id"].tolist() == forecast["=id"].tolist() == ids


def test_several_sheets_of_data_are_not_chosen_between(tmp_path):
    path = workbook(tmp_path, Old=SHEET[:9], New=SHEET)
    with pytest.raises(fl.DataError, match=r"'Old', 'New'.*sheet="):
        read(path)
    with pytest.raises(fl.DataError, match="did you mean 'New'"):
        read(path, sheet="Neww")
    for sheet in ("new", 2):
        assert_same(path, sheet=sheet)


def test_cells_keep_their_types_and_merged_ones_cover_their_rows(tmp_path):
    day, values = datetime.date(2024, 1, 5), [987, 1.012, "2,5"]
    rows = [[None if i else "007", None if i else day, datetime.time(i), value] for i, value in enumerate(values)]
    table = read(workbook(tmp_path, merged=["A2:A4", "B2:B4"], Data=[["shop", "day", "at", "y"], *rows]), id="shop")
    assert table.to_dict("list") == {
        "shop": ["007"] * 3,
        "ds": pd.date_range(day, periods=3, freq="h").tolist(),
        "y": [987, 1.012, 2.5],
    }
