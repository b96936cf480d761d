"""Write generated_stores.csv.gz, the made-up sales of twelve stores, and generated_plans.csv, two promotion plans."""

from pathlib import Path

import numpy as np
import pandas as pd

DAYS, PLANNED = 497, 42
WEEK = np.array([1.15, 1.0, 0.95, 0.95, 1.05, 0.9, 0.7])

rng, here = np.random.default_rng(0), Path(__file__).parent
dates = pd.date_range("2024-01-01", periods=DAYS + PLANNED)
past, ahead = dates[:DAYS], dates[DAYS:]
promo = np.repeat(rng.random(DAYS // 7) < 0.4, 7) & (past.day_of_week < 5)
shared = np.repeat(rng.normal(0, 0.03, DAYS // 7), 7)
stores = []
for store in range(1, 13):
    is_open = (past.day_of_week < 6) & (rng.random(DAYS) > 0.01)
    noise = shared + rng.normal(0, 0.004, DAYS).cumsum() + rng.normal(0, 0.07, DAYS)
    sales = rng.uniform(2000, 9000) * WEEK[past.day_of_week] * (1 + 0.3 * promo) * np.exp(noise) * is_open
    columns = {"date": past, "sales": sales.astype(int), "open": is_open.astype(int), "promo": promo.astype(int)}
    stores.append(pd.DataFrame({"store": store, "region": ("north", "south", "west")[store % 3], **columns}))
pd.concat(stores).to_csv(here / "generated_stores.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})

opening = {"date": ahead, "open": (ahead.day_of_week < 6).astype(int)}
weeks = {"no promotions": np.zeros(PLANNED, dtype=bool), "every other week": np.arange(PLANNED) // 7 % 2 == 0}
plans = [
    pd.DataFrame({"scenario": name, **opening, "promo": (chosen & (ahead.day_of_week < 5)).astype(int)})
    for name, chosen in weeks.items()
]
pd.concat(plans).to_csv(here / "generated_plans.csv", index=False)
