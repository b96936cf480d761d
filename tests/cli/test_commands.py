import io
import os
import subprocess
import sys
from datetime import datetime

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from python_calamine import CalamineWorkbook
from samples import hold_back, series, shops
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app

SHOPS = "shops.csv --horizon 3 --known promo --known price --known event --future future.csv"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("shops.csv", "future.csv", "one.csv"), (*hold_back(shops(), 3), series()), strict=True):
        table.to_csv(name, index=False)


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"unique_id": str}, keep_default_na=False)


def test_a_forecast_goes_to_stdout_as_python_gives_it_and_notices_to_stderr():
    result = run(f"forecast {SHOPS} --quantiles 0.05,0.95")
    expected = fl.forecast(
        "shops.csv", horizon=3, known=["promo", "price", "event"], future="future.csv", quantiles=[0.05, 0.95]
    )
    assert_frame_equal(table(result.stdout), expected.assign(ds=expected.ds.astype(str)), rtol=1e-12)
    assert "4 series" in result.stderr


def test_predict_and_the_saved_config_repeat_a_forecast():
    first = run(
        f"forecast {SHOPS} --model gru --set max_steps=5 --set gru.width=8 --save m --save-config run.toml"
    ).stdout
    assert run("predict m shops.csv --future future.csv").stdout == first
    assert run("forecast shops.csv --config run.toml --future future.csv").stdout == first
    assert run("forecast shops.csv --config run.toml --future future.csv --seed 1").stdout != first


def test_fit_saves_and_predict_takes_a_shorter_horizon():
    run("fit one.csv --horizon 5 --save m")
    assert len(table(run("predict m one.csv --horizon 2").stdout)) == 2


@pytest.mark.parametrize("name", ["f.csv", "f.csv.gz", "f.parquet"])
def test_out_writes_the_table_and_nothing_else(name, tmp_path):
    assert run(f"forecast one.csv --horizon 3 --out {name}").stdout == ""
    written = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name)
    assert written.ds.astype(str).tolist() == ["2022-07-22", "2022-07-23", "2022-07-24"]
    assert len(list(tmp_path.iterdir())) == 4


def test_awkward_ids_and_zoned_times_survive_the_csv():
    ids = ['a,"b"', "two\nlines", "温度"]
    pd.concat([series(30, "h", tz="Asia/Tokyo").assign(unique_id=each) for each in ids]).to_parquet("odd.parquet")
    written = table(run("forecast odd.parquet --horizon 1").stdout)
    assert written.unique_id.tolist() == ids
    assert set(written.ds) == {"2022-01-04 06:00:00+09:00"}


def test_backtest_prints_scores_and_writes_forecasts():
    scores = table(run("backtest one.csv --horizon 2 --model ridge --windows 4 --refit --out f.csv").stdout)
    assert scores.model.tolist() == ["ridge", "naive", "seasonal-naive"]
    assert len(pd.read_csv("f.csv")) == 3 * 4 * 2
    assert table(run("backtest shops.csv --horizon 2 --by series").stdout).unique_id.nunique() == 4


def test_a_config_file_takes_scoped_settings(tmp_path):
    (tmp_path / "run.toml").write_text('horizon = 1\nmodel = "seasonal-naive"\n[set]\nseasonal-naive.season = 2\n')
    assert table(run("forecast one.csv --config run.toml").stdout).forecast[0] == pytest.approx(series().y[198])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forecast one.csv", "--horizon is required"),
        ("forecast one.csv --horizon 2 --target yy", "did you mean 'y'"),
        ("forecast one.csv --horizon 2 --set width", "NAME=VALUE"),
        ("forecast one.csv --horizon 2 --config one.csv", "Cannot read the config"),
        ("forecast one.csv --horizon 2 --out ./one.csv", "one of the inputs"),
        ("forecast one.csv --horizon 2 --save link.csv", "one of the inputs"),
        (f"forecast {SHOPS} --out future.csv", "one of the inputs"),
        ("forecast one.csv --horizon 2 --out f.csv --save f.csv", "also given as --save"),
        ("forecast one.csv --horizon 2 --out nowhere/f.csv", "'nowhere' does not exist"),
        ("forecast one.csv --horizon 2 --save .", "not a file"),
        ("forecast one.csv --horizon 2 --out f.doc", ".parquet"),
        ("backtest one.csv --horizon 2 --out one.csv", "one of the inputs"),
        ("predict one.csv one.csv", "not a foreloom model"),
        ("predict absent one.csv", "no model file 'absent'"),
    ],
)
def test_a_mistake_exits_2_with_one_line_before_any_training(line, message, tmp_path, monkeypatch):
    (tmp_path / "link.csv").symlink_to("one.csv")
    monkeypatch.setattr("foreloom.pipeline.forecaster.Forecaster.fit", None)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line, 2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def on_a_terminal(line):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "foreloom", *line.split()]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError):  # Raised when the program has gone.
            while True:
                shown += screen.read(4096)
    assert process.returncode == 0
    return shown.decode()


