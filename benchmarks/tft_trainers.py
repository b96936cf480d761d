"""Time one library's TFT training and print its windows per second. `tft_training.py` runs this.

Every library trains through its own public fit call, on the same table, with its own batching included.
"""

import argparse
import logging
import time
import warnings

import numpy as np
import pandas as pd

LOOKBACK, HORIZON, BATCH, HEADS, DROPOUT = 168, 24, 64, 4, 0.1
QUANTILES = [0.1, 0.5, 0.9]
SERIES, LENGTH = 10, 4000
WARM_UP = 10
LIGHTNING = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def make_table(inputs):
    """Generated hourly series, each with one static number, and `inputs` time-varying ones, the target included."""
    rng, rows = np.random.default_rng(0), SERIES * LENGTH
    step = np.tile(np.arange(LENGTH), SERIES)
    past = [f"past{i}" for i in range((inputs - 1) // 2)]
    known = [f"known{i}" for i in range(inputs - 1 - len(past))]
    table = pd.DataFrame({name: rng.normal(size=rows).astype("float32") for name in past + known})
    table["unique_id"] = np.repeat([f"s{i}" for i in range(SERIES)], LENGTH)
    table["ds"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(step, "h")
    table["size"] = np.repeat(rng.normal(size=SERIES), LENGTH).astype("float32")
    table["y"] = (np.sin(step * np.pi / 12) + table[known[0]] + rng.normal(size=rows)).astype("float32")
    return table, past, known


def stopwatch(lightning, tick):
    class Stopwatch(lightning.Callback):
        def on_train_batch_end(self, *_):
            tick()

    return Stopwatch()


def foreloom(table, past, known, width, steps, tick, precision="auto"):
    import foreloom as fl

    # The inputs that foreloom would add are off, so that all libraries get the same ones.
    model = fl.models.TFT(
        width=width, heads=HEADS, dropout=DROPOUT, batch_size=BATCH, max_steps=steps, rounds=1, refresh=0,
        precision=precision, seasonal_inputs=False, calendar_inputs=False,
    )  # fmt: skip
    fl.fit(table, horizon=HORIZON, lookback=LOOKBACK, known=known, past=past, static="size", model=model,
           device="cpu", progress=lambda report: report.round is None and tick())  # fmt: skip


def foreloom_float32(*arguments):
    foreloom(*arguments, precision="float32")


def neuralforecast(table, past, known, width, steps, tick):
    import pytorch_lightning
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import TFT

    model = TFT(
        h=HORIZON, input_size=LOOKBACK, hidden_size=width, n_head=HEADS, dropout=DROPOUT, max_steps=steps,
        hist_exog_list=past, futr_exog_list=known, stat_exog_list=["size"], loss=MQLoss(quantiles=QUANTILES),
        batch_size=1, windows_batch_size=BATCH, scaler_type="standard",  # One series a batch is its fastest form.
        callbacks=[stopwatch(pytorch_lightning, tick)], **LIGHTNING,
    )  # fmt: skip
    static = table.groupby("unique_id", as_index=False)["size"].first()
    NeuralForecast([model], freq="h").fit(table.drop(columns="size"), static_df=static)


def darts(table, past, known, width, steps, tick):
    import pytorch_lightning
    from darts import TimeSeries
    from darts.models import TFTModel
    from darts.utils.likelihood_models import QuantileRegression

    def series(columns, **more):
        return [
            each.astype(np.float32)
            for each in TimeSeries.from_group_dataframe(
                table, "unique_id", "ds", columns, drop_group_cols="unique_id", **more
            )
        ]

    trainer = LIGHTNING | {"max_steps": steps, "callbacks": [stopwatch(pytorch_lightning, tick)]}
    model = TFTModel(
        LOOKBACK, HORIZON, hidden_size=width, num_attention_heads=HEADS, dropout=DROPOUT, batch_size=BATCH,
        likelihood=QuantileRegression(QUANTILES), n_epochs=1, pl_trainer_kwargs=trainer,
    )  # fmt: skip
    model.fit(series("y", static_cols="size"), past_covariates=series(past), future_covariates=series(known))


def pytorch_forecasting(table, past, known, width, steps, tick):
    import lightning.pytorch as lightning
    from pytorch_forecasting import QuantileLoss, TemporalFusionTransformer, TimeSeriesDataSet

    data = TimeSeriesDataSet(
        table.assign(step=table.groupby("unique_id").cumcount()), "step", "y", ["unique_id"],
        max_encoder_length=LOOKBACK, max_prediction_length=HORIZON, static_reals=["size"],
        time_varying_known_reals=known, time_varying_unknown_reals=["y", *past],
    )  # fmt: skip
    model = TemporalFusionTransformer.from_dataset(
        data, hidden_size=width, attention_head_size=HEADS, dropout=DROPOUT, loss=QuantileLoss(QUANTILES)
    )
    trainer = lightning.Trainer(max_steps=steps, callbacks=[stopwatch(lightning, tick)], **LIGHTNING)
    trainer.fit(model, data.to_dataloader(batch_size=BATCH))


TRAINERS = {each.__name__: each for each in (foreloom, foreloom_float32, darts, pytorch_forecasting, neuralforecast)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=TRAINERS)
    for name in ("width", "inputs", "steps"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    clock = []
    train = TRAINERS[arguments.library]
    train(
        *make_table(arguments.inputs),
        arguments.width,
        WARM_UP + arguments.steps,
        lambda: clock.append(time.perf_counter()),
    )
    print(BATCH / np.median(np.diff(clock[WARM_UP - 1 :])))
