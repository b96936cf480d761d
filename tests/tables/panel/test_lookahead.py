"""Inputs that were worked out from later values of the target."""

import numpy as np
import pandas as pd
import pytest
from samples import series

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import FitOptions
from foreloom.tables.panel.lookahead import Lookahead

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")


def shops(days=300, count=3, seed=0):
    rng = np.random.default_rng(seed)
    parts = [series(days, seed=seed + i).assign(unique_id=i) for i in range(count)]
    table = pd.concat(parts, ignore_index=True)
    return table.assign(y=(table.y + rng.normal(0, 6, len(table))) * (1 + table.unique_id))


def each(table, function):
    return table.groupby("unique_id").y.transform(function)


def by(table, key, how):
    return table.groupby([table.unique_id, key]).y.transform(how)


def read(table, cutoff=None, **options):
    """Return the inputs in use, and the code of what was told about each doubted column."""
    job = Job.read(table, FitOptions.gather({"horizon": 1} | options, table))
    schema = job.schema(None if cutoff is None else job.rows.tick_at(cutoff))
    return {each.name for each in schema.covariates}, {name: each.code for name, each in job.rows.cells.doubts.items()}


def leaking(table):
    month = table.ds.dt.to_period("M")
    return {
        "centred": each(table, lambda y: y.rolling(7, center=True, min_periods=1).mean()),
        "rounded": each(table, lambda y: y.rolling(5, center=True).mean()).round(1),
        "single": each(table, lambda y: y.rolling(31, center=True).mean()).astype(np.float32),
        "across series": table.y.rolling(3, center=True).mean(),
        "median": each(table, lambda y: y.rolling(7, center=True).median()),
        "lead": each(table, lambda y: y.shift(-1)),
        "far lead": each(table, lambda y: y.shift(-28)),
        "change ahead": each(table, lambda y: y.diff(-1)),
        "coming total": each(table, lambda y: y.rolling(14).sum().shift(-14)),
        "weekly line": each(table, lambda y: y.where(np.arange(len(y)) % 7 == 0).interpolate()),
        "month's mean": by(table, month, "mean").round(2),
        "month's total": by(table, month, "sum"),
        "month's peak": by(table, month, "max"),
        "weekday's mean": by(table, table.ds.dt.day_of_week, "mean"),
        "series' mean": each(table, "mean"),
    }


def honest(table, seed=0):
    rng, month = np.random.default_rng(seed), table.ds.dt.to_period("M")
    return {
        "indicator": each(table, lambda y: y.shift(-2)) + rng.normal(0, 0.05, len(table)),
        "whole indicator": (each(table, lambda y: y.shift(-1)) + rng.normal(0, 0.6, len(table))).round(),
        "copy": table.y,
        "rounded copy": table.y.round(-1),
        "lag": each(table, lambda y: y.shift(1)),
        "far lag": each(table, lambda y: y.shift(70)),
        "trailing mean": each(table, lambda y: y.rolling(7).mean()).round(1),
        "long trailing mean": each(table, lambda y: y.rolling(90, min_periods=1).mean()).round(),
        "trailing peak": each(table, lambda y: y.rolling(60, min_periods=1).max()),
        "smoothed": each(table, lambda y: y.ewm(alpha=0.1).mean()),
        "month so far": by(table, month, "cumsum"),
        "last month's mean": by(table, month, "mean").groupby(table.unique_id).shift(31),
        "held": each(table, lambda y: y.where(np.arange(len(y)) % 7 == 0).ffill()),
        "all shops": table.groupby("ds").y.transform("mean"),
        "weekday": table.ds.dt.day_of_week,
        "size": 50 * (1 + table.unique_id),
    }


@pytest.mark.parametrize("seed", range(3))
def test_formulas_of_later_values_are_left_out_and_honest_inputs_stay(seed):
    table = shops(seed=seed)
    bad, good = leaking(table), honest(table, seed)
    assert read(table.assign(**bad, **good)) == (set(good), dict.fromkeys(bad, "later-values-left-out"))


@pytest.mark.parametrize("rate", [0.1, 3, 200])
def test_counts_raise_no_false_alarm_and_their_centred_mean_is_found(rate):
    table = shops().assign(y=np.random.default_rng(0).poisson(rate, 900))
    centred = each(table, lambda y: y.rolling(7, center=True).mean())
    assert list(read(table.assign(centred=centred, **honest(table)))[1]) == ["centred"]


