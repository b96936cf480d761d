"""pytorch-forecasting's side of each measurement."""

import lightning.pytorch as lightning
import pandas as pd
from pytorch_forecasting import QuantileLoss, RecurrentNetwork, TemporalFusionTransformer, TimeSeriesDataSet
from work import BATCH, DROPOUT, INFERENCE_BATCH, QUANTILES


def numbered(table):
    return table.assign(step=table.groupby("unique_id").cumcount()).drop(columns="ds")


class Library:
    def __init__(self, data, work, tick):
        self.work = work
        windows = TimeSeriesDataSet(
            numbered(data.table), "step", "y", ["unique_id"], max_encoder_length=work.lookback,
            max_prediction_length=work.horizon, static_reals=data.static, time_varying_known_reals=data.known,
            time_varying_unknown_reals=["y", *data.past],
        )  # fmt: skip
        kind, settings = {
            "tft": (TemporalFusionTransformer, {"attention_head_size": work.heads, "loss": QuantileLoss(QUANTILES)}),
            "lstm": (RecurrentNetwork, {"rnn_layers": work.layers}),  # It has no quantile loss.
        }[work.model]
        self.fitted = kind.from_dataset(windows, hidden_size=work.width, dropout=DROPOUT, **settings)
        lightning.Trainer(**work.lightning(lightning, tick)).fit(self.fitted, windows.to_dataloader(batch_size=BATCH))

    def _quantiles(self, table, cutoffs):
        table = numbered(table.tail(self.work.lookback + self.work.horizon + cutoffs - 1))
        trainer = {name: value for name, value in self.work.lightning(lightning, None).items() if name != "callbacks"}
        windows = TimeSeriesDataSet.from_parameters(self.fitted.dataset_parameters, table)
        made = self.fitted.predict(windows, mode="quantiles", batch_size=INFERENCE_BATCH, trainer_kwargs=trainer)
        return pd.DataFrame(made.float().flatten(0, 1).numpy())

    def reload(self):
        """A model in memory forecasts as a loaded one does."""

    def forecast(self, history, future):
        return self._quantiles(pd.concat([history, future], ignore_index=True).ffill(), 1)

    def backtest(self, table, cutoffs):
        return len(self._quantiles(table, cutoffs))
