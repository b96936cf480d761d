"""Whatever is done to a user's values is said once: in a warning in Python, and on stderr on the command line."""

import pickle
import warnings

import pytest
from samples import series
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.core.notice import Caution, Notice, joined, worded
from foreloom.report.command_line import as_flag

CLEAN = series(120).assign(wind=series(120, seed=1).y.sample(frac=1, random_state=0).to_numpy())
MESSY = CLEAN.assign(
    y=CLEAN.y.mask(CLEAN.index == 50, -9999), wind=CLEAN.wind.astype(str).mask(CLEAN.index == 7, "calm")
)
TASK = {"target": "y", "past": "wind", "horizon": 2}
CALLS = {
    "forecast": lambda data: fl.forecast(data, model="ridge", **TASK),
    "fit": lambda data: fl.fit(data, model="ridge", seeds=2, **TASK),
    "backtest": lambda data: fl.backtest(data, models="ridge", windows=2, refit=True, **TASK),
    "audit": lambda data: fl.audit(data, model="ridge", windows=2, **TASK),
    "tune": lambda data: fl.tune(data, model="ridge", trials=1, **TASK),
    "predict": lambda data: fl.fit(CLEAN, model="ridge", **TASK).predict(data),
    "update": lambda data: fl.fit(CLEAN[:100], model="ridge", **TASK).update(data),
    "explain": lambda data: fl.fit(CLEAN, model="ridge", **TASK).explain(data, windows=8),
    "fitted backtest": lambda data: fl.fit(CLEAN[:100], model="ridge", **TASK).backtest(data),
}


@pytest.mark.parametrize("verb", CALLS)
def test_python_gets_one_warning_for_all_of_it_and_none_for_a_clean_table(verb):
    with pytest.warns(fl.ForeloomWarning) as told:
        CALLS[verb](MESSY)
    [warning] = told
    assert "-9999" in str(warning.message) and "calm" in str(warning.message)
    assert warning.filename == __file__
    with warnings.catch_warnings(action="error", category=fl.ForeloomWarning):
        CALLS[verb](CLEAN)


def test_a_decomposition_warns_too():
    with pytest.warns(fl.ForeloomWarning, match="-9999"):
        fl.components(MESSY, target="y", method="vmd")


def test_the_command_line_says_it_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MESSY.to_csv("a.csv", index=False)
    for line in ("fit a.csv --target y --past wind --horizon 2 --model ridge --save m", "predict m a.csv"):
        assert CliRunner().invoke(app, line.split()).stderr.count("calm") == 1


def test_each_front_end_spells_options_in_its_own_way_and_leaves_the_users_text_alone():
    advice = Caution(
        "advice", "{name!r} needs `max_age={age}`, `set=width=8`, `header=False` or `id`", name="`{x}`", age="2 h"
    )
    notice = pickle.loads(pickle.dumps(joined([advice, Notice("count", "{rows:,} rows", rows=1000), "{plain}"])))
    assert notice == "'`{x}`' needs max_age='2 h', set={'width': 8}, header=False or id=; 1,000 rows; {plain}"
    assert (
        worded(notice, as_flag)
        == "'`{x}`' needs --max-age '2 h', --set width=8, --no-header or --id; 1,000 rows; {plain}"
    )


@pytest.mark.parametrize("name", ["model", "cutoff", "actual", "forecast", "seed", "count", "mae"])
def test_an_id_may_have_the_name_of_a_column_in_the_result(name):
    result = fl.backtest(
        CLEAN.assign(**{name: "T"}), id=name, target="y", horizon=2, models="naive", windows=2, seeds=2
    )
    for table in (result.forecasts, result.scores_by_series):
        assert table.columns.is_unique
        assert set(table.model) == {"naive", "seasonal-naive"}
        assert set(table[f"{name}_" if f"{name}_" in table else name]) == {"T"}
    assert "<html" in result.report().html()


def test_a_refit_in_explain_keeps_the_users_own_sizes_and_device(tmp_path, monkeypatch):
    from foreloom.pipeline.forecaster import Forecaster

    fl.fit(CLEAN, model="ridge", set={"windows": 40}, save=tmp_path / "m", **TASK)
    real, fits = Forecaster.fit, []
    monkeypatch.setattr(Forecaster, "fit", lambda *given: fits.append(given) or real(*given))
    fl.load(tmp_path / "m", device="cpu").explain(CLEAN, budget=5, windows=8)
    [(spec, _, _, context)] = fits
    assert (spec.windows, context.device) == (40, "cpu")