@pytest.mark.parametrize("seed", range(3))
def test_flags_counts_and_levels_that_drive_the_target_stay(seed):
    rng = np.random.default_rng(seed)
    flag, count, level = rng.integers(2, size=400), rng.poisson(50, 400), np.repeat(rng.integers(20, 23, 4), 100)
    for x in (flag, count, level):
        for effect, noise in [(1, 0.1), (1, 1), (3.5, 1), (20, 1), (20, 0.1)]:
            table = pd.DataFrame({"y": effect * np.roll(x, 2) + rng.normal(0, noise, 400), "x": x})
            assert read(table)[1] == {}


@pytest.mark.parametrize("decimals", [0, 1, 2, 4])
def test_a_table_that_was_rounded_afterwards(decimals):
    table = shops(600, count=1)
    table = table.assign(centred=leaking(table)["centred"], lead=table.y.shift(-3), trailing=table.y.rolling(7).mean())
    assert read(table.round(dict.fromkeys(["y", "centred", "lead", "trailing"], decimals)))[0] == {"trailing"}


def test_a_filled_copy_of_a_target_with_gaps_is_found_only_if_it_looks_ahead():
    table = shops(count=1)
    table.loc[np.random.default_rng(0).choice(299, 20), "y"] = np.nan
    centred = table.y.rolling(5, center=True, min_periods=1).mean()
    assert read(table.assign(line=table.y.interpolate(), held=table.y.ffill(), centred=centred))[0] == {"held"}


@pytest.mark.parametrize(("length", "width"), [(24, 3), (48, 12), (30_000, 169)])
def test_short_and_long_series(length, width):
    table = shops(length, count=1)
    means = {"centred": table.y.rolling(width, center=True).mean(), "trailing": table.y.rolling(width).mean()}
    assert read(table.assign(**means))[0] == {"trailing"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_unrelated_columns_of_any_length_and_size_raise_no_alarm():
    rng = np.random.default_rng(0)

    def column(length):
        noise = rng.normal(size=length)
        kinds = [
            noise,
            noise.cumsum(),
            noise > 1,
            np.arange(length) // 9,
            np.full(length, 3),
            np.sin(np.arange(length)),
        ]
        values = np.round(kinds[rng.integers(6)] * rng.choice([1e-9, 1, 10, 1e30]), rng.choice([0, 1, 20]))
        return np.where(rng.random(length) < rng.choice([0, 0, 0.1, 1]), np.nan, values)

    for length in rng.choice([0, 1, 3, 15, 40, 200], 150):
        check = Lookahead(column(length), np.sort(rng.integers(rng.choice([1, 4]), size=length)), np.arange(length))
        columns = {str(i): column(length) + rng.choice([0, 1]) * rng.normal(size=length) for i in range(6)}
        assert check.formulas(columns) == {}
        assert not any(check.may_be_group_mean(x) and check.is_group_mean(x) for x in columns.values())


def test_each_of_several_targets_is_checked():
    table = shops(count=1).assign(z=shops(count=1, seed=5).y)
    assert read(table.assign(x=table.z.shift(-1)), target=["y", "z"])[1] == {"x": "later-values-left-out"}


def test_only_the_rows_up_to_the_cutoff_are_judged():
    table = shops(count=1)
    lead, noise, late = table.y.shift(-1), np.random.default_rng(0).normal(size=300), table.ds > "2022-04-01"
    assert read(table.assign(x=lead.mask(late, noise)), "2022-04-01")[0] == set()
    assert read(table.assign(x=lead.where(late, noise)), "2022-04-01")[0] == {"x"}


def test_a_mean_that_only_later_rows_give_away_is_told_and_changes_nothing():
    table = shops()
    assert read(table.assign(x=each(table, "mean")), "2022-06-01") == ({"x"}, {"x": "later-values-unproven"})


def test_a_backtest_scores_as_without_the_column_unless_it_is_named():
    table = shops(count=1)
    given, options = table.assign(x=leaking(table)["centred"]), {"horizon": 3, "models": "ridge", "windows": 20}
    result, plain = fl.backtest(given, **options), fl.backtest(table, **options)
    pd.testing.assert_frame_equal(result.scores, plain.scores)
    assert fl.backtest(given, past="x", **options).scores.mae[0] < plain.scores.mae[0]
    assert read(given, past="x") == ({"x"}, {"x": "later-values-used"})


@pytest.mark.parametrize("roles", [{}, {"past": "x"}, {"known": "x"}])
def test_the_audit_finds_it_in_any_role(roles):
    table = shops(count=1)
    found = fl.audit(table.assign(x=leaking(table)["centred"]), horizon=3, model="ridge", windows=3, **roles)
    assert found.leaks
    assert [each.column for each in found.giveaways] == ["x"]
    assert ("would see the future" in found._answer().answer[0]) == bool(roles)
