"""Hierarchies as users meet them: every node in one call, adding up exactly."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app

LEVELS = ["total", "state", "state/town", "kind", "state * kind", "state/town * kind"]
GROUPS = ["state", "town", "kind"]
OPTIONS = {"id": GROUPS, "hierarchy": "state/town * kind", "horizon": 4}


def sales(rate=50.0, days=140):
    """Ten series of counts that share a daily factor. Both states have a town called Newtown."""
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=days)
    shared = (1 + 0.3 * np.sin(np.arange(days) * 2 * np.pi / 7)) * rng.lognormal(0, 0.15, days)
    towns = [("east", "Ash"), ("east", "Elm"), ("east", "Newtown"), ("west", "Newtown"), ("west", "Oak")]
    return pd.concat(
        pd.DataFrame({"state": state, "town": town, "kind": kind, "ds": dates, "y": rng.poisson(rate * kind * shared)})
        for state, town in towns
        for kind in (1, 2)
    ).reset_index(drop=True)


def assert_adds_up(table, keys=("ds",), column="forecast"):
    bottom = table[table.level == LEVELS[-1]]
    for level in LEVELS[:-1]:
        own = table[table.level == level]
        by = [*(name for name in GROUPS if name in level), *keys]
        assert own[[name for name in GROUPS if name not in level]].isna().all(axis=None)
        expected = bottom.groupby(by)[column].sum()
        np.testing.assert_allclose(own.set_index(by)[column].sort_index(), expected, rtol=1e-12, atol=1e-9)


@pytest.fixture(scope="module")
def model():
    return fl.fit(sales(), model="ridge", **OPTIONS)


def test_every_node_is_forecast_and_the_means_add_up(model):
    table = model.predict(sales())
    assert list(table) == ["level", *GROUPS, "ds", "forecast", "0.1", "0.5", "0.9"]
    assert (table.groupby("level", sort=False).size() // 4).to_dict() == dict(
        zip(LEVELS, [1, 2, 5, 2, 4, 10], strict=True)
    )
    assert_adds_up(table)
    widths = (table["0.9"] - table["0.1"]).groupby(table.level).sum()
    assert 0.5 * widths[LEVELS[-1]] < widths["total"] < widths[LEVELS[-1]]


@pytest.mark.parametrize("rate", [50, 0.1])
def test_paths_are_counts_that_add_up_around_the_means(rate):
    table = sales(rate)
    fitted = fl.fit(table, model="ridge", **OPTIONS)
    paths, forecast = fitted.sample(table, samples=1000), fitted.predict(table)
    assert_adds_up(paths, ("ds", "sample"))
    assert (paths.forecast >= 0).all() and (paths.forecast % 1 == 0).all()
    drawn = paths.forecast.to_numpy().reshape(1000, -1)
    np.testing.assert_allclose(drawn.mean(axis=0), forecast.forecast, rtol=0.01, atol=0.15)
    np.testing.assert_allclose(np.quantile(drawn, 0.9, axis=0), forecast["0.9"], rtol=0.01, atol=1)
    assert_adds_up(fitted.sample(table, samples=1, seed=3))


def test_totals_over_periods_add_up_over_series_and_steps(model):
    steps, totals = model.predict(sales()), model.predict(sales(), total="horizon")
    assert_adds_up(totals)
    np.testing.assert_allclose(totals.forecast, steps.forecast.to_numpy().reshape(-1, 4).sum(axis=1))
    paths, sums = model.sample(sales(), samples=5), model.sample(sales(), samples=5, total="horizon")
    np.testing.assert_array_equal(sums.forecast, paths.forecast.to_numpy().reshape(-1, 4).sum(axis=1))


def test_a_saved_or_updated_model_keeps_its_hierarchy(model, tmp_path):
    model.save(tmp_path / "sales.foreloom")
    loaded = fl.load(tmp_path / "sales.foreloom")
    pd.testing.assert_frame_equal(loaded.predict(sales().sample(frac=1, random_state=0)), model.predict(sales()))
    assert_adds_up(loaded.predict(sales(days=160), update=True))


def test_the_median_is_given_on_request():
    fitted = fl.fit(sales(), model="ridge", point="median", **OPTIONS)
    table = fitted.predict(sales())
    assert table.forecast.equals(table["0.5"])
    assert_adds_up(fitted.predict(sales(), point="mean"))


def test_seeds_and_a_gap_keep_the_sums():
    settings = {"model": "lightgbm", "set": {"max_trees": 5}, "seeds": 2, "gap": 2}
    fitted = fl.fit(sales(), **settings, **OPTIONS)
    table, paths = fitted.predict(sales()), fitted.sample(sales(), samples=200)
    assert_adds_up(table)
    np.testing.assert_allclose(paths.forecast.to_numpy().reshape(200, -1).mean(axis=0), table.forecast, atol=0.4)


def test_bounds_hold_for_the_bottom_series_and_closed_ones_are_zero():
    table = sales().assign(open=lambda rows: 1 - ((rows.state == "west") & (rows.ds.dt.day_of_week == 6)))
    table["y"] = table.y.clip(upper=110).where(table.ds < "2024-05-16") * table.open
    fitted = fl.fit(table, model="ridge", open="open", max=110, **OPTIONS)
    forecast, paths = fitted.predict(table), fitted.sample(table, samples=50)
    assert_adds_up(forecast)
    assert_adds_up(paths, ("ds", "sample"))
    assert paths.forecast[paths.level == LEVELS[-1]].max() == 110
    assert forecast.forecast[forecast.level == "total"].min() > 250
    for rows in (forecast, paths):
        closed = (rows.state == "west") & (rows.ds == "2024-05-19")
        assert closed.any() and (rows.forecast[closed] == 0).all() and (rows.forecast[~closed] > 0).all()


def test_open_series_do_not_make_up_for_those_that_close_for_the_first_time():
    history = sales().assign(open=1)
    future = sales(days=144).query("ds > '2024-05-19'").drop(columns="y")
    fitted = fl.fit(history, model="theta", open="open", **OPTIONS)
    usual, closing = (
        fitted.predict(history, future.assign(open=flags)).query("level == 'state' and state == 'east'").forecast
        for flags in (1, (future.state == "east") * 1)
    )
    np.testing.assert_allclose(closing, usual, rtol=0.03)


def test_static_columns_group_series_that_are_then_a_level_of_their_own():
    table = sales().assign(
        shop=lambda rows: rows.state + rows.town + rows.kind.astype(str), y=lambda rows: rows.y - 70.5
    )
    found = fl.forecast(table.drop(columns=["town", "kind"]), id="shop", hierarchy="STATE", horizon=1, model="ridge")
    assert found.level.tolist() == ["total", "state", "state", *["shop"] * 10]
    assert found.shop.isna().tolist() == [True] * 3 + [False] * 10 and found.state[3:].notna().all()
    assert found.forecast[0] == pytest.approx(found.forecast[3:].sum()) and found.forecast.min() < 0


@pytest.mark.filterwarnings("ignore:2 of 10 series end before")
def test_an_absent_or_lagging_member_is_never_dropped_silently(model):
    table = sales()
    with pytest.warns(fl.ForeloomWarning, match="2 series that this table lacks, such as state 'west', town 'Oak'"):
        model.predict(table[table.town != "Oak"])
    late = table[(table.town != "Oak") | (table.ds < "2024-05-18")]
    with pytest.raises(fl.DataError, match=r"'Oak'.* ends before the others.*origin='?2024-05-20"):
        model.predict(late)
    assert_adds_up(model.predict(late, origin="2024-05-20"))
    with pytest.warns(fl.ForeloomWarning, match="upper levels' values are unknown"):
        fl.fit(table[(table.town != "Oak") | (table.ds.dt.day > 9)], model="naive", **OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": "state//town"}, "name each column once"),
        ({"hierarchy": "state * state"}, "name each column once"),
        ({"hierarchy": "stat/town"}, "'state'"),
        ({"hierarchy": "state/y"}, "changes within"),
        ({"hierarchy": "a*b*c*d*e*f*g"}, "128 levels"),
        ({"total": "state"}, "takes only periods"),
        ({"lead_time": "kind"}, "need one"),
    ],
)
def test_a_hierarchy_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(fl.ForeloomError, match=message):
        fl.forecast(sales(), model="naive", **OPTIONS | options)


def test_a_backtest_scores_each_level_beside_bottom_up(tmp_path):
    result = fl.backtest(sales(days=280), models="ridge", windows=12, report=tmp_path / "report.html", **OPTIONS)
    rows = result.forecasts.query("model == 'ridge'")
    assert_adds_up(rows)
    assert_adds_up(rows, column="actual")
    scores = result.scores_by_level.query("model == 'ridge'").set_index(["method", "level"])
    errors = (rows.actual - rows.forecast).abs().groupby(rows.level).mean()
    np.testing.assert_allclose(scores.mae["reconciled"], errors[LEVELS])
    assert scores.coverage["reconciled"].between(0.68, 0.93).all()
    assert np.ptp(scores.bias["bottom-up"] * scores["count"]["bottom-up"]) < 1e-6
    assert "bottom-up" in repr(result) and "state/town * kind" in (tmp_path / "report.html").read_text()


def test_nothing_after_a_cutoff_changes_its_forecast():
    table = sales()
    later = table.assign(y=table.y.where(table.ds <= "2024-05-15", 7))
    new = table[(table.town == "Oak") & (table.ds > "2024-05-16")].assign(town="Birch")
    first, second = (
        fl.backtest(each, models="ridge", windows=1, max=400, **OPTIONS).forecasts.drop(columns="actual")
        for each in (table, pd.concat([later, new]))
    )
    pd.testing.assert_frame_equal(first, second)


def test_a_fitted_model_is_backtested_as_it_predicts(model):
    table = pd.concat([sales(), sales(days=144).query("ds > '2024-05-19'")])
    rows = model.backtest(table, total="2").forecasts.query("model == 'ridge'")
    np.testing.assert_allclose(rows.forecast, model.predict(sales(), total="2").forecast)


def test_the_command_line_forecasts_and_scores_levels(tmp_path):
    sales().to_csv(data := tmp_path / "sales.csv", index=False)
    words = [str(data), "--id", "state", "--id", "town", "--id", "kind", "--horizon", "4", "--model", "ridge"]
    words += ["--hierarchy", OPTIONS["hierarchy"]]
    files = ["--out", str(tmp_path / "out.csv"), "--report", str(tmp_path / "report.html")]
    assert CliRunner().invoke(app, ["forecast", *words, *files], catch_exceptions=False).exit_code == 0
    assert_adds_up(pd.read_csv(tmp_path / "out.csv"))
    assert "in total" in (tmp_path / "report.html").read_text()
    scored = CliRunner().invoke(app, ["backtest", *words, "--windows", "2", "--by", "level"], catch_exceptions=False)
    assert scored.stdout.count("bottom-up") == 3 * len(LEVELS)


def test_numbers_that_name_series_keep_their_digits_beside_the_blanks_of_sums():
    table = sales().assign(kind=lambda rows: rows.kind + 2**60)
    forecast = fl.forecast(table, model="naive", **OPTIONS)
    assert set(forecast.kind.dropna()) == {2**60 + 1, 2**60 + 2}
