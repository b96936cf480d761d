import numpy as np
import pytest
from samples import SHOP_ROLES, series, shops
from scipy import stats
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.evaluation.adaptive import adapt
from foreloom.evaluation.significance import compare, diebold_mariano, holm, holm_levels, overlap
from foreloom.stats.metrics import Outcomes


def test_without_overlap_the_corrected_statistic_is_a_paired_t_test():
    differences = np.random.default_rng(0).normal(0.3, 1, 25)
    assert diebold_mariano(differences, 1) == pytest.approx(tuple(stats.ttest_1samp(differences, 0)))


def test_a_hand_worked_statistic_with_overlap():
    # The mean is 3, γ0 = 2 and γ1 = 0.8, so V = 3.6 / 5; the correction is (5 + 1 - 4 + 2 / 5) / 5.
    statistic, p_value = diebold_mariano(np.arange(1.0, 6.0), 2)
    assert statistic == pytest.approx(3 / np.sqrt(0.72) * np.sqrt(0.48))
    assert p_value == pytest.approx(2 * stats.t.sf(statistic, 4))


def test_a_negative_variance_is_tapered_and_equal_losses_have_p_one():
    # γ0 = 1 and γ1 = -0.9: 1 - 1.8 is negative, and with the weight ½ it is 0.1.
    assert diebold_mariano(np.tile([2.0, 0.0], 5), 2)[0] == pytest.approx(np.sqrt(0.72 * 10 / 0.1))
    assert diebold_mariano(np.zeros(10), 2) == (0, 1)


def test_holm_matches_statsmodels():
    p_values = np.random.default_rng(0).random(7) ** 3
    np.testing.assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(("spacing", "expected"), [(1, 24), (5, 5), (24, 1), (100, 1)])
def test_overlap(spacing, expected):
    assert overlap(np.arange(4) * spacing, 24) == expected


def test_equally_good_models_are_rarely_told_apart_even_when_windows_overlap():
    rng, findings, covered = np.random.default_rng(0), 0, 0
    for _ in range(200):
        losses = np.array([np.convolve(rng.exponential(size=205), np.ones(6), "valid") for _ in range(2)])
        [found] = compare(losses, [(0, 1)], 6)
        findings += found.verdict != "no clear difference"
        covered += found.gain_low < 0 < found.gain_high
    assert findings <= 20
    assert covered >= 172


def test_the_interval_ends_where_a_paired_t_test_starts_to_reject():
    rng = np.random.default_rng(0)
    other = rng.gamma(6, size=30)
    own = 0.8 * other + rng.gamma(2, size=30) / 4
    [found] = compare(np.array([own, other]), [(0, 1)], 1)
    for end in (found.gain_low, found.gain_high):
        assert stats.ttest_rel(own, (1 - end) * other).pvalue == pytest.approx(0.05)


def test_holm_levels_reject_what_statsmodels_rejects():
    np.testing.assert_allclose(holm_levels(np.array([0.04, 0.001, 0.03])), [0.025, 0.05 / 3, 0.025])
    for p_values in np.random.default_rng(0).random((5, 6)) ** 5:
        assert (p_values < holm_levels(p_values)).tolist() == multipletests(p_values, method="holm")[0].tolist()


def test_the_interval_leaves_out_zero_exactly_when_the_test_finds_a_difference():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(400):
        lags = int(rng.integers(1, 5))
        count = int(rng.integers(5 * lags, 12 * lags))
        noise = rng.lognormal(0, rng.choice([0.01, 0.2, 1]), (3, count))
        losses = rng.lognormal(0, rng.uniform(0, 2), count) * rng.uniform(0.5, 1.5, (3, 1)) * noise
        for found in compare(losses, [(0, 1), (0, 2), (1, 2)], lags):
            assert -np.inf < found.gain_low <= found.gain <= found.gain_high <= 1
            assert (found.gain_low > 0, found.gain_high < 0) == (found.verdict == "better", found.verdict == "worse")
            verdicts.add(found.verdict)
    assert len(verdicts) == 3


