"""neuralforecast's side of each measurement."""

import tempfile
from datetime import timedelta

import numpy as np
import pytorch_lightning
from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import MQLoss
from work import BATCH, DROPOUT, EXPANSION, HEAD_WIDTH, INFERENCE_BATCH, LIGHTNING, QUANTILES

WAVES = (np.sin, np.cos)


def network(data, work):
    sized = {"hidden_size": work.width, "dropout": DROPOUT}
    stacks = sized | {"n_head": work.heads, "conv_hidden_size": EXPANSION * work.width, "encoder_layers": work.layers}
    inputs = {"hist_exog_list": data.past, "futr_exog_list": data.known, "stat_exog_list": data.static}
    patches = {"n_heads": work.heads, "encoder_layers": work.layers, "linear_hidden_size": EXPANSION * work.width}
    recurrent = {"encoder_hidden_size": work.width, "encoder_n_layers": work.layers, "decoder_hidden_size": HEAD_WIDTH}
    return {
        "tft": (models.TFT, sized | inputs | {"n_head": work.heads}),
        "lstm": (models.LSTM, recurrent),
        "transformer": (models.VanillaTransformer, stacks),
        "patchtst": (models.PatchTST, sized | patches | {"fc_dropout": DROPOUT}),
        "dlinear": (models.DLinear, {}),
        "autoformer": (models.Autoformer, stacks),
        "fedformer": (models.FEDformer, stacks | {"modes": 32, "n_head": 8}),  # It takes no other number of heads.
    }[work.model]


class Library:
    def __init__(self, data, work, tick):
        kind, settings = network(data, work)
        model = kind(
            h=work.horizon, input_size=work.lookback, loss=MQLoss(quantiles=QUANTILES), scaler_type="standard",
            batch_size=1, windows_batch_size=BATCH,  # One series a batch is its fastest form.
            inference_windows_batch_size=INFERENCE_BATCH, **settings, **work.lightning(pytorch_lightning, tick),
        )  # fmt: skip
        self.data, self.fitted = data, NeuralForecast([model], freq=data.freq)
        self.fitted.fit(**self._frames(data.table))
        self.fitted.models[0].trainer_kwargs.pop("callbacks")

    def _frames(self, table):
        static = table.groupby("unique_id", as_index=False)[self.data.static].first() if self.data.static else None
        return {"df": table.drop(columns=self.data.static), "static_df": static}

    def reload(self):
        self.fitted.models[0].hparams.pop("callbacks", None)
        with tempfile.TemporaryDirectory() as folder:
            self.fitted.save(folder, overwrite=True)
            self.fitted = NeuralForecast.load(folder)

    def forecast(self, history, future):
        return self.fitted.predict(**self._frames(history), futr_df=future)

    def backtest(self, table, cutoffs):
        return len(self.fitted.cross_validation(**self._frames(table), n_windows=cutoffs, use_fitted=True))


def budgeted_tft(task, training, levels, seconds):
    """Width 32, a look-back of three horizons or two seasons, and calendar inputs."""

    def prepared(table):
        cycles = {"hour": table.ds.dt.hour / 24, "day": table.ds.dt.dayofweek / 7, "year": table.ds.dt.dayofyear / 366}
        waves = {f"{name}_{wave.__name__}": wave(2 * np.pi * at) for name, at in cycles.items() for wave in WAVES}
        values = table.columns.intersection(["y", *task.past])
        return table.assign(**waves, **table.groupby("unique_id")[values].ffill().bfill())

    calendar = list(prepared(training).columns.difference(training.columns))
    model = models.TFT(
        h=task.horizon, input_size=max(3 * task.horizon, 2 * task.season), hidden_size=32, learning_rate=3e-3,
        hist_exog_list=list(task.past), futr_exog_list=[*task.known, *calendar], scaler_type="standard",
        loss=MQLoss(quantiles=list(map(float, levels))), batch_size=4, windows_batch_size=BATCH, max_steps=10**6,
        max_time=timedelta(seconds=seconds), **LIGHTNING,
    )  # fmt: skip
    fitted = NeuralForecast([model], freq=task.freq)
    fitted.fit(prepared(training))

    def predict(history, future):
        forecast = fitted.predict(prepared(history), futr_df=prepared(future))
        return forecast.set_axis(["unique_id", "ds", *levels], axis=1)

    return predict