def test_a_terminal_gets_a_progress_bar_and_a_table_in_which_text_stays_text():
    series().assign(unique_id="[bold]x\x1b]0;title\x07").to_csv("odd.csv", index=False)
    shown = on_a_terminal("forecast odd.csv --horizon 2 --model lstm --set max_steps=20")
    assert "%" in shown
    assert "[bold]x\\x1b]0;title\\x07  2022-07-22" in shown
    assert "\x1b]0" not in shown


def test_decompose_prints_the_components_or_with_out_their_summary():
    result = run("decompose one.csv --method vmd --set modes=2")
    assert list(table(result.stdout).columns) == ["ds", "y", "whole_imf1", "whole_imf2", "whole_residue"]
    assert "period" in result.stderr
    summary = table(run("decompose one.csv --causal 32 --out parts.csv --figure parts.svg").stdout)
    assert summary.component.tolist() == list(pd.read_csv("parts.csv").columns[2:])
    assert summary.share.sum() == pytest.approx(1)


def test_audit_prints_the_scores_and_says_what_they_mean():
    result = run("audit one.csv --horizon 1 --set trials=2")
    assert table(result.stdout).model[1] == "ceemdan-ridge (whole series)"
    assert "Decomposing the whole series first" in result.stderr


def test_a_workbook_keeps_text_as_text_and_replaces_only_its_own_kind(tmp_path):
    ids = ["007", "=1+1", "http://x"]
    pd.concat([series(30, "h", tz="Asia/Tokyo").assign(unique_id=each) for each in ids]).to_parquet("odd.parquet")
    for _ in range(2):
        run("forecast odd.parquet --horizon 1 --out f.xlsx")
    header, *rows = CalamineWorkbook.from_path("f.xlsx").get_sheet_by_index(0).to_python()
    assert header[:3] == ["unique_id", "ds", "forecast"]
    assert [row[:2] for row in rows] == [[each, datetime(2022, 1, 4, 6)] for each in ids]
    series().to_excel("theirs.xlsx", engine="xlsxwriter")
    before = (tmp_path / "theirs.xlsx").read_bytes()
    assert "would be lost" in run("forecast one.csv --horizon 1 --out theirs.xlsx", 2).stderr
    assert (tmp_path / "theirs.xlsx").read_bytes() == before


@pytest.mark.parametrize("verb", ["forecast", "backtest"])
def test_a_table_too_long_for_a_sheet_is_refused_before_training(verb, monkeypatch):
    monkeypatch.setattr("foreloom.tables.write.excel.MOST_ROWS", 2)
    monkeypatch.setattr("foreloom.pipeline.forecaster.Forecaster.fit", None)
    assert "a sheet holds 2" in run(f"{verb} one.csv --horizon 3 --out f.xlsx", 2).stderr


@pytest.mark.parametrize("verb", [fl.audit, fl.backtest, fl.tune])
def test_every_verb_refuses_its_outputs_before_it_reads_the_table(verb, tmp_path):
    with pytest.raises(fl.FileError, match=r"scores=, .* does not exist"):
        verb(tmp_path / "absent.csv", horizon=1, model="ridge", scores=tmp_path / "nowhere" / "scores.csv")
    with pytest.raises(fl.FileError, match=r"scores=, .* one of the inputs"):
        verb(tmp_path / "absent.csv", horizon=1, model="ridge", scores=tmp_path / "absent.csv")
