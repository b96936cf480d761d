"""The page: what it says, that it stands alone, and how it looks in a browser."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import series, shops
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app

TARGET = '功率 <img src=x onerror="alert(1)"> $x^$ {{7*7}}'
IDS = ["</text></svg><script>alert(1)</script>", "=1+1\x1b[2J\u202e", "长" * 150]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.parts, self.source = [], [], text
        self.feed(text)
        self.text = "".join(self.parts)
        self.figures = [attributes["id"] for tag, attributes in self.tags if tag == "figure"]
        self.code = [html.unescape(each) for each in re.findall("<pre>(.*?)</pre>", text, re.DOTALL)]

    @classmethod
    def at(cls, path):
        return cls(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)

    def assert_inert(self):
        assert not {tag for tag, _ in self.tags} & {"script", "img", "link", "iframe", "a", "image"}
        for _, attributes in self.tags:
            assert not any(name.startswith("on") or name == "src" for name in attributes)
            assert all(value.startswith("#") for name, value in attributes.items() if name.endswith("href"))
        assert not re.search(r"url\((?!#)|@import|https?:|[\x1b\u202e]", self.source)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def odd_table():
    return pd.concat([series(90, seed=i).assign(unique_id=each) for i, each in enumerate(IDS)]).rename(
        columns={"y": TARGET}
    )


EVIDENCE = ["predictions", "error-by-step", "error-over-time", "error-by-series", "residuals", "coverage"]


@pytest.mark.parametrize(
    ("line", "figures"),
    [
        ("forecast --horizon 3 --seed 4 --clean clip", ["forecast", *EVIDENCE, "members"]),
        ("backtest --horizon 3 --model ridge --model auto --windows 5", ["leaderboard", *EVIDENCE, "members"]),
        ("tune --horizon 3 --model ridge --trials 3 --seed 2", ["search", *EVIDENCE]),
        ("audit --horizon 3 --model ridge", EVIDENCE),
        ("decompose --method vmd --set modes=2", ["components"]),
        ("inspect", ["series", "overview"]),
    ],
    ids=lambda each: each.split()[0] if isinstance(each, str) else "",
)
def test_each_verb_writes_a_page_that_stands_alone_keeps_text_as_text_and_repeats_the_run(line, figures, tmp_path):
    odd_table().to_csv("my data.csv", index=False)
    first = run(f"{line} '{tmp_path}/my data.csv' --report r.html")
    page = Page.at("r.html")
    page.assert_inert()
    assert [each for each in page.figures if each != "leaderboard" or each in figures] == figures
    assert TARGET in page.text and IDS[0] in page.text and str(tmp_path) not in page.source
    assert not set("\x1b\u202e") & set(first.stderr)
    command, config = next((a, b) for a, b in zip(page.code, page.code[1:], strict=False) if "--config run.toml" in a)
    Path("run.toml").write_text(config, encoding="utf-8")
    assert run(command.removeprefix("foreloom")).stdout == first.stdout.replace(f"{tmp_path}/", "")


def test_the_answer_holds_the_figures_of_the_tables():
    result = fl.backtest(series(300), horizon=7, windows=8, model="ridge", report="r.html")
    answer, scores = Page.at("r.html").text, result.scores.iloc[0]
    gain = result.comparisons.query("against == 'seasonal-naive'").gain.iloc[0]
    assert f"ridge had {gain:.0%} less quantile loss than seasonal naive" in answer
    assert f"missed by {scores.mae:.3g} on average ({scores.wape:.1%} of" in answer
    assert f"80% intervals held {scores.coverage:.0%} of the values" in answer
    table = fl.forecast(series(300), horizon=7, model="ridge", report="r.html")
    answer, before = Page.at("r.html").text, series(300).y[-7:].mean()
    assert (
        f"2022-10-30 to 2022-11-05, y is forecast to average {table.forecast.mean():.3g}, against {before:.3g}"
        in answer
    )


def test_the_fingerprint_follows_the_values_and_not_their_order_or_format():
    def fingerprint(data):
        return re.search("[0-9a-f]{64}", fl.inspect(data).report().sections[-1].blocks[-1].entries["Data fingerprint"])[
            0
        ]

    table = shops()
    table.sample(frac=1, random_state=0).to_parquet("shuffled.parquet")
    assert fingerprint(table) == fingerprint("shuffled.parquet")
    assert fingerprint(table) in fl.fit(table, horizon=2, model="naive").report(table).html()
    assert (
        len({fingerprint(each) for each in (table, table.assign(y=table.y + 1e-9), table.assign(price=-table.price))})
        == 3
    )


def test_a_thousand_series_show_the_largest_and_the_worst_in_a_small_page():
    rng, one = np.random.default_rng(0), series(60)
    values = one.y.to_numpy() + rng.normal(size=(1000, 60))
    values[123] *= 100
    values[456] /= 2
    values[456, -10:] += 40 * rng.random(10)
    table = pd.DataFrame({"unique_id": np.arange(1000).repeat(60), "ds": np.tile(one.ds, 1000), "y": values.ravel()})
    fl.backtest(table, horizon=5, model="ridge", report="r.html")
    page = Page.at("r.html")
    assert "Largest: unique_id 123" in page.text and "Worst: unique_id 456" in page.text
    assert Path("r.html").stat().st_size < 1e6


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (series(40).assign(y=5.0), {"horizon": 2}),
        (pd.concat([series(40).assign(y=0.0, unique_id=each) for each in "ab"]), {"horizon": 2, "quantiles": [0.5]}),
        (series(7)[["y"]] * 1e30, {"horizon": 1}),
        (
            series(60, "MS").assign(z=lambda each: -each.y),
            {"horizon": 3, "target": ["y", "z"], "quantiles": [0.6, 0.9]},
        ),
    ],
    ids=["constant", "zeros", "tiny", "two targets"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_data_still_gets_a_page(table, options):
    for verb in (fl.forecast, fl.backtest):
        verb(table, model="ridge", report="r.html", **options)
        assert not re.search(r"\b(nan|inf)\b", Page.at("r.html").text)


def test_a_resumed_search_reports_the_scores_that_it_kept():
    for _ in range(2):
        result = fl.tune(series(), horizon=3, model="ridge", trials=2, study="s.study")
    page = Page(result.report().html())
    assert page.figures == ["search"] and "ridge (tuned)" in page.text and "kept the scores alone" in page.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report r.pdf", "end it in .html"),
        ("--report nowhere/r.html", "does not exist"),
        ("--report r.html --save r.html", "also given as --save"),
        ("--figures one.csv", "one of the inputs"),
        ("--figures taken", "not a folder"),
        ("--figures out --figure-format jpg", "'png', 'svg' or 'pdf'"),
        ("--figure-format pdf", "add --figures"),
    ],
)
def test_a_report_that_cannot_be_written_is_refused_before_training(options, message, monkeypatch):
    series().to_csv("one.csv", index=False)
    Path("taken").touch()
    monkeypatch.setattr("foreloom.pipeline.forecaster.Forecaster.fit", None)
    assert message in run(f"forecast one.csv --horizon 2 {options}", 2).stderr
    assert sorted(each.name for each in Path().iterdir()) == ["one.csv", "taken"]


def test_results_print_as_text_in_a_terminal_and_a_notebook():
    table = odd_table()
    results = [
        fl.fit(table, horizon=3),
        fl.backtest(table, horizon=3),
        fl.inspect(table),
        fl.components(table, method="vmd"),
        fl.audit(table, horizon=3, model="ridge"),
        fl.tune(table, horizon=3, model="ridge", trials=2),
        fl.audit(lambda frame: frame.shift(-1), table[[TARGET]]),
    ]
    for result in results:
        shown = Page(result._repr_html_())
        shown.assert_inert()
        assert "<img" in shown.text and not set("\x1b\u202e") & set(repr(result))
    [(tag, frame)] = Page(results[2].report()._repr_html_()).tags
    assert tag == "iframe" and "sandbox" in frame and Page(frame["srcdoc"]).figures == ["series", "overview"]


def test_no_text_becomes_a_formula_in_a_workbook(monkeypatch):
    import zipfile

    names = ["=1+1", "{=A1}", "@SUM(A1)", "+1", '<r></r></is></c><c r="H9"><f>1+1</f></c><c t="inlineStr"><is><r></r>']
    table = pd.concat([series(30).assign(**{"=id": name}) for name in names])
    fl.components(table, id="=id", method="vmd", out="parts.xlsx")
    assert b"<f>" not in zipfile.ZipFile("parts.xlsx").read("xl/worksheets/sheet1.xml")
    assert set(pd.read_excel("parts.xlsx", engine="calamine", dtype=str)["=id"]) == set(names)
    monkeypatch.setattr("foreloom.tables.write.excel.MOST_ROWS", 2)
    monkeypatch.setattr("foreloom.api.components._decompose", None)
    with pytest.raises(fl.FileError, match="a sheet holds 2"):
        fl.components(table, id="=id", out="long.xlsx")


MEASURE = """<body><script>
function measure(frame) {
  const page = frame.contentDocument, shown = [...page.querySelectorAll("svg")].filter(each => each.clientWidth);
  const texts = shown.flatMap(svg => [...svg.querySelectorAll("text")].map(text => [svg, text]));
  page.querySelectorAll("details").forEach(each => each.open = true);
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    plots: shown.length,
    smallest: Math.min(...texts.map(([svg, text]) => parseFloat(text.style.fontSize) * svg.getScreenCTM().a)),
    clipped: texts.filter(([svg, text]) => {
      const [a, b] = [svg.getBoundingClientRect(), text.getBoundingClientRect()];
      return Math.max(a.left - b.left, b.right - a.right, a.top - b.top, b.bottom - a.bottom) > 2;
    }).map(([_, text]) => text.textContent),
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
  };
}
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
</script>"""


def test_the_page_fits_and_is_legible_at_desktop_and_phone_widths(tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    report = fl.fit(odd_table(), horizon=7).report(odd_table())
    page = html.escape(report.html())
    frames = "".join(f'<iframe srcdoc="{page}" width="{width}" height="900"></iframe>' for width in (1280, 375))
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{MEASURE}{frames}', encoding="utf-8")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        *quiet,
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command = [browser, *flags, "--dump-dom", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    desktop, phone = json.loads(html.unescape(re.search(r"<body>(\[.*\])", dom)[1]))
    for seen in (desktop, phone):
        assert seen["plots"] == sum(len(chart.plots) for chart in report.charts.values())
        assert (seen["overflow"], seen["clipped"], seen["requests"]) == (0, [], 0)
    assert desktop["smallest"] > 11 and phone["smallest"] > 8


def test_a_forecasts_page_follows_scenarios_totals_closed_rows_and_seeds():
    table = series(210).assign(
        promo=np.random.default_rng(0).integers(0, 2, 210), open=lambda t: t.ds.dt.day_of_week < 6
    )
    table.y = (table.y + 30 * table.promo) * table.open
    ahead = table[-14:][["ds", "open"]]
    future = pd.concat([ahead.assign(promo=each, scenario=f"<b>{each}") for each in (0, 1)])
    options = {"horizon": "2w", "known": "promo", "open": "open", "future": future, "model": "ridge", "seeds": 2}
    steps = fl.forecast(table[:-14], **options).query("forecast > 0").groupby("scenario").forecast.mean()
    totals = fl.forecast(table[:-14], **options, total="week", report="r.html")
    text = Page.at("r.html").text
    assert f"average {steps['<b>0']:.3g} when open in the scenario '<b>0'" in text
    assert f"it averages {steps['<b>1']:.3g} (+" in text and f"{totals.forecast[0]:#.4g}" in text


def test_a_backtests_page_follows_gaps_labels_seeds_and_totals():
    models = {"mine": fl.models.Ridge(penalty=0.5), "last": "naive"}
    options = {"horizon": 7, "gap": "2d", "models": models, "seeds": 2, "windows": 6}
    result = fl.backtest(series(300), **options, report="r.html")
    [axes] = result.plot_error_by_step().axes
    assert list(axes.lines[-1].get_xdata()) == list(range(3, 10))
    drawn, own = result.plot_predictions().axes[0].lines[-1], result.forecasts.query("model == 'mine' and seed == 0")
    assert dict(zip(own.ds, own.forecast, strict=True)).items() <= set(
        zip(map(pd.Timestamp, drawn.get_xdata()), drawn.get_ydata(), strict=True)
    )
    Path("run.toml").write_text(Page.at("r.html").code[1])
    assert fl.backtest(series(300), config="run.toml").scores.equals(result.scores)
    summed = fl.backtest(series(300), **options, total="week", report="r.html")
    assert f"For the totals, {summed.verdicts[0]}" in Page.at("r.html").text


def test_a_regressions_page_is_measured_against_the_mean():
    x = np.random.default_rng(0).normal(size=300)
    table = pd.DataFrame({"x": x, "y": 20 + 3 * x + np.random.default_rng(1).normal(size=300)})
    fl.backtest(table, target="y", horizon=0, model="ridge", report="r.html")
    assert "less quantile loss than the mean, which is more than luck" in Page.at("r.html").text
    table.loc[[5, 100, 298, 299], "y"] = np.nan
    estimates = fl.forecast(table, target="y", horizon=0, model="ridge", report="r.html")
    assert f"From 5 to 299, y is estimated to average {estimates.forecast.mean():.3g}." in Page.at("r.html").text


def test_inspect_and_audit_take_a_regressions_options():
    rng = np.random.default_rng(0)
    table = series(300).assign(a=rng.normal(size=300), b=rng.normal(size=300))
    assert fl.inspect(table, target="y", config={"horizon": 0}).command.endswith("--horizon 0")
    assert fl.inspect(table, target="y", season="2w").command.endswith("--horizon 14")
    assert not fl.audit(table.assign(y=5 * table.a + table.b), target="y", past="a", horizon=0).leaks
    assert fl.audit(table.assign(y=5 * table.a + table.b), target="y", horizon=0).leaks
