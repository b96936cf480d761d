"""Write generated_shops.csv: made-up daily sales of three shops, ending in two weeks of planned promotions."""

from pathlib import Path

import numpy as np
import pandas as pd

DAYS, PLANNED = 560, 14
WEEK = np.array([0.9, 0.85, 0.9, 1.0, 1.25, 1.5, 0.6])

rng = np.random.default_rng(0)
dates = pd.date_range("2024-01-01", periods=DAYS + PLANNED)
shops = []
for shop, size in {"harbour": 320, "market": 540, "station": 180}.items():
    promo = np.repeat(rng.random(len(dates) // 2) < 0.2, 2)
    drift = np.exp(rng.normal(0, 0.005, len(dates)).cumsum())
    sales = pd.array(rng.poisson(size * WEEK[dates.day_of_week] * drift * (1 + 0.4 * promo)), dtype="Int64")
    sales[DAYS:] = pd.NA
    shops.append(pd.DataFrame({"shop": shop, "date": dates, "sales": sales, "promo": promo.astype(int)}))
pd.concat(shops).to_csv(Path(__file__).with_name("generated_shops.csv"), index=False)
