"""foreloom's side of each measurement."""

import tempfile
from pathlib import Path

from work import BATCH, DROPOUT

import foreloom as fl


class Library:
    def __init__(self, data, work, tick):
        # The inputs that foreloom would add are off, so that all libraries get the same ones.
        settings = {"max_steps": work.steps, "rounds": 1, "refresh": 0, "seasonal_inputs": False}
        settings |= {"calendar_inputs": False, "batch_size": BATCH, "preset": work.preset}
        if work.preset == "default":
            settings |= {"width": work.width, "heads": work.heads, "layers": work.layers, "dropout": DROPOUT}
        if work.bfloat16 is not None:
            settings["precision"] = "bfloat16" if work.bfloat16 else "float32"
        self.fitted = fl.fit(
            data.table, horizon=work.horizon, lookback=work.lookback, known=data.known, past=data.past,
            static=data.static, model=work.model, set=settings, device="cpu",
            progress=lambda report: report.round is None and tick(),
        )  # fmt: skip

    def reload(self):
        with tempfile.TemporaryDirectory() as folder:
            self.fitted.save(path := Path(folder) / "model.foreloom")
            self.fitted = fl.load(path, device="cpu")

    def forecast(self, history, future):
        return self.fitted.predict(history, future)

    def backtest(self, table, cutoffs):
        return len(self.fitted.backtest(table, windows=cutoffs, step=1).forecasts.query("model == 'tft'"))


def budgeted_tft(task, training, levels, seconds):
    roles = {"known": task.known, "past": task.past}
    return fl.fit(training, horizon=task.horizon, quantiles=levels, model="tft", budget=seconds, **roles).predict
