"""What causal CEEMDAN gains or loses on the Szeged wind speeds, and what the whole-series form would claim.

FORELOOM_DATA=folder python benchmarks/wind_decomposition.py
"""

import os
from pathlib import Path

import foreloom as fl

DATA = Path(os.environ["FORELOOM_DATA"]) / "szeged_weather.csv.gz"
TASK = {"target": "Wind Speed (km/h)", "split": "9:1", "lookback": 96, "budget": 30}

for model in ("ceemdan-ridge", "ceemdan-cnn-transformer"):
    for horizon in (1, 24):
        scores = fl.audit(DATA, model=model, horizon=horizon, **TASK).scores
        print(f"horizon {horizon}", scores[["model", "rmse", "mae"]].to_string(index=False), sep="\n", flush=True)