@pytest.mark.parametrize("gain", [-1.0, 0.0, 0.4])
@pytest.mark.parametrize("lags", [1, 4])
def test_the_interval_covers_the_true_gain(gain, lags):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        shared, *own = (np.convolve(rng.gamma(2, size=79 + lags), np.ones(lags), "valid") for _ in range(3))
        [found] = compare(np.array([(1 - gain) * (shared + own[0]), shared + own[1]]), [(0, 1)], lags)
        covered += found.gain_low < gain < found.gain_high
    assert 0.91 <= covered / 400 <= 0.98


def test_a_backtest_tells_a_real_gain_from_none():
    models = ["ridge", fl.models.Ridge(lookback=27)]
    result = fl.backtest(shops(300), horizon=4, models=models, windows=20, **SHOP_ROLES)
    table = result.comparisons.set_index(["model", "against"])
    assert table.verdict.tolist() == ["no clear difference", *["better"] * 4]
    sql, row = result.scores.set_index("model").sql, table.loc["ridge", "seasonal-naive"]
    assert row.gain_low < row.gain < row.gain_high
    assert row.gain == pytest.approx(1 - sql["ridge"] / sql["seasonal-naive"])
    assert "a real difference (p < 0.001" in result.verdicts[0]
    assert "could be luck" in result.verdicts[-1]
    assert result.compare("squared").gain[1] > table.gain.iloc[1]
    with pytest.raises(fl.SettingError, match="did you mean 'squared'"):
        result.compare("square")


def test_too_few_cutoffs_are_named(tmp_path):
    series().to_csv(tmp_path / "t.csv", index=False)
    arguments = ["--horizon", "6", "--model", "ridge", "--windows", "12", "--step", "2", "--by", "pair"]
    result = CliRunner().invoke(app, ["backtest", str(tmp_path / "t.csv"), *arguments])
    assert "12 cutoff(s) are too few to tell a real difference from luck; that takes 15" in result.stderr
    assert result.stdout.count("too few cutoffs to tell") == 2


def unit_outcomes(actual):
    quantiles = np.broadcast_to([-1.0, 0.0, 1.0], (*actual.shape, 3))
    return Outcomes(np.zeros(len(actual), int), actual, np.zeros(actual.shape), quantiles, (0.1, 0.5, 0.9))


def adapted(actual, rate, low=-np.inf):
    bounds = np.full((len(actual), 1), low), np.full((len(actual), 1), np.inf)
    return adapt(unit_outcomes(actual), np.arange(len(actual)), *bounds, rate).quantiles


def test_an_adaptive_quantile_moves_only_once_its_outcome_has_arrived():
    quantiles = adapted(np.full((3, 2), 5.0), 0.05)
    wider = np.log(1 / (0.1 + 0.05 * (0.1 - 1)) - 1) / np.log(9)
    np.testing.assert_allclose(quantiles[:2, :, 2], [[1, 1], [wider, 1]])
    assert quantiles[2, 1, 2] == pytest.approx(wider)
    assert adapted(np.full((3, 2), -5.0), 0.05, low=-1.1).min() == -1.1


def test_adaptive_intervals_recover_their_coverage_after_a_change():
    noise = np.random.default_rng(0).normal(size=3000)
    table = series(3000).assign(y=np.where(np.arange(3000) < 1500, noise, np.cbrt(noise)).cumsum())
    options = {"horizon": 1, "models": "naive", "split": "1:1"}
    fixed, adaptive = (fl.backtest(table, intervals=kind, **options).scores for kind in ("fixed", "adaptive"))
    assert abs(fixed.coverage[0] - 0.8) > 0.05
    assert abs(adaptive.coverage[0] - 0.8) < 0.025
    assert adaptive.mae[0] == fixed.mae[0]
