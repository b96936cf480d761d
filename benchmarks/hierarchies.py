"""The accuracy, speed and memory of hierarchies.

python benchmarks/hierarchies.py tourism DATA [--model auto] [--years 2012 2016]
python benchmarks/hierarchies.py speed PEER_PYTHON
python benchmarks/hierarchies.py memory [--items 3000] [--total week]

DATA is hier_tourism_large.parquet. PEER_PYTHON is the interpreter of an environment that has hierarchicalforecast.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

PERCENTILES = [round(i / 100, 2) for i in range(1, 100)]
STEPS = 28


def tourism(data, model, years):
    """Fit to the 304 bottom series before each year, and score that year's forecasts of all 555 nodes."""
    import foreloom as fl

    table = pd.read_parquet(data).query("level == 'region_purpose'")
    ids = table.unique_id.str
    columns = {"state": ids[:1], "zone": ids[:2], "region": ids[:3], "purpose": ids[3:]}
    table, scores = table[["ds", "y"]].assign(**columns), []
    for year in range(years[0], years[1] + 1):
        result = fl.backtest(
            table[table.ds.dt.year <= year],
            id=list(columns),
            hierarchy="state/zone/region * purpose",
            horizon=12,
            windows=1,
            models=model,
            quantiles=PERCENTILES,
        )
        rows = result.forecasts.query("model == @model")
        covered = rows.actual.between(rows["0.1"], rows["0.9"])
        inside = rows.actual.between(rows["0.1"], rows["0.9"], inclusive="neither")
        levels = result.scores_by_level.query("model == @model").pivot(index="level", columns="method", values="wql")
        levels = levels.assign(covered=covered.groupby(rows.level).mean(), inside=inside.groupby(rows.level).mean())
        scores.append(levels.loc[rows.level.unique()])
        # Every level adds up to the same total, so the mean over the levels is the scaled CRPS of all nodes.
        print(year, levels[["reconciled", "bottom-up"]].mean().round(4).to_dict(), flush=True)
    print(pd.concat(scores).groupby(level=0, sort=False).mean().round(3).to_string())


def retail(items):
    """Return the groups of ten stores' items, which cross into twelve levels as those of the M5 competition do."""
    store, item = np.divmod(np.arange(10 * items), items)
    department = item * 7 // items
    return {"state": store * 3 // 10, "store": store, "category": department * 3 // 7, "dept": department, "item": item}


def retail_problem(items):
    """Return the summing matrix, and every node's means and variances."""
    from foreloom.stats.hierarchy.structure import Hierarchy

    groups, ancestors, rng = retail(items), [], np.random.default_rng(0)
    for place in (0, groups["state"], groups["store"]):
        for product in (0, groups["category"], groups["dept"], groups["item"]):
            codes = np.unique(place * items + product + 0 * groups["item"], return_inverse=True)[1]
            ancestors.append(codes + (ancestors[-1].max() + 1 if ancestors else 0))
    hierarchy = Hierarchy(tuple(map(str, range(12))), np.array(ancestors[:-1]))
    truth = hierarchy.add_up(rng.gamma(4, 25, (10 * items, 1)))
    variances = truth * rng.uniform(0.5, 2, truth.shape)
    return hierarchy.summing, truth + np.sqrt(variances) * rng.standard_normal((len(truth), STEPS)), variances


def timed(work):
    """Return a function's result, and the least CPU time that it took in three runs, or in one if it is slow."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 5:
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return result, min(seconds)


def speed(peer_python):
    """Time MinT with a diagonal of variances, here and in the peer's dense and sparse forms, and compare the means."""
    from scipy import sparse

    from foreloom.stats.hierarchy.mint import MinT

    for items in (30, 300, 3000):
        summing, means, variances = retail_problem(items)
        upper = summing.shape[0]

        def reconcile(summing=summing, means=means, variances=variances, upper=upper):
            mint = MinT(summing, variances[:upper], variances[upper:])
            bottom = means[upper:] + mint.corrections(means[:upper, None], means[upper:, None])[:, 0]
            return np.concatenate([summing @ bottom, bottom])

        ours, seconds = timed(reconcile)
        print(f"{10 * items:,} bottom series: {seconds:.4f} s", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            sparse.save_npz(Path(folder, "summing"), sparse.vstack([summing, sparse.eye_array(10 * items)], "csr"))
            np.savez(Path(folder, "forecasts"), means=means, variances=variances, ours=ours, seconds=seconds)
            subprocess.run([peer_python, __file__, "peer", folder], check=True)


def peer(folder):
    from hierarchicalforecast.methods import MinTrace, MinTraceSparse
    from scipy import sparse

    summing, saved = sparse.load_npz(Path(folder, "summing.npz")), np.load(Path(folder, "forecasts.npz"))
    # Both forms take variances from these residuals that are a fixed multiple of those that foreloom was given.
    errors = np.sqrt(saved["variances"]) * [2, 0]
    inputs = {"y_hat": saved["means"], "y_insample": errors, "y_hat_insample": 0 * errors}
    forms = {MinTraceSparse: sparse.csr_matrix(summing)}
    if summing.shape[1] <= 3000:  # Beyond this, the dense form's matrices take tens of gigabytes.
        forms[MinTrace] = summing.toarray()
    for kind, matrix in forms.items():
        theirs, seconds = timed(lambda kind=kind, matrix=matrix: kind("wls_var").fit_predict(S=matrix, **inputs))
        apart = np.abs(theirs["mean"] / saved["ours"] - 1).max()
        print(f"  {kind.__name__}: {seconds:.4f} s, {seconds / saved['seconds']:.0f} times as long; {apart:.0e} apart")


def memory(items, total):
    """Forecast four weeks of slow sellers from half a year, and give the peak memory of the whole process."""
    import foreloom as fl

    rng, days, groups = np.random.default_rng(0), 182, retail(items)
    rates = rng.gamma(1, 1.5, (10 * items, 1)) * (1 + 0.3 * np.sin(np.arange(days) * 2 * np.pi / 7))
    table = pd.DataFrame({name: codes.astype(np.int16).repeat(days) for name, codes in groups.items()})
    table["ds"] = np.tile(pd.date_range("2024-01-01", periods=days), 10 * items)
    table["y"] = rng.poisson(rates).ravel().astype(np.float32)
    started = time.process_time()
    hierarchy = "state/store * category/dept/item"
    forecast = fl.forecast(table, id=list(groups), hierarchy=hierarchy, horizon=STEPS, model="ridge", total=total)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(forecast):,} rows in {forecast.level.nunique()} levels: ", end="")
    print(f"{peak:.2f} GB, {time.process_time() - started:.0f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["tourism", "speed", "peer", "memory"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--years", nargs=2, type=int, default=[2012, 2016])
    parser.add_argument("--items", type=int, default=3000)
    parser.add_argument("--total", action="append", default=[])
    args = parser.parse_args()
    if args.part == "tourism":
        tourism(args.path, args.model, args.years)
    elif args.part == "memory":
        memory(args.items, args.total)
    else:
        {"speed": speed, "peer": peer}[args.part](args.path)
