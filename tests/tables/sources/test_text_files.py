"""Encodings, flags on values, comments and titles, and later files that are written differently from the first."""

import numpy as np
import pandas as pd
import pytest
from written import read, saved

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions
from foreloom.core.notice import Caution
from foreloom.tables.sources.formats import open_source

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")

DAYS = pd.date_range("2024-01-05", periods=30)


def cautions(data, **options):
    notes = Job.read(data, TableOptions(**options)).rows.source.notes
    return {note.code: note for note in notes if isinstance(note, Caution)}


def lines(cells, separator=",", header=("ds", "y")):
    rows = [header, *((f"{day:%F}", f'"{cell}"') for day, cell in zip(DAYS, cells, strict=False))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Zürich", "cp1252"),
        ("Temp °C", "cp1252"),
        ("São João", "cp1252"),
        ("Price (£)", "cp1252"),
        ("µg/m³", "cp1252"),
        ("Москва", "cp1251"),
        ("Αθήνα", "cp1253"),
        ("กรุงเทพ", "cp874"),
        ("①東京の店舗", "cp932"),
        ("판매량", "cp949"),
        ("台北市", "big5"),
        ("北京", "gbk"),
    ],
)
def test_one_name_that_is_not_ascii_is_read_and_the_guess_is_reported(name, encoding, tmp_path):
    path = saved(
        tmp_path, "shop,y\n" + "".join(f"{shop},1\n{shop},2\n" for shop in [*range(40), name]), encoding=encoding
    )
    assert read(path, id="shop").shop.tolist()[-1] == name
    note = cautions(path, id="shop")["encoding-guessed"]
    assert name.encode(encoding).decode(note.fields["encoding"]) == name and "encoding=" in note
    assert not cautions(path, id="shop", encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_accent_in_the_last_line_of_a_large_file(encoding, tmp_path):
    source = open_source(saved(tmp_path, "shop,y\n" + "Bern,1\n" * 200_000 + "Zürich,2\n", encoding=encoding))
    assert source.table.slice(200_000).to_pylist() == [{"shop": "Zürich", "y": 2}]
    assert any(isinstance(note, Caution) for note in source.notes) == (encoding == "cp1252")


def test_a_later_file_keeps_the_first_encoding_unless_it_is_utf8_or_is_reported(tmp_path):
    text = lines([1, 2, 1, 2, 3], header=("ds", "功率"))
    model = fl.fit(saved(tmp_path, text, encoding="gbk"), encoding="gbk", horizon=1, model="naive")
    for encoding in ("gbk", "utf-8", "utf-16"):
        assert model.predict(saved(tmp_path, text, encoding=encoding)).forecast[0] == 3
    later = saved(tmp_path, "shop,y\nМосква,1\n", encoding="cp1251")
    (note,) = open_source(later, format=model.schema.reading.format.replace(encoding="cp1252", stated=())).notes
    assert isinstance(note, Caution) and "encoding='cp1251'" in note


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["5300", "5400 p", ": c", ":", "5600 bep", "5100 b", "5000e"], [5300, 5400, None, None, 5600, 5100, 5000]),
        (["1.5", "143.9#", "12.3*", "***", "----", "7.5†", "2**"], [1.5, 143.9, 12.3, None, None, 7.5, 2]),
        (["1,5", "2,5 (p)", "3,5 [e]", "1.234,5 vorläufig", "4,5# Provisional"], [1.5, 2.5, 3.5, 1234.5, 4.5]),
        (["5 kW", "6 kW*", "7 kW e"], [5, 6, 7]),
        (["5 p", "6 e"], [5, 6]),
        (["129", "130¹", "131 ²⁾", "132ᵖ", "133[1]", "134 (2)"], [129, 130, 131, 132, 133, 134]),
        (["1.5", "2.5¹"], [1.5, 2.5]),
        (["5 m²", "6 m²*"], [5, 6]),
        (["5", "(D)", "[x]", "n.d.", "6"], [5, None, None, None, 6]),
        (["-2.5%", "1.5% p"], [-2.5, 1.5]),
    ],
)
def test_a_flagged_value_is_kept_and_the_flags_are_reported(cells, values, tmp_path):
    path = saved(tmp_path, lines(cells))
    np.testing.assert_array_equal(read(path).y, np.array(values, dtype=float))
    assert cautions(path)["flags"].fields["columns"] == "'y'"


@pytest.mark.parametrize(
    "cells",
    [
        ["950", "900", "1.2k"],
        ["950000000", "900000000", "1.2 b"],
        ["5 kW", "6 kW", "3 MW"],
        ["5 kW", "6 kW", "3 MW*"],
        ["£1.20", "£1.30", "50p"],
        ["20 C", "21 C", "68 F"],
        ["20", "21", "68 F"],
        ["2 min", "3 min", "9 s"],
        ["2 d", "3 d", "9 s"],
        ["20", "21", "22 million"],
    ],
)
def test_units_that_differ_are_no_flags(cells, tmp_path):
    with pytest.raises(fl.DataError, match="line 4"):
        read(saved(tmp_path, lines(cells)))


