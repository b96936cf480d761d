"""Nothing that a user made is replaced by an output, or by an interrupted run."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from samples import quick, series
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.report.page import Report

TABLE = series(80).assign(promo=[0, 1, 1, 0] * 20)
TASK = {"horizon": 3, "known": "promo", "model": "ridge"}
PLAIN = {"horizon": 3, "past": [], "model": "ridge"}
NETWORK = {"horizon": 3, "past": [], "model": "lstm", "set": quick("lstm", max_steps=200)}
THEIRS = {
    "mine.csv": b"ds,y\n2024-01-01,5\n",
    "notes.md": b"# My notes\n",
    "paper.tex": b"\\documentclass{article}\n",
    "paper.pdf": b"%PDF-1.7\nmy paper",
    "photo.png": b"\x89PNG\r\n\x1a\nmy photo",
    "index.html": b"<html>my site</html>",
    "pyproject.toml": b"[project]\nname = 'mine'\n",
    "run.toml": b"# Chosen in May.\nmodel = 'ridge'\n[set]\npenalty = 0.1\n",
    "other.onnx": b"\x08\x08\x12\x07pytorch",
    "mine.parquet": TABLE.to_parquet(),
    "overridden.csv": b"ds,forecast,0.1,0.9,override\n2024-01-01,5,4,6,7\n",
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return fl.fit(TABLE, **PLAIN)


def backtest(**options):
    return fl.backtest(TABLE, horizon=3, models="naive", windows=2, **options)


WRITERS = {
    "save": ("a.csv", lambda model, path: model.save(path)),
    "fit": ("a.csv", lambda _, path: fl.fit(TABLE, **PLAIN, save=path)),
    "config": ("a.toml", lambda model, path: model.save_config(path)),
    "fit config": ("a.toml", lambda _, path: fl.fit(TABLE, **PLAIN, save_config=path)),
    "forecast": ("a.csv", lambda _, path: fl.forecast(TABLE, **PLAIN, seeds=2, quantiles=[1e-5, 0.5], out=path)),
    "totals": ("a.csv.gz", lambda model, path: model.predict(TABLE, total="week", out=path)),
    "predict": ("a.parquet", lambda model, path: model.predict(TABLE, out=path)),
    "workbook": ("a.xlsx", lambda model, path: model.predict(TABLE, out=path)),
    "future": ("a.csv", lambda model, path: model.future(TABLE, out=path)),
    "backtest": ("a.csv", lambda _, path: backtest(out=path)),
    "scores": ("a.csv", lambda _, path: backtest(scores=path)),
    "markdown": ("a.md", lambda _, path: backtest().write_scores(path)),
    "latex": ("a.tex", lambda _, path: backtest(scores=path)),
    "inspect": ("a.csv", lambda _, path: fl.inspect(TABLE, out=path)),
    "components": ("a.csv", lambda _, path: fl.components(TABLE, method="vmd", out=path)),
    "trials": ("a.csv", lambda _, path: fl.tune(TABLE, **PLAIN, trials=1, out=path)),
    "explain": ("a.csv", lambda model, path: model.explain(TABLE, windows=8, out=path)),
    "report": ("a.html", lambda _, path: fl.inspect(TABLE).report().save(path)),
    "png": ("a.png", lambda _, path: fl.inspect(TABLE, figure=path)),
    "pdf": ("a.pdf", lambda _, path: fl.inspect(TABLE, figure=path)),
    "svg": ("a.svg", lambda _, path: fl.inspect(TABLE, figure=path)),
    "onnx": ("a.onnx", lambda model, path: model.export(path)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_replaces_its_own_kind_and_no_file_of_the_users(name, model):
    path, write = WRITERS[name]
    Path(path).touch()
    write(model, path)
    first = Path(path).stat().st_ino
    write(model, path)
    assert Path(path).stat().st_ino != first
    for theirs, content in THEIRS.items():
        Path(theirs).write_bytes(content)
        with pytest.raises(fl.FileError, match="Cannot write"):
            write(model, theirs)
        assert Path(theirs).read_bytes() == content


def test_one_kind_of_table_does_not_replace_another(model):
    tables = ["forecast", "future", "backtest", "scores", "inspect", "components", "trials", "explain"]
    for name in tables:
        WRITERS[name][1](model, f"{name}.csv")
    for name in tables:
        for other in set(tables) - {name}:
            with pytest.raises(fl.FileError, match="would be lost"):
                WRITERS[name][1](model, f"{other}.csv")


def test_a_folder_of_figures_is_left_as_it_was_if_one_of_its_files_is_the_users():
    report = fl.inspect(TABLE).report()
    *_, last = report.save_figures("figures")
    last.write_bytes(THEIRS["photo.png"])
    with pytest.raises(fl.FileError, match="would be lost"):
        report.save_figures("figures")
    assert last.read_bytes() == THEIRS["photo.png"]


def test_a_damaged_model_may_be_saved_over(model):
    model.save("a.foreloom")
    Path("a.foreloom").write_bytes(Path("a.foreloom").read_bytes()[:400])
    model.save("a.foreloom")
    assert fl.load("a.foreloom").spec.label == "ridge"


@pytest.mark.parametrize("name", ["plan.csv", "plan.parquet", "plan.xlsx"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_plan_is_written_again_while_it_holds_nothing_of_the_users(name, zone):
    table = TABLE.assign(ds=TABLE.ds.dt.tz_localize(zone))
    planned, fitted = table.assign(y=table.y[:-2]), fl.fit(table, **TASK)
    fitted.future(table[:-9], out=name)
    assert fitted.future(planned, out=name).promo.notna().sum() == 2
    fitted.future(planned, out=name)


@pytest.mark.parametrize("edit", [{"promo": [1, None, None]}, {"scenario": "high"}])
@pytest.mark.parametrize("name", ["plan.csv", "plan.parquet"])
def test_a_filled_in_plan_is_kept(name, edit):
    fitted = fl.fit(TABLE, **TASK)
    plan = fitted.future(TABLE, out=name).assign(**edit)
    getattr(plan, f"to_{name[5:]}")(name, index=False)
    before = Path(name).read_bytes()
    with pytest.raises(fl.FileError, match="still to be filled in"):
        fitted.future(TABLE, out=name)
    assert Path(name).read_bytes() == before


def interrupting(calls):
    reports = iter(range(calls, -1, -1))

    def report(_):
        if next(reports, None) == 0:
            raise KeyboardInterrupt

    return report


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(("verb", "more"), [(fl.fit, {"seeds": 3}), (fl.forecast, {"out": "out.csv"})])
def test_ctrl_c_replaces_nothing_and_offers_the_best_model_under_another_name(verb, more):
    fl.forecast(TABLE, **PLAIN, save="prod.foreloom", save_config="prod.toml", out="out.csv")
    for name in ("prod.interrupted.foreloom", "prod.interrupted-2.foreloom"):
        before = files()
        with pytest.raises(fl.Interrupted, match=name) as stop:
            verb(TABLE, **NETWORK, **more, save="prod.foreloom", save_config="prod.toml", progress=interrupting(45))
        assert files() == before | {name: Path(name).read_bytes()}
        pd.testing.assert_frame_equal(fl.load(name).predict(TABLE), stop.value.model.predict(TABLE))


def test_ctrl_c_in_an_update_replaces_nothing():
    fl.fit(TABLE[:60], **NETWORK, save="prod.foreloom")
    before = files()
    with pytest.raises(KeyboardInterrupt):
        fl.load("prod.foreloom").predict(TABLE, update=True, save="prod.foreloom", progress=interrupting(1))
    assert files() == before


def test_ctrl_c_between_two_outputs_replaces_neither(monkeypatch):
    outputs = {"save": "prod.foreloom", "out": "out.csv", "report": "r.html"}
    fl.forecast(TABLE[:60], **PLAIN, **outputs)
    before = files()
    monkeypatch.setattr(Report, "html", interrupting(0))
    with pytest.raises(KeyboardInterrupt):
        fl.forecast(TABLE, **PLAIN, **outputs)
    assert files() == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_exits_130_on_a_real_interrupt(model):
    model.save("prod.foreloom")
    TABLE.to_csv("data.csv", index=False)
    before = files()
    line = "fit data.csv --horizon 3 --model lstm --save prod.foreloom --checkpoint state --set max_steps=90000"
    line += " --set rounds=9000 --set patience=9000 --set width=8"
    with subprocess.Popen(
        [sys.executable, "-m", "foreloom", *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job starts by ignoring it.
    ) as run:
        while not Path("state").exists() and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=120)[1]
    assert run.returncode == 130
    assert "'prod.interrupted.foreloom'" in said
    assert Path("prod.foreloom").read_bytes() == before["prod.foreloom"]


def test_fit_takes_its_destination_from_the_config():
    TABLE.to_csv("data.csv", index=False)
    Path("run.toml").write_text('horizon = 3\nmodel = "naive"\nsave = "prod.foreloom"\n')
    assert CliRunner().invoke(app, ["fit", "data.csv", "--config", "run.toml"]).exit_code == 0
    assert fl.load("prod.foreloom").spec.label == "naive"


def test_a_model_names_no_folder_above_its_own_and_moves_with_its_known_table(tmp_path):
    for folder in ("first/models", "first/tables"):
        (tmp_path / folder).mkdir(parents=True)
    TABLE[["ds", "promo"]].to_csv(known := tmp_path / "first/tables/known.csv", index=False)
    history = TABLE[["ds", "y"]][:-3]
    fitted = fl.fit(history, horizon=3, model="ridge", known_file=known, save="first/models/a.foreloom")
    expected = fitted.predict(history)
    assert os.fsencode(tmp_path.name) not in Path("first/models/a.foreloom").read_bytes()
    shutil.move("first", "second")
    pd.testing.assert_frame_equal(fl.load("second/models/a.foreloom").predict(history), expected)
