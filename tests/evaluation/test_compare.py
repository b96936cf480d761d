"""`fl.compare`, and the forecasts of an audit that it can test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import foreloom as fl

WALK = pd.Series(np.random.default_rng(0).normal(size=400).cumsum())


def test_without_overlap_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).gamma(2, size=(2, 40))
    [row] = fl.compare({"a": a, "b": b, "c": a + 1}, overlap=1, pairs=[("b", "a")]).itertuples()
    assert (row.model, row.against) == ("b", "a")
    assert row.gain == pytest.approx(1 - b.sum() / a.sum())
    assert (row.statistic, row.p_value) == pytest.approx(tuple(stats.ttest_rel(b, a)))


def test_a_backtests_own_forecasts_give_its_comparisons():
    result = fl.backtest(WALK, horizon=3, models=["ridge", "mean"], split="3:1")
    errors = result.forecasts.assign(loss=lambda rows: (rows.actual - rows.forecast) ** 2)
    expected = result.compare("squared")
    pairs = zip(expected.model, expected.against, strict=True)
    found = fl.compare(errors.pivot_table("loss", "cutoff", "model"), overlap=3, pairs=pairs)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


def test_an_audits_forecasts_give_its_scores():
    audit = fl.audit(WALK, horizon=1, model="emd-ridge", split="3:1", set={"window": 32})
    errors = (audit.forecasts.actual - audit.forecasts.forecast).abs().groupby(audit.forecasts.model).mean()
    assert errors.to_dict() == pytest.approx(audit.scores.set_index("model").mae.to_dict())


@pytest.mark.parametrize(
    ("losses", "options", "cause"),
    [
        ({"a": [1, 2], "b": [1]}, {}, "same cutoffs"),
        ({"a": [1, 2]}, {}, "two or more"),
        ([[1, 2], [2, 1]], {}, "label"),
        ({"a": [1, 2], "b": [1, np.nan]}, {}, "'b' is blank"),
        ({"a": [1, -2], "b": [1, 2]}, {}, "'a' is blank, infinite or negative"),
        ({"a": [1], "b": [2]}, {"overlap": 0}, "overlap"),
        ({"a": [1], "b": [2]}, {"pairs": [("a", "c")]}, "no losses of 'c'"),
        ({"a": [1], "b": [2]}, {"pairs": ("a", "b")}, "two models"),
    ],
)
def test_bad_input_is_refused(losses, options, cause):
    with pytest.raises(fl.ForeloomError, match=cause):
        fl.compare(losses, **{"overlap": 1} | options)
