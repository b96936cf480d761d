"""What differs on Windows, as far as it can be simulated, and what may reach standard output."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import typer.core
from samples import series

import foreloom as fl
from foreloom.cli import main
from foreloom.report.command_line import shell_line


def test_a_pattern_is_not_expanded_to_file_names_on_windows(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    series(30).rename(columns={"y": "client1"}).assign(client2=7.0).to_csv("clients.csv", index=False)
    monkeypatch.setattr(typer.core, "os", type("os", (), vars(os) | {"name": "nt"}))
    line = "foreloom forecast clients.csv --target client* --horizon 1 --model naive"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit, match="0"):
        main()
    assert [row.split(",")[0] for row in capfd.readouterr().out.splitlines()] == ["target", "client1", "client2"]


def test_suggested_commands_have_the_quotes_of_windows_there(monkeypatch):
    words = ["foreloom", "C:\\my data\\", "--target", "client*", "R&D", 'a "b"', "", "C:\\data.csv"]
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_line(words) == 'foreloom "C:\\my data\\\\" --target "client*" "R&D" "a ""b""" "" C:\\data.csv'


def test_an_unwritable_folder_is_refused_after_one_attempt(tmp_path, monkeypatch):
    """Windows says that every folder may be written to, and tempfile then tries two billion names."""
    attempts = []

    def refuse(path, *_, **__):
        attempts.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setattr(tempfile, "_get_candidate_names", lambda: pytest.fail("tempfile was used"))
    with pytest.raises(fl.FileError, match="Access is denied"):
        fl.forecast(series(30), horizon=1, model="naive", out=tmp_path / "a.xlsx")
    assert len(attempts) == 1


def test_only_the_table_reaches_standard_output_whatever_its_encoding(tmp_path):
    series(30).assign(unique_id="東京").to_csv(tmp_path / "a.csv", index=False)
    noisy = (
        "import os, foreloom.cli, foreloom.api.fit as f; real = f.fit_and_forecast\n"
        "def noisy(*given): print('from Python'); os.write(1, b'from C\\n'); return real(*given)\n"
        "f.fit_and_forecast = noisy; foreloom.cli.main()"
    )
    line = [sys.executable, "-c", noisy, "forecast", tmp_path / "a.csv", "--horizon", "1", "--model", "naive"]
    ran = subprocess.run(line, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert [row.split(",")[0] for row in ran.stdout.decode().splitlines()] == ["unique_id", "東京"]
    assert b"from Python" in ran.stderr and b"from C" in ran.stderr


@pytest.mark.parametrize("start", ["1850-01-01", "1898-01-01"])
def test_dates_before_1900_survive_in_a_workbook(start, tmp_path):
    table = series(24, freq="MS", start=start)
    forecast = fl.forecast(table, horizon=4, model="naive", out=Path(tmp_path, "a.xlsx"))
    assert pd.to_datetime(pd.read_excel(tmp_path / "a.xlsx", engine="calamine").ds).tolist() == forecast.ds.tolist()
