import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PyEMD import EMD
from samples import series, shops

import foreloom as fl

X = np.random.default_rng(0).normal(size=300).cumsum()
GAPPY = pd.Series(X).mask(lambda s: s.index.isin([50, 51, 52, 200]))


def trailing_emd(x):
    return np.array([EMD()(x[max(t - 23, 0) : t + 1], max_imf=1)[0, -1] if t > 22 else np.nan for t in range(len(x))])


@pytest.mark.parametrize(
    ("data", "leaky", "causal"),
    [
        (pd.Series(X), lambda s: (s - s.mean()) / s.std(), lambda s: (s - s.expanding().mean()) / s.expanding().std()),
        (X, lambda x: x - x.min(), lambda x: x - np.minimum.accumulate(x)),
        (np.arange(40)[::-1] % 9, lambda x: x / x.max(), lambda x: x / np.maximum.accumulate(x)),
        (pd.Series(X), lambda s: s.rolling(5, center=True).median(), lambda s: s.rolling(5).median()),
        (GAPPY, lambda s: s.interpolate(), lambda s: s.ffill()),
        (GAPPY.astype("Float64"), lambda s: s.bfill(), lambda s: s.ffill()),
        (X[:50], lambda x: EMD()(x), trailing_emd),
        (X, lambda x: fl.decompose.ceemdan(x, 3), lambda x: fl.decompose.causal(x, window=32, trials=3)),
        (np.exp(X / 9), lambda x: np.log(x / np.median(x)), np.log),
        (X.reshape(-1, 3), lambda x: np.fft.irfft(np.fft.rfft(x, axis=0)[:9], 100, axis=0), lambda x: x.cumsum(axis=0)),
        (pl.DataFrame({"y": X}), lambda f: f.select(pl.col("y").rank()), lambda f: f.select(pl.col("y").shift(1))),
        (pa.table({"y": X}), lambda t: t.sort_by("y"), lambda t: t),
        (pd.Series(X), lambda s: pd.qcut(s, 3, labels=list("abc")), lambda s: (s > 0).map({True: "up", False: "down"})),
    ],
)
def test_a_leak_is_caught_and_its_causal_twin_passes(data, leaky, causal):
    assert fl.audit(leaky, data).leaks
    assert not fl.audit(causal, data).leaks


def test_the_report_names_the_columns_and_how_far_back_they_moved():
    def features(frame):
        y = frame.groupby("unique_id").y
        return pd.DataFrame(
            {"lag": y.shift(1), "lead": y.shift(-1), "centred": y.transform(lambda s: s.rolling(7, center=True).mean())}
        )

    table = pd.concat([series(100, seed=i).assign(unique_id=i) for i in range(3)], ignore_index=True)
    before = table.copy()
    report = fl.audit(features, table)
    assert report.reach == {"lag": 0, "lead": 1, "centred": 3}
    assert report.columns == ["lead", "centred"]
    assert "'centred' moved up to 3 step(s)" in repr(report)
    assert table.equals(before)


def test_a_function_that_takes_only_valid_codes_or_changes_its_input_is_audited():
    def features(frame):
        frame["days"] = pd.to_datetime({"year": 2020, "month": frame.month, "day": 1}).dt.days_in_month
        return frame

    assert not fl.audit(features, pd.DataFrame({"month": np.arange(60) % 12 + 1})).leaks


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x[1:], "299 rows for 300"), (lambda x: x + np.random.default_rng().random(), "seed")],
)
def test_a_function_that_cannot_be_audited_is_refused(function, message):
    with pytest.raises(fl.DataError, match=message):
        fl.audit(function, X)


def test_white_noise_is_unpredictable_causally_and_predictable_through_the_leak():
    noise = pd.DataFrame({"y": np.random.default_rng(0).normal(size=5000)})
    report = fl.audit(noise, horizon=1, model="ceemdan-ridge", split="8:2")
    r2 = report.scores.set_index("model").r2
    assert list(r2.index) == [
        "ceemdan-ridge (causal)",
        "ceemdan-ridge (whole series)",
        "ridge",
        "naive",
        "seasonal-naive",
    ]
    assert abs(r2.iloc[0]) < 0.02
    assert r2.iloc[1] > 0.3
    assert report.flattery == pytest.approx(1 - np.sqrt((1 - r2.iloc[1]) / (1 - r2.iloc[0])))
    assert f"{report.flattery:.1%} below" in repr(report)


def test_a_panel_with_gaps_and_a_chain_can_be_audited():
    report = fl.audit(shops(), horizon=2, model="emd-vmd-ridge", known="promo", set={"window": 32, "drop": 1})
    assert np.isfinite(report.scores.mase).all()
    assert not report.leaks


def giveaways(table, known, **options):
    report = fl.audit(table, **{"horizon": 4, "target": "y", "model": "naive", "known": known} | options)
    return [each.column for each in report.giveaways]


def test_known_columns_that_give_the_target_away_are_flagged_and_honest_ones_are_not():
    rng = np.random.default_rng(0)
    table = series(1500).assign(price=rng.normal(size=1500), promo=rng.integers(0, 2, 1500))
    table["y"] += table.price + 9 * table.promo
    table["part"] = table.y * rng.uniform(0.1, 0.3, 1500)
    table["cycle"] = np.sin(np.arange(1500) * 2 * np.pi / 7)
    assert giveaways(table.assign(rest=table.y - table.part), ["part", "price", "promo", "cycle"]) == ["part"]
    assert giveaways(table.assign(x=np.exp(table.y / 3)), "x") == ["x"]
    assert giveaways(table.assign(x=table.y.shift(2)), "x") == ["x"]
    assert giveaways(table.assign(x=table.y.shift(4)), "x") == []


def test_the_bike_datas_parts_of_the_count_are_flagged(real_data):
    table = pd.read_csv(real_data / "bike_sharing_hour.csv.gz")
    table = table.assign(ds=pd.to_datetime(table.pop("dteday")) + pd.to_timedelta(table.hr, "h"), y=table.pop("cnt"))
    assert giveaways(table, ["casual", "registered", "temp", "hum", "hr", "workingday"]) == ["casual", "registered"]
    assert giveaways(table, "casual") == ["casual"]
    assert giveaways(table, "registered", past=[]) == ["registered"]
