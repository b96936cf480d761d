"""Write generated_turbine.csv.gz and generated_weather.csv.gz: a made-up turbine, and made-up weather runs for it."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

CAPACITY, RUN_HOURS = 3600, 60


def wandering(rng, length, memory):
    """Noise of unit variance that forgets itself over `memory` steps."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=length), zi=[keep * rng.normal()])[0]


def weather_runs(wind, rng):
    """Hourly forecasts of a zoned wind series, issued at 00:00 and 12:00 UTC, whose error grows with the lead."""
    hourly, runs = wind.tz_convert("UTC").resample("1h").mean().interpolate(), []
    for issued in pd.date_range(hourly.index[0].ceil("12h"), hourly.index[-1], freq="12h"):
        truth = hourly[issued : issued + pd.Timedelta(hours=RUN_HOURS)]
        error = wandering(rng, len(truth), 8) * np.linspace(1.0, 2.2, RUN_HOURS + 1)[: len(truth)]
        forecast = (truth + error).clip(lower=0).round(1).to_numpy()
        runs.append(pd.DataFrame({"issued": issued, "time": truth.index, "wind_forecast": forecast}))
    return pd.concat(runs)


if __name__ == "__main__":
    rng, here, packing = np.random.default_rng(0), Path(__file__).parent, {"method": "gzip", "mtime": 0}
    times = pd.date_range("2024-02-01", "2024-04-13", freq="10min", tz="Europe/Berlin")
    wind = pd.Series(np.abs(8 + 3.5 * wandering(rng, len(times), 120) + 0.5 * rng.normal(size=len(times))), times)
    power = (CAPACITY / (1 + np.exp((8.5 - wind) / 1.3)) * (wind > 3)).round()
    scada = pd.DataFrame({"time": times.tz_localize(None), "power": power.astype(int), "wind": wind.round(1)})
    scada[scada.time < "2024-04-10 10:20"].to_csv(here / "generated_turbine.csv.gz", index=False, compression=packing)
    runs = weather_runs(wind, rng)
    runs[runs.issued <= "2024-04-10 00:00Z"].to_csv(here / "generated_weather.csv.gz", index=False, compression=packing)
