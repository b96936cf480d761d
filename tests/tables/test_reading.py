import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from samples import SHOP_ROLES, hold_back, series, shops

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.inspection import InspectOptions
from foreloom.api.options.task import TableOptions

HISTORY, FUTURE = hold_back(shops(), 3)


def forecast(history, future=FUTURE, **options):
    return fl.forecast(history, future=future, horizon=3, model="ridge", **SHOP_ROLES | options)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_file_gives_the_forecast_of_its_frame(name, tmp_path):
    (HISTORY.to_parquet if "parquet" in name else HISTORY.to_csv)(tmp_path / name)
    assert_frame_equal(forecast(tmp_path / name), forecast(HISTORY), check_dtype=False)


def test_the_answer_is_a_frame_of_the_kind_given():
    expected = forecast(HISTORY)
    polars = forecast(pl.from_pandas(HISTORY).with_columns(pl.col("ds").dt.date(), pl.col("kind").cast(pl.Categorical)))
    arrow = forecast(pa.Table.from_pandas(HISTORY, preserve_index=False))
    assert isinstance(arrow, pa.Table)
    assert polars["ds"].dtype == pl.Date
    assert polars["forecast"].to_list() == arrow["forecast"].to_pylist() == expected.forecast.tolist()


def test_times_and_ids_may_be_in_the_index():
    assert_frame_equal(forecast(HISTORY.set_index(["unique_id", "ds"])), forecast(HISTORY))
    monthly = pd.Series(np.arange(30.0), pd.period_range("2020-01", periods=30, freq="M"))
    assert fl.forecast(monthly, horizon=1).ds.tolist() == [pd.Timestamp("2022-07-01")]


def test_exact_duplicates_and_padded_numbers_change_nothing(tmp_path):
    messy = pd.concat([HISTORY, HISTORY.iloc[::7]])
    messy.assign(y=[f"  {value!r} " for value in messy.y]).to_csv(tmp_path / "a.csv", index=False, quoting=1)
    assert_frame_equal(forecast(tmp_path / "a.csv"), forecast(HISTORY), check_dtype=False)


@pytest.mark.parametrize("ids", [["007", "7"], ["NA", "null"], [2, 100100037]])
def test_ids_come_back_unchanged(ids, tmp_path):
    pd.concat([series(20).assign(shop=each) for each in ids]).to_csv(tmp_path / "a.csv", index=False)
    assert set(fl.forecast(tmp_path / "a.csv", id="shop", horizon=1).shop) == set(ids)


def test_a_compound_key_and_several_targets_make_one_series_each():
    table = pd.concat([series(20).assign(a=a, b=b, y=10 * a + b, z=-b) for a in (1, 2) for b in (1, 2)])
    result = fl.forecast(table, id=["a", "b"], target=["y", "z"], horizon=1, model="naive")
    assert list(result.columns[:4]) == ["a", "b", "target", "ds"]
    assert result.forecast.tolist() == [11, 12, 21, 22, -1, -2, -1, -2]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%-m/%-d %-H:%M",
        "%d %m %Y %H:%M",
        "%d.%m.%Y %H.%M.%S",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%a, %B %d, %Y %H:%M",
        "%Y年%m月%d日 %H时",
    ],
)
def test_times_are_read_in_their_usual_spellings(pattern):
    table = series(24 * 20, "h", "2024-03-02")
    result = fl.forecast(table.assign(ds=table.ds.dt.strftime(pattern)), horizon=1, model="naive")
    assert result.ds.tolist() == [pd.Timestamp("2024-03-22")]


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d/%m/%Y", "%Y-%m", "%b %Y", "%b-%y", "%m/%Y"])
def test_monthly_dates_take_the_order_that_is_regular(pattern):
    table = series(30, "MS", "2020-01-01")
    result = fl.forecast(table.assign(ds=table.ds.dt.strftime(pattern)), horizon=1, model="naive")
    assert result.ds.tolist() == [pd.Timestamp("2022-07-01")]


def test_an_open_date_order_is_asked_for_and_then_saved():
    table = series(10, start="2024-01-01").assign(ds=lambda t: t.ds.dt.strftime("%d/%m/%Y"))
    with pytest.raises(fl.DataError, match="date_order='dmy' or date_order='mdy'"):
        fl.fit(table, horizon=1)
    model = fl.fit(table, horizon=1, date_order="dmy")
    assert model.predict(table.tail(1)).ds.tolist() == [pd.Timestamp("2024-01-11")]


def roles(table, **options):
    return {each.name: each.role for each in fl.fit(table, horizon=1, model="naive", **options).schema.covariates}


