"""Figures show the numbers of the tables, and are saved as a paper needs them."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from samples import SHOP_ROLES, hold_back, series, shops

import foreloom as fl
from foreloom.report.charts import figures
from foreloom.report.text import amount, printable, shortened, text_width


def line(axes, colour):
    return next(each for each in axes.lines if each.get_color() == colour)


@pytest.fixture(scope="module")
def tested():
    return fl.backtest(
        shops(), horizon=5, windows=6, models=["ridge", "auto"], set={"members": "naive,ridge"}, **SHOP_ROLES
    )


def test_the_forecast_figure_holds_the_history_the_forecast_and_its_band():
    history, future = hold_back(shops(), 5)
    model = fl.fit(history, horizon=5, model="ridge", **SHOP_ROLES)
    table = model.predict(history, future).query("unique_id == 'NA'")
    [axes] = model.plot(history, future, series="NA").axes
    drawn = line(axes, figures.COLOURS[0])
    assert np.array_equal(drawn.get_xdata(), table.ds) and np.array_equal(drawn.get_ydata(), table.forecast)
    assert line(axes, figures.INK).get_ydata()[-1] == history.query("unique_id == 'NA'").y.iloc[-1]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {*table["0.1"], *table["0.9"]}
    assert (axes.get_title("left"), axes.get_xlabel(), axes.get_ylabel()) == ("unique_id NA", "ds", "y")
    with pytest.raises(fl.SettingError, match="no series 'N'; did you mean 'NA'"):
        model.plot(history, future, series="N")


def test_zoned_times_are_drawn_on_the_local_clock():
    table = series(80, "h", tz="Asia/Tokyo")
    [axes] = fl.fit(table, horizon=2, model="naive").plot(table).axes
    assert line(axes, figures.INK).get_xdata()[-1] == table.ds.iloc[-1].tz_localize(None)
    assert axes.get_xlabel() == "ds (Asia/Tokyo)"


def test_the_error_figures_agree_with_the_forecast_table(tested):
    lead, colour = tested._evidence.lead, figures.COLOURS[0]
    own = tested.forecasts.query(f"model == {lead!r}").assign(error=lambda each: (each.actual - each.forecast).abs())
    step = (own.ds - own.cutoff).dt.days
    for figure, groups in ((tested.plot_error_by_step(), step), (tested.plot_error_over_time(), own.cutoff)):
        assert line(figure.axes[0], colour).get_ydata() == pytest.approx(own.error.groupby(groups).mean().to_numpy())
    inside = own.actual.between(own["0.1"], own["0.9"]).groupby(step).mean()
    assert line(tested.plot_coverage().axes[0], colour).get_ydata() == pytest.approx(inside.to_numpy())
    mase = tested.scores_by_series.query("model == @lead").mase.sort_values(ascending=False)
    assert line(tested.plot_error_by_series().axes[0], colour).get_xdata() == pytest.approx(mase.to_numpy())
    drawn = line(tested.plot_predictions("b").axes[0], colour).get_ydata()
    assert np.array_equal(drawn[~np.isnan(drawn)], own.query("unique_id == 'b'").forecast)
    compared = tested.comparisons.query("model == @lead and against == 'seasonal-naive'").iloc[0]
    bar = line(tested.plot_leaderboard().axes[0], colour).get_xdata()
    assert list(bar) == [compared.gain_low, compared.gain_high]


def test_every_figure_of_a_page_has_a_method(tested):
    for name in tested.report().charts:
        assert isinstance(getattr(tested, f"plot_{name.replace('-', '_')}")(), Figure)
    with pytest.raises(fl.SettingError, match="Only a network has training curves"):
        tested.plot_training()


def test_a_loaded_model_draws_its_forecast_and_says_why_it_has_no_errors(tmp_path):
    fl.fit(series(), horizon=3, model="ridge", save=tmp_path / "m")
    loaded = fl.load(tmp_path / "m")
    assert list(loaded.report(series()).charts) == ["forecast"] and loaded.diagnoses is None
    with pytest.raises(fl.SettingError, match="run a backtest"):
        loaded.plot_coverage()


def test_figures_are_saved_for_print_and_change_no_setting(tmp_path):
    before = matplotlib.rcParams["svg.fonttype"]
    for kind in ("png", "svg", "pdf"):
        fl.inspect(series().rename(columns={"y": r"$\frac{$ & x_1"}), figures=tmp_path / "out", figure_format=kind)
    assert Image.open(tmp_path / "out/series.png").info["dpi"][0] == pytest.approx(300, abs=0.1)
    assert r">$\frac{$ &amp; x_1</text>" in (tmp_path / "out/series.svg").read_text()
    assert b"/Type3" not in (pdf := (tmp_path / "out/series.pdf").read_bytes()) and b"/FontFile2" in pdf
    assert matplotlib.rcParams["svg.fonttype"] == before


@pytest.mark.filterwarnings("error::foreloom.ForeloomWarning")
def test_chinese_names_are_drawn_where_a_font_has_them_and_warned_of_where_none_does(tmp_path, monkeypatch):
    found = fl.inspect(pd.DataFrame({"功率": series().y}))
    installed = figures._fallback_fonts()
    with monkeypatch.context() as patch:
        patch.setattr(figures, "_fallback_fonts", list)
        with pytest.warns(fl.ForeloomWarning, match="drawn as boxes"):
            found.report().save_figures(tmp_path)
        found.report().save_figures(tmp_path, "svg")
        assert ">功率</text>" in found.report().html()
    if not installed:
        pytest.skip("no Chinese font is installed")
    for kind in ("png", "pdf"):
        found.report().save_figures(tmp_path, kind)


@given(st.integers(1, 40_000), st.integers(0, 99))
def test_a_thinned_line_keeps_its_ends_extremes_and_long_gaps(length, seed):
    y = np.random.default_rng(seed).standard_cauchy(length)
    y[length // 2 : length // 2 + length // 50] = np.nan
    x, kept = figures.thinned(np.arange(length), y)
    assert len(x) <= 2702 and np.array_equal(kept, y[x], equal_nan=True) and (np.diff(x) > 0).all()
    assert {0, length - 1, np.nanargmin(y), np.nanargmax(y)} <= set(x)
    assert np.isnan(kept).any() == np.isnan(y).any()


def test_a_number_keeps_the_digits_that_its_interval_needs():
    assert [amount(293.154), amount(293.154, 0.4), amount(1234.5, 40), amount(0.012345)] == [
        "293",
        "293.15",
        "1,234",
        "0.0123",
    ]


@given(st.text(), st.integers(3, 40))
def test_any_text_is_made_short_and_harmless(text, width):
    assert text_width(shortened(text, width)) <= width
    assert not set(printable(text + "\x1b\n\u202e\x9b")) & set("\x1b\n\u202e\x9b")
