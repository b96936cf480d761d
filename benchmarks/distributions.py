"""How right totals and sample paths are on real data, and how fast paths are drawn.

python benchmarks/distributions.py stock DATA [--model auto] [--cutoffs 1 2 3]
python benchmarks/distributions.py energy DATA [--model auto] [--start 2018-10-01] [--end 2018-12-31]
python benchmarks/distributions.py speed

DATA is m5_TX3_FOODS3.parquet for `stock`, and kelmarsh_hourly_2018.parquet for `energy`.
"""

import argparse
import time

import numpy as np
import pandas as pd

import foreloom as fl

DAYS = 28
RATED_POWER = 2050
LARGE_RAMP = 0.2 * RATED_POWER


def stock(data, model, cutoffs):
    """Fit before each of the last periods of 28 days, and compare each item's total with what it sold."""
    levels, known = [0.5, 0.9, 0.95], ["sell_price", "snap", "event_type_1"]
    table = pd.read_parquet(data).dropna(subset="sell_price")[["unique_id", "ds", "y", *known]]
    table["event_type_1"], results = table.event_type_1.astype(object).fillna("none"), []
    for cutoff in (table.ds.max() - pd.Timedelta(days=DAYS * each) for each in cutoffs):
        rows = table[table.ds <= cutoff + pd.Timedelta(days=DAYS)]
        rows = rows[rows.unique_id.isin(rows.unique_id[rows.ds <= cutoff])]
        hidden = rows.assign(y=rows.y.where(rows.ds <= cutoff))
        totals = fl.forecast(hidden, horizon=DAYS, known=known, model=model, total="horizon", quantiles=levels)
        totals["sold"] = totals.unique_id.map(rows[rows.ds > cutoff].groupby("unique_id").y.sum())
        results.append(totals)
        _print_stock(cutoff.date(), totals, levels)
    _print_stock("all", pd.concat(results), levels)


def _print_stock(name, totals, levels):
    """Print the shares of items that sold less than each quantile, and no more than it, which differ by the ties."""
    shares = (
        f"{each}: {(totals.sold < totals[each]).mean():.3f} to {(totals.sold <= totals[each]).mean():.3f}"
        for each in map(str, levels)
    )
    print(name, *shares, f"bias {totals.forecast.sum() / totals.sold.sum() - 1:+.3f}", sep="  ", flush=True)


def energy(data, model, start, end):
    """Fit once, and then forecast each day's hours at the midnight before. Days with a gap are not scored."""
    table = pd.read_parquet(data)[["unique_id", "ds", "y"]]
    fitted = fl.fit(table[table.ds < start], horizon=24, model=model, min=0, max=RATED_POWER)
    power, covered, seen, drawn = table.pivot(index="ds", columns="unique_id", values="y"), [], [], []
    for day in pd.date_range(start, end):
        actual, history = power[power.index.floor("D") == day].to_numpy().T, table[table.ds < day]
        latest = power[power.index < day].iloc[-1]
        if actual.shape[1] < 24 or np.isnan(actual).any() or latest.isna().any():
            continue
        paths = fitted.sample(history).sort_values(["sample", "unique_id", "ds"]).forecast
        paths = paths.to_numpy().reshape(-1, *actual.shape)
        low, high = np.quantile(paths.sum(axis=(1, 2)), [0.1, 0.9])
        covered.append(low <= actual.sum() <= high)
        seen.append(_ramp_rates(actual))
        drawn.append(_ramp_rates(paths))
    print(f"{len(covered)} days, of which the 80% interval of the farm's energy covered {np.mean(covered):.3f}")
    for name, observed, chance in zip(("turbine", "farm"), np.mean(seen, axis=0), np.mean(drawn, axis=0), strict=True):
        print(f"large ramps of a {name}: {observed:.4f} observed, {chance:.4f} in the paths")


def _ramp_rates(power):
    """Return the share of hourly changes that are large, for single turbines and for their mean."""
    return [(np.abs(np.diff(each)) > LARGE_RAMP).mean() for each in (power, power.mean(axis=-2))]


def speed():
    """Time a thousand paths of 28 steps for a thousand series, from the table to the table of paths."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=400)
    levels = rng.lognormal(0, 1, (1000, 1))
    tables = {"slow sellers": rng.poisson(levels / 2, (1000, 400)), "measurements": rng.normal(levels, 1, (1000, 400))}
    for name, values in tables.items():
        table = pd.DataFrame({"unique_id": np.arange(1000).repeat(400), "ds": np.tile(days, 1000), "y": values.ravel()})
        fitted, began = fl.fit(table, horizon=DAYS, model="ridge"), time.perf_counter()
        rows = len(fitted.sample(table))
        print(f"{name}: {rows:,} values in {time.perf_counter() - began:.2f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {each: commands.add_parser(each.__name__) for each in (stock, energy, speed)}
    for command, each in parsers.items():
        each.set_defaults(command=command)
    for each in (parsers[stock], parsers[energy]):
        each.add_argument("data")
        each.add_argument("--model", default="auto")
    parsers[stock].add_argument("--cutoffs", type=int, nargs="+", default=[1, 2, 3], help="periods before the end")
    parsers[energy].add_argument("--start", default="2018-10-01")
    parsers[energy].add_argument("--end", default="2018-12-31")
    arguments = vars(parser.parse_args())
    arguments.pop("command")(**arguments)
