"""Wide tables and static files."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import series, shops
from written import read, saved

import foreloom as fl

HOURLY = series(24 * 15, "h").round({"y": 2})


@pytest.mark.parametrize(
    ("names", "shift"),
    [
        ([f"{hour}:00" for hour in range(24)], 0),
        ([f"T{hour:02}00" for hour in range(24)], 0),
        ([f"{hour}时" for hour in range(24)], 0),
        (list(range(24)), 0),
        ([f"h{hour + 1}" for hour in range(24)], 1),
        ([f"{(hour + 1) % 24:02}:00" for hour in range(24)], 1),
    ],
)
def test_a_row_for_each_day_and_a_column_for_each_hour(names, shift, tmp_path):
    wide = pd.DataFrame(HOURLY.y.to_numpy().reshape(-1, 24), columns=names)
    wide = wide.assign(total=wide.sum(axis=1), date=HOURLY.ds[::24].dt.date.to_numpy())
    expected = HOURLY.assign(ds=HOURLY.ds + pd.Timedelta(hours=shift))
    for data in (wide, saved(tmp_path, wide.to_csv(index=False))):
        assert_frame_equal(read(data, target="load"), expected, check_dtype=False)
        model = fl.fit(data, horizon=1, model="naive")
        assert not model.schema.covariates, "the day's total holds its later hours"
        assert model.predict(data).date[0] == expected.ds.iloc[-1] + pd.Timedelta(hours=1)


@pytest.mark.parametrize(
    ("names", "following"),
    [
        (pd.date_range("2023-01", periods=8, freq="MS").strftime("%b %Y"), pd.Timestamp("2023-09")),
        (range(2010, 2018), 2018),
    ],
)
def test_a_row_for_each_series_and_a_column_for_each_time(names, following, tmp_path):
    wide = pd.DataFrame(np.arange(24.0).reshape(3, 8) ** 2, ["007", "NA", "Total"], names).rename_axis("shop")
    forecast = fl.forecast(saved(tmp_path, wide.to_csv()), horizon=1, model="naive")
    assert forecast.iloc[:, :3].to_numpy().tolist() == [
        ["007", following, 49],
        ["NA", following, 225],
        ["Total", following, 529],
    ]


def test_a_row_for_each_year_and_a_column_for_each_month(tmp_path):
    table = series(36, "MS", "2020-01-01").round({"y": 2})
    wide = pd.DataFrame(table.y.to_numpy().reshape(3, 12), range(2020, 2023), table.ds[:12].dt.strftime("%b"))
    assert_frame_equal(read(saved(tmp_path, wide.to_csv(index_label="Year"))), table, check_dtype=False)


def test_a_column_for_each_series():
    wide = series(20).rename(columns={"y": "shop a"}).assign(shop_b=2.0, note="x", rain=0.5)
    assert set(read(wide, target="*").target) == {"shop a", "shop_b", "rain"}
    assert set(read(wide, target="Shop*").target) == {"shop a", "shop_b"}


TABLE = shops().drop(columns=["promo", "price", "event", "visitors", "sky"])
SALES, STORES = TABLE.drop(columns=["area", "kind"]), TABLE[["unique_id", "area", "kind"]].drop_duplicates()


def test_a_static_file_is_as_good_as_joined_columns_and_is_saved_with_the_model(tmp_path):
    path = saved(tmp_path, "Stores\n" + STORES[::-1].to_csv(index=False, sep=";", decimal=","))
    model = fl.fit(SALES, static_file=path, past=[], horizon=2, model="ridge", save=tmp_path / "m")
    assert model.schema.named("static") == ["area", "kind"]
    assert_frame_equal(fl.load(tmp_path / "m").predict(SALES), fl.forecast(TABLE, horizon=2, model="ridge"))
    with pytest.raises(fl.FileError, match="one of the inputs"):
        fl.backtest(SALES, static_file=path, out=path, horizon=2)


def test_a_static_file_that_does_not_fit_is_reported():
    with pytest.warns(fl.ForeloomWarning, match="1 of 4 series, such as unique_id '007'"):
        read(SALES, static_file=STORES[1:])
    with pytest.raises(fl.DataError, match="row 1 and row 5 both describe unique_id '007'"):
        read(SALES, static_file=pd.concat([STORES, STORES[:1]]))
    with pytest.raises(fl.DataError, match="write the ids alike"):
        read(SALES, static_file=STORES.assign(unique_id=range(4)))
