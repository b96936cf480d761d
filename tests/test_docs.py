"""Every page's commands and snippets run as typed, its links lead somewhere, and the reference is complete.

A page's blocks run in order in one folder. A `toml` block is saved under the name in its first line.
"""

import dataclasses
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from functools import reduce
from pathlib import Path

import pandas as pd
import pytest
import typer
from samples import MODELS
from typer.testing import CliRunner

import foreloom as fl
from foreloom.api.audit import ModelAudit
from foreloom.api.components import Decomposition
from foreloom.api.feature_audit import FeatureAudit
from foreloom.api.inspect import Inspection
from foreloom.api.options.fitted import ExplainOptions
from foreloom.api.options.inspection import DecomposeOptions, InspectOptions
from foreloom.api.options.task import ForecastOptions
from foreloom.api.options.tuning import TuneOptions
from foreloom.api.tune import Tuning
from foreloom.cli import app
from foreloom.models.registry import configure
from foreloom.pipeline.forecaster import Forecaster

ROOT = Path(__file__).parent.parent
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
STUDIES = [page for page in PAGES if page.startswith("docs/studies/")]
"""Each gives the command of a study, which tests/test_studies.py runs."""
MANUAL = [page for page in PAGES if page not in STUDIES]
NOT_RUN_HERE = {
    r"make \w+|source \.venv/bin/activate": "CI sets up and tests through the Makefile",
    r"pip install .*": "`make wheel` installs the package in a new environment",
    r"(\w+=\S+ )?python (-m )?benchmarks\b(?!/day_ahead).*": "it takes minutes, and is run by hand",
}
REAL_FILES = ("shiyanyi.xlsx", "wind_turbine_scada.csv.gz", "rossmann_train.csv.gz")
BRIEF = {"max_steps": 3, "max_trees": 3, "windows": 200, "penalty": 0.1, "covariate_penalty": 0.1}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMANDS = typer.main.get_command(app)
OPTIONS = {"--help"} | {
    name
    for command in (COMMANDS, *COMMANDS.commands.values())
    for each in command.params
    for name in (*each.opts, *each.secondary_opts)
    if name.startswith("--")
}


def text(page):
    return (ROOT / page).read_text("utf-8")


def prose(page):
    return FENCE.sub("", text(page))


def blocks(page, *, real=False):
    found = FENCE.findall(text(page))
    return [(language, code) for language, code in found if real == any(name in code for name in REAL_FILES)]


def lines(code):
    return [re.sub(r"\s+#.*", "", line) for line in code.replace("\\\n", "").splitlines() if line.strip()]


def invoke(words, status=0):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, f"{shlex.join(words)}\n{result.output}"
    return result


def run_line(line):
    if any(re.fullmatch(pattern, line) for pattern in NOT_RUN_HERE):
        return check_what_it_names(line)
    program, *words = shlex.split(line)
    if program == "python":
        return subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
    assert program == "foreloom", f"No test runs {line!r}."
    return invoke(words)


def check_what_it_names(line):
    for target in re.findall(r"^make (\w+)", line):
        assert f"\n{target}:" in text("Makefile")
    for extra in re.findall(r"\.\[(\w+)\]", line):
        assert extra in tomllib.loads(text("pyproject.toml"))["project"]["optional-dependencies"]
    for script in re.findall(r"benchmarks/[\w/.]+", line):
        assert (ROOT / script).exists()


def run_cron(line):
    """The examples are years old, so the daily job must refuse them as stale, and for no other reason."""
    for name, example in {"scada.csv": "turbine", "weather.csv": "weather"}.items():
        shutil.copy(f"examples/generated_{example}.csv.gz", name)
    words = shlex.split(line.partition("&& foreloom")[2])
    assert "--max-age" in invoke(words, 2).stderr
    invoke([*words, "--origin", "2024-04-08 10:00"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the examples in it. Every fit is made brief, and `auto` keeps to its quick members."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    fit = Forecaster.fit

    def briefly(spec, *rest):
        offered = {name for names in spec.scopes().values() for name in names}
        return fit(configure([spec], {name: BRIEF[name] for name in offered & set(BRIEF)})[0], *rest)

    monkeypatch.setattr(Forecaster, "fit", briefly)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page)])