def test_roles_are_inferred_and_nothing_is_known_unless_named():
    table = HISTORY.assign(same=1.0, when=datetime.date(2020, 1, 1))
    assert roles(table) == {"promo": "past", "price": "past", "visitors": "past", "area": "static", "kind": "static"}
    assert roles(table, past=[]) == {}
    assert roles(table, past="sky", known="promo") == {"sky": "past", "promo": "known"}


def test_codes_read_as_numbers_in_one_file_match_those_read_as_text_in_another(recwarn):
    table = series().assign(holiday=np.where(np.arange(200) % 9, "0", "a"))
    model = fl.fit(table, horizon=1, known="holiday", model="ridge")
    future = pd.DataFrame({"ds": ["2022-07-22"], "holiday": ["0"]})
    assert_frame_equal(model.predict(table, future.assign(holiday=0.0)), model.predict(table, future))
    assert not recwarn.list


def test_the_notes_count_gaps_and_duplicates():
    table = series(50).drop(index=[5, 6])
    notes = fl.fit(pd.concat([table, table.head(3)]), horizon=1).notes
    assert "step 1 day; 2 missing steps masked; 3 duplicate rows dropped" in notes[0]


def with_cell(column, value, row=4):
    table = series(40).astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (series().rename(columns={"y": "Sales"}), {"target": "Sale"}, "no column 'Sale'.*did you mean 'Sales'"),
        (series().rename(columns={"y": "a"}).assign(b=1), {}, r"\('a', 'b'\).*target="),
        (with_cell("y", "twelve"), {}, "row 5 of the data holds 'twelve'"),
        (with_cell("y", np.inf), {}, "inf in row 5"),
        (with_cell("ds", "soon"), {}, "'soon' in row 5"),
        (with_cell("ds", None), {}, "blank in row 5"),
        (series().assign(y=np.nan), {}, "blank in every row"),
        (series().head(0), {}, "no rows"),
        (HISTORY.rename(columns={"unique_id": "shop"}).drop(columns=["area", "kind"]), {}, "same time.*id='shop'"),
        (pd.concat([series(), series().tail(1).assign(y=0)]), {}, "row 200 and row 201.*duplicates='mean'"),
        (HISTORY, {"static": "price"}, "'price' changes within unique_id '007'"),
        (HISTORY, {"known": "y", "target": "y"}, "'y' is given two roles"),
        (HISTORY, {"known": "price", "past": "price"}, "both known and past"),
        ({1, 2, 3}, {}, "A set cannot be read"),
        ("absent.csv", {}, "no file 'absent.csv'"),
    ],
)
def test_bad_tables_get_the_cause_and_the_fix(table, options, message):
    with pytest.raises(fl.ForeloomError, match=message):
        fl.fit(table, horizon=2, **options)


def test_a_series_with_no_target_is_reported():
    table = pd.concat([series().assign(unique_id="a"), series().assign(unique_id="b", y=np.nan)])
    with pytest.warns(fl.ForeloomWarning, match="unique_id 'b'"):
        assert fl.forecast(table, horizon=1).unique_id.tolist() == ["a"]


@pytest.mark.parametrize("options", [{}, {"past": "whole_imf2"}, {"known": "whole_residue", "past": []}])
def test_components_of_the_whole_series_are_refused_as_inputs(options):
    table = series().assign(whole_imf2=lambda t: t.y / 2, whole_residue=lambda t: t.y / 2)
    with pytest.raises(fl.DataError, match=r"holds the future.*ceemdan-ridge"):
        fl.fit(table, horizon=1, **options)
    assert roles(table, past=[]) == {}


def test_a_searchs_config_serves_a_fit_and_a_reading():
    config = {"horizon": 2, "model": "naive", "tuned_until": datetime.date(2022, 3, 1), "space": {"width": [8, 16]}}
    assert fl.fit(series(), config=config).config["tuned_until"] == "2022-03-01"
    assert len(Job.read(series(), InspectOptions.gather({"config": config})).rows.ticks) == 200


@pytest.mark.parametrize(
    ("table", "time", "row"),
    [
        (series(40, "B"), "2022-01-09", 4),
        (series(40, "ME"), "2022-03-30 12:00:00", 1),
        (series(40, "W-FRI"), "2022-01-14", 1),
        (series(40, "h", tz="Asia/Tokyo"), "2022-01-03 05:30:00+09:00", 5),
        (series(40)[["y"]], "7", 7),
    ],
)
def test_a_written_time_gives_the_last_tick_up_to_it(table, time, row):
    rows = Job.read(table, TableOptions()).rows
    assert rows.tick_at(time) == rows.tick_at(rows.when(0, rows.ticks[row])) == rows.ticks[row]
