import shlex

import numpy as np
import pandas as pd
import pytest
from samples import series, shops
from typer.testing import CliRunner
from written import saved

import foreloom as fl
from foreloom.cli import app
from foreloom.stats.profile import autocorrelation, find_seasons, trend


def test_autocorrelation_and_trend_match_their_definitions():
    y = series(300).y.to_numpy() + 0.2 * np.arange(300)
    centred = y - y.mean()
    np.testing.assert_allclose(
        autocorrelation(y, 20), np.correlate(centred, centred, "full")[299:320] / (centred @ centred)
    )
    np.testing.assert_allclose(
        trend(y), [np.polyfit(np.arange(300), y, 1)[0], np.corrcoef(np.arange(300), y)[0, 1] ** 2]
    )


@pytest.mark.parametrize("seed", range(5))
def test_seasons_are_found_where_they_are_and_nowhere_else(seed):
    rng, steps = np.random.default_rng(seed), np.arange(3000)
    noise, daily = rng.normal(size=3000), 2 * np.sin(steps * 2 * np.pi / 24)

    def periods(values, expected=(24, 168)):
        return [season.period for season in find_seasons(np.where(rng.random(3000) < 0.03, np.nan, values), expected)]

    assert periods(noise) == periods(noise.cumsum()) == periods(np.full(3000, 0.1)) == []
    assert periods(daily + noise + steps / 50) == [24]
    assert periods(daily + noise + 3 * (steps % 168 > 120)) == [24, 168]
    assert periods(3 * np.sin(steps * 2 * np.pi / 37) + noise, ()) == [37]


def test_every_column_gets_a_role_and_a_reason():
    table = shops().assign(same=1).rename_axis("row").reset_index()
    columns = fl.inspect(table, known="promo").columns.set_index("column")
    assert columns.role.to_dict() == {
        "row": "unused", "ds": "time", "y": "target", "promo": "known", "price": "past", "event": "unused",
        "visitors": "past", "sky": "unused", "unique_id": "id", "area": "static", "kind": "static", "same": "unused",
    }  # fmt: skip
    assert columns.why[["row", "promo", "same"]].tolist() == ["counts the rows", "named", "blank or constant"]


def test_gaps_duplicates_outliers_and_trend_are_counted():
    table = series(200).assign(y=lambda t: t.y + np.arange(200) / 2).drop(index=[5, 6, 7, 50])
    table.loc[[90, 120], "y"] = 400.0, 0.0
    result = fl.inspect(pd.concat([table, table.head(2)]))
    counts = result.series.loc[0, ["values", "missing", "zeros", "gaps", "longest_gap", "outliers"]].tolist()
    assert counts == [196, 4, 1, 2, 3, (np.abs(table.y - table.y.mean()) > 3 * table.y.std(ddof=0)).sum()]
    for said in ("longest is 3 from 2022-01-08", "2 duplicate rows", "400 at 2022-04-03", "1 brief drops", "rising"):
        assert said in str(result)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (series().rename(columns={"y": "it's $y$"}).assign(b=1.5), "--target"),
        (shops()[["unique_id", "ds", "y"]].rename(columns={"unique_id": "shop"}), "--id shop"),
        (series(24 * 9, "h").assign(ds=lambda t: t.ds.dt.date), "--duplicates spread"),
        (
            series(300, "10min").assign(ds=lambda t: t.ds + pd.to_timedelta(t.index % 4 * 7, "s")),
            "--freq 10min --aggregate mean",
        ),
        (series()[["y"]], "--season 7"),
        (series(8).assign(y=1e30), "--horizon 2"),
    ],
    ids=range(6),
)
def test_the_suggested_command_runs(table, options, tmp_path):
    path = saved(tmp_path, table.to_csv(index=False), "my data.csv")
    shown = CliRunner().invoke(app, ["inspect", str(path), "--figure", str(tmp_path / "a.svg")])
    command = shown.stdout.splitlines()[-1]
    assert options in command
    assert "Autocorrelation" in shown.stdout and "Autocorrelation" in (tmp_path / "a.svg").read_text()
    assert "forecast,0.1,0.5,0.9" in CliRunner().invoke(app, shlex.split(command)[1:]).stdout


def test_users_text_stays_text_on_any_terminal(tmp_path):
    path = saved(tmp_path, series(30).rename(columns={"y": "\x1b[31m功率"}).to_csv(index=False))
    shown = CliRunner(charset="ascii").invoke(app, ["inspect", str(path)])
    assert "\\x1b[31m\\u529f" in shown.stdout and "\x1b" not in shown.stdout
