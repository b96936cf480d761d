"""A backtest of a fitted model gives what `predict` would have given, and only on rows that are new to the model."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import QUANTILES, SHOP_ROLES, quick, series, shops, turbine, weather_runs
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.models.linear.ridge import Ridge

VALUES = ["forecast", *QUANTILES]
TABLE = series(200)


@pytest.fixture(scope="module")
def ridge():
    return fl.fit(TABLE[:170], horizon=7, model="ridge", clean="log")


def assert_as_predicted(result, label, predict, step):
    own = result.forecasts.query("model == @label")
    for cutoff, made in own.groupby("cutoff"):
        expected = predict(str(cutoff + pd.Timedelta(step)))
        keys = [name for name in ("unique_id", "ds") if name in made]
        np.testing.assert_allclose(made.sort_values(keys)[VALUES], expected.sort_values(keys)[VALUES], rtol=1e-4)
    return own.cutoff.unique()


@pytest.mark.parametrize(("name", "seeds"), [("auto", 1), ("lstm", 2)])
def test_it_equals_predict_at_each_cutoff_and_trains_nothing(name, seeds, monkeypatch):
    table = shops()
    settings = quick(name) if seeds > 1 else {}
    model = fl.fit(table[table.ds < "2022-05-01"], horizon=5, model=name, seeds=seeds, set=settings, **SHOP_ROLES)
    monkeypatch.setattr(Ridge, "fit", None)
    monkeypatch.setattr(fl.models.LSTM, "fit", None)
    result = model.backtest(table)
    cutoffs = assert_as_predicted(result, name, lambda origin: model.predict(table, origin=origin), "1D")
    assert list(cutoffs) == list(pd.date_range("2022-05-02", "2022-05-17", freq="5D"))
    assert list(result.scores.model) == [name, "naive", "seasonal-naive"]


def test_it_keeps_the_fits_origin_gap_and_known_table():
    table = turbine()
    job = {"known_file": weather_runs(table), "past": [], "issued": "issued", "origin": "10:00", "gap": "14h"}
    model = fl.fit(table[:-100], target="y", horizon="1d", model="ridge", **job)
    later = {"known_file": job["known_file"]}
    result = model.backtest(table, **later)
    cutoffs = assert_as_predicted(result, "ridge", lambda origin: model.predict(table, origin=origin, **later), "1h")
    assert list(cutoffs) == list(pd.date_range("2024-03-21 09:00", periods=3))


@pytest.mark.parametrize("fitted_with", ["all", None])
def test_totals_are_those_of_predict(fitted_with):
    table = shops()
    model = fl.fit(table[table.ds < "2022-05-01"], horizon=5, model="ridge", total=fitted_with, **SHOP_ROLES)
    result = model.backtest(table, windows=1, total=None if fitted_with else "all")
    assert_as_predicted(result, "ridge", lambda origin: model.predict(table, origin=origin, total="all"), "1D")


def test_a_regression_estimates_the_new_rows():
    table = turbine(10)
    model = fl.fit(table[:200], target="y", horizon=0, model="ridge")
    own = model.backtest(table).forecasts.query("model == 'ridge'")
    np.testing.assert_allclose(own[VALUES], model.predict(table.drop(columns="y"))[VALUES][200:], rtol=1e-6)


def test_the_first_cutoff_may_be_the_last_time_seen_and_no_earlier(ridge):
    assert ridge.backtest(TABLE, step=1).forecasts.cutoff.min() == TABLE.ds[169]
    with pytest.raises(fl.DataError, match="room for 24 windows after that, not 25"):
        ridge.backtest(TABLE, step=1, windows=25)
    with pytest.raises(fl.DataError, match="no later cutoff"):
        ridge.backtest(TABLE[:176])
    assert ridge.backtest(TABLE[175:], step=1).forecasts.cutoff.min() == TABLE.ds[184]


@pytest.mark.parametrize("option", [{"horizon": 3}, {"model": "tft"}, {"refit": True}, {"set": {"width": 8}}])
def test_what_the_fit_settled_is_refused(ridge, option):
    with pytest.raises(fl.SettingError, match=f"{next(iter(option))}= does not apply"):
        ridge.backtest(TABLE, **option)


def test_the_command_spares_the_model_file_and_its_report_repeats_it(ridge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    ridge.save("m.csv")

    def run(line):
        return CliRunner().invoke(app, ["backtest", "t.csv", *line.split()], catch_exceptions=False)

    assert "one of the inputs" in run("--fitted m.csv --out m.csv").stderr
    first = run("--fitted m.csv --step 2 --report r.html")
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert "logarithm was taken" in page
    Path("run.toml").write_text(next(each for each in re.split(r"<[^>]*>", page) if "fitted =" in each))
    assert first.exit_code == 0 and run("--config run.toml").stdout == first.stdout