@pytest.mark.parametrize("cells", [["50p", "60p"], ["5 kW", "6 kW"], ["1", "--", "2"], ["1", ":", "2"]])
def test_a_unit_or_a_plain_blank_raises_no_caution(cells, tmp_path):
    assert not cautions(saved(tmp_path, lines(cells)))


STATION = """Heathrow (London Airport)
Location 507800E 176700N, Lat 51.479 Lon -0.449, 25m amsl
Estimated data is marked with a * after the value.
Missing data (more than 2 days missing in month) is marked by  ---.
   yyyy  mm   tmax    tmin      af    rain     sun
              degC    degC    days      mm   hours
   2020   1    8.9     3.3     ---    85.0     ---
   2020   2    7.9*    2.2     ---    26.0     ---
   2020   3   14.2     3.8       4    14.0    50.5
   2020   4   15.4     5.1       0    35.0*  143.9#
   2020   5   18.1     6.9       0    57.0     ---  Provisional
   2020   6   19.1    10.3       0    67.0   175.1#  Provisional
"""


def test_a_station_file_with_a_word_after_its_last_column(tmp_path):
    path = saved(tmp_path, STATION)
    assert read(path, target="tmax").y.tolist() == [8.9, 7.9, 14.2, 15.4, 18.1, 19.1]
    np.testing.assert_array_equal(read(path, target="sun").y, [50.5, 143.9, np.nan, 175.1])
    assert cautions(path, target="sun")["flags"].fields["count"] == 5
    with pytest.raises(fl.DataError, match="has 8 cells"):
        read(saved(tmp_path, STATION.replace("---  Provisional", "9.5  minutes")), target="sun")


@pytest.mark.parametrize(
    ("comments", "separator", "names"),
    [
        ("# STN,YYYYMMDD,TG\n", ",", "STN YYYYMMDD TG"),
        ("# TG = mean, in 0.1 degrees, daily\n#\n# STN,YYYYMMDD,   TG\n#\n", ",", "STN YYYYMMDD TG"),
        ("# Made by hand\n# station day mean\n", " ", "station day mean"),
        ("#station day mean\n#- yyyy-mm-dd degC\n", " ", "station day mean"),
        ("# one, two, three\nstation,day,mean\n# four, five, six\n", ",", "station day mean"),
        ("# Daily means at the station\n", " ", "1 2 3"),
        ("# Daily means\n", " ", "1 2 3"),
        ("# station,day,mean\n# exported by hand\n", ",", "station day mean"),
        ("# Made by hand\n# and checked by nobody else\n", " ", "1 2 3"),
        ("# Source: KNMI, De Bilt, Netherlands\n", ",", "1 2 3"),
        ("# Daily means, in degrees\n", ",", "1 2 3"),
    ],
)
def test_a_comment_is_the_header_only_if_it_names_each_column(comments, separator, names, tmp_path):
    body = "".join(f"260{separator}{day:%Y%m%d}{separator}{i}.5\n" for i, day in enumerate(DAYS))
    source = open_source(saved(tmp_path, comments + body))
    assert source.names == names.split()
    assert source.table[2].to_pylist() == [f"{i}.5" for i in range(30)]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("written", ["%F %T", "%d/%m/%Y %H:%M", "%F"])
@pytest.mark.parametrize(
    "form",
    [
        "Load report\n{}",
        "# exported 2024-05-01 10:00\n{}",
        "Load, by hour\nSite 7\n\n{}",
        "{}End of report\n",
        "{}# 30 rows, none missing\n",
    ],
)
def test_words_around_a_table_of_two_columns(form, written, separator, tmp_path):
    times = pd.date_range("2024-03-13", periods=30, freq="D" if written == "%F" else "h")
    body = "".join(f"{time:{written}}{separator}{10 + i}\n" for i, time in enumerate(times))
    table = read(saved(tmp_path, form.format(f"time{separator}load\n{body}")))
    assert (table.ds.tolist(), table.y.tolist()) == (times.tolist(), list(range(10, 40)))


def test_a_title_does_not_join_two_columns_of_whole_numbers(tmp_path):
    assert read(saved(tmp_path, "Report\nstep,load\n1,15\n2,17\n3,12\n"), target="load").y.tolist() == [15, 17, 12]


def fitted(folder, cells, separator, **options):
    fl.fit(saved(folder, lines(cells, separator)), horizon=1, model="naive", save=folder / "m", **options)
    return fl.load(folder / "m")