def test_a_pages_commands_and_snippets_run(page, folder):
    names = {"__name__": __name__}
    for language, code in blocks(page):
        assert not re.search(r"--ray\b|\bray=|\bray start", code), "A cluster is for tests/search/test_cluster.py."
        match language:
            case "python":
                exec(compile(code, page, "exec"), names)
            case "sh":
                for line in lines(code):
                    run_line(line)
            case "toml":
                Path(re.match(r"# (\S+\.toml)\n", code)[1]).write_text(code)
            case "cron":
                run_cron(code)
            case _:
                assert not re.search(r"^(foreloom|import|from) ", code, re.MULTILINE), "Mark it as sh or python."


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, real=True)])
def test_a_pages_commands_run_on_a_part_of_the_real_data(page, folder, real_data):
    code = "".join(code for _, code in blocks(page, real=True))
    shutil.copy(real_data / "as-found/shiyanyi.xlsx", folder)
    shutil.copy(real_data / "rossmann_store.csv", folder)
    if (name := "wind_turbine_scada.csv.gz") in code:
        pd.read_csv(real_data / name, dtype=str).tail(4000).to_csv(name, index=False)
    if (name := "rossmann_train.csv.gz") in code:
        pd.read_csv(real_data / name, dtype={"StateHoliday": str}).query("Store <= 5").to_csv(name, index=False)
    for line in lines(code):
        run_line(re.sub(r"--(windows|seeds) \d+", r"--\1 2", line))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as a path from the root and an anchor."""
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = ((ROOT / page).parent / target).resolve() if target else (ROOT / page).resolve()
        yield path.relative_to(ROOT.resolve()).as_posix(), anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not (ROOT / path).exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= {path for path, _ in links("README.md")}


@pytest.mark.parametrize("page", [page for page in MANUAL if page != "docs/performance.md"])
def test_the_options_names_and_files_in_a_pages_prose_exist(page):
    """The options on the page of benchmarks, as on those of the studies, are their scripts' own."""
    quoted = "\n".join(re.findall(r"`([^`]+)`", prose(page)))
    assert set(re.findall(r"--[a-z][a-z-]*", quoted)) <= OPTIONS
    for name in re.findall(r"\bfl\.([\w.]*\w)", quoted):
        reduce(getattr, name.split("."), fl)
    for path in re.findall(r"\b\w+/[\w/]+\.py\b", quoted):
        assert (ROOT / path).exists() or (ROOT / "src/foreloom" / path).exists(), path


def test_the_reference_names_every_command_option_and_public_name():
    quoted = " ".join(re.findall(r"`([^`]+)`", prose("docs/reference.md")))
    words = set(re.findall(r"--[a-z-]+|\w+", quoted))
    public = {name for package in (fl, fl.models, fl.decompose, fl.search) for name in package.__all__}
    assert not (OPTIONS | set(COMMANDS.commands) | public) - words
    kinds = (ForecastOptions, TuneOptions, InspectOptions, DecomposeOptions, ExplainOptions)
    keywords = {name for kind in kinds for name in kind.model_fields} | set(inspect.signature(fl.load).parameters)
    assert not {name for name in keywords if f"--{name.replace('_', '-')}" not in OPTIONS} - words


@pytest.mark.parametrize(
    "kind",
    [fl.Model, fl.Backtest, fl.Explanation, fl.Export, Tuning, Inspection, Decomposition, ModelAudit, FeatureAudit],
)
def test_a_result_has_what_the_reference_says(kind):
    [row] = re.findall(rf"^\| `{kind.__name__}` \|.*?\|(.*)", text("docs/reference.md"), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", row)) <= {*dir(kind), *(field.name for field in dataclasses.fields(kind))}


def test_the_page_of_models_names_every_model_and_setting():
    words = set(
        re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose("docs/models.md") + prose("docs/auto.md"))))
    )
    settings = {name for spec in MODELS.values() for names in spec().scopes().values() for name in names}
    assert not (set(MODELS) | settings) - words
