"""Write a SIMULATED weather forecast for the real SCADA file: its measured wind, with errors added.

python benchmarks/day_ahead_weather.py wind_turbine_scada.csv.gz simulated_weather.csv
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

weather_runs = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "generate_turbine.py"))["weather_runs"]
scada = pd.read_csv(sys.argv[1], encoding="utf-8-sig")
times = pd.DatetimeIndex(pd.to_datetime(scada["Date/Time"], format="%d %m %Y %H:%M")).tz_localize("Europe/Istanbul")
runs = weather_runs(scada["Wind Speed (m/s)"].set_axis(times), np.random.default_rng(0))
runs.rename(columns={"wind_forecast": "simulated_wind"}).to_csv(sys.argv[2], index=False)