@pytest.mark.parametrize(
    ("first", "separator", "later", "later_separator", "value"),
    [
        ("1200,55", ";", "1,220", ",", 1220),
        ("1200,55", ";", "1220.5", ";", 1220.5),
        ("1200,55", ";", "1.220", ";", 1220),
        ("1,25", ";", "1,220", ";", 1.22),
        ("1,25", ",", "1,220", ",", 1.22),
        ("1,25", ";", "1.220", ",", 1.22),
        ("1.25", ";", "1.220", ";", 1.22),
        ("1200.55", "\t", "1,220", "\t", 1220),
    ],
)
def test_a_later_file_of_one_row_is_read_by_its_own_convention(
    first, separator, later, later_separator, value, tmp_path
):
    model = fitted(tmp_path, [first] * 9, separator)
    assert model.predict(saved(tmp_path, lines([later], later_separator))).forecast[0] == value


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("first", "separator", "later", "later_separator", "mark"),
    [
        ("1200,55", ";", "1,220", ";", "."),
        ("1200,55", ";", "1,220", "\t", "."),
        ("1200,55", ",", "1,220", ",", "."),
        ("1200.55", ",", "1.220", ";", ","),
        ("1200.55", ",", "1.220", ",", ","),
    ],
)
def test_a_later_file_that_may_have_another_decimal_mark_is_asked_about(
    first, separator, later, later_separator, mark, stated, tmp_path
):
    model = fitted(tmp_path, [first] * 9, separator, decimal=first[4] if stated else None)
    path = saved(tmp_path, lines([later], later_separator))
    with pytest.raises(fl.DataError, match=r"decimal='\.' or decimal=','"):
        model.predict(path)
    assert model.predict(path, decimal=mark).forecast[0] == 1220
    assert model.predict(path, decimal=",."[mark == ","]).forecast[0] == 1.22


def test_another_column_of_a_later_file_outranks_the_remembered_mark(tmp_path):
    model = fitted(tmp_path, ["30,5"] * 9, ";")
    assert model.predict(saved(tmp_path, "ds;y;wind\n2024-03-01;1,220;3.5\n")).forecast[0] == 1220


def test_a_stated_separator_gives_way_in_a_later_file(tmp_path):
    fl.fit(saved(tmp_path, lines(["1,5"] * 9, "~")), separator="~", horizon=1, model="naive", save=tmp_path / "m")
    model = fl.load(tmp_path / "m")
    assert model.predict(saved(tmp_path, "ds~y\n2024-03-01~6,5\n")).forecast[0] == 6.5
    assert model.predict(saved(tmp_path, "ds,y\n2024-03-01,7.5\n")).forecast[0] == 7.5


def test_a_lone_column_is_not_split_at_its_decimal_commas(tmp_path):
    model = fl.fit(saved(tmp_path, "1200.55\n" * 9), horizon=1, model="naive")
    assert model.predict(saved(tmp_path, "1210,25\n1220,75\n")).forecast[0] == 1220.75


@pytest.mark.parametrize("stated", [None, ","])
@pytest.mark.parametrize(("separator", "cell"), [(",", '"1,220"'), (";", "1.220")])
def test_a_future_table_is_read_by_its_own_convention(separator, cell, stated, tmp_path):
    prices = 1200.5 + np.random.default_rng(0).integers(0, 50, 30)
    table = pd.DataFrame({"ds": DAYS, "y": prices * 2, "price": prices})
    data = saved(tmp_path, table.to_csv(index=False, sep=";", decimal=","))
    future = saved(tmp_path, f"ds{separator}price\n2024-02-04{separator}{cell}\n", "future.csv")
    options = {"known": "price", "horizon": 1, "model": "ridge"}
    expected = fl.forecast(table, future=pd.DataFrame({"ds": ["2024-02-04"], "price": [1220]}), **options)
    assert fl.forecast(data, future=future, decimal=stated, **options).forecast[0] == expected.forecast[0]


def test_the_decimal_option_answers_a_static_files_question_and_its_guesses_are_reported(tmp_path):
    table = pd.DataFrame({"shop": ["Bern", "Zürich"] * 2, "y": 1.0})
    static = saved(tmp_path, "shop;area\nBern;1.200\nZürich;2.400\n", encoding="cp1252")
    with pytest.raises(fl.DataError, match=r"decimal='\.' or decimal=','"):
        read(table, id="shop", static_file=static)
    options = {"id": "shop", "static_file": static, "decimal": ","}
    assert Job.read(table, TableOptions(**options)).rows.source.column("area").to_pylist() == [1200, 2400] * 2
    assert "'table.csv'" in cautions(table, **options)["encoding-guessed"]


@pytest.mark.parametrize("word", ["Итого", "Razem", "Toplam", "合計", "합계", "Yhteensä"])
def test_a_total_under_a_column_of_years_is_skipped_in_other_languages(word, tmp_path):
    path = saved(tmp_path, "year,y\n" + "".join(f"{year},{year % 9}\n" for year in range(2000, 2024)) + f"{word},96\n")
    assert read(path).ds.tolist() == list(range(2000, 2024))
    assert word in cautions(path)["rows-skipped"]
