"""darts' side of each measurement."""

import numpy as np
import pandas as pd
import pytorch_lightning
from darts import TimeSeries, models
from darts.utils.likelihood_models import QuantileRegression
from work import BATCH, DROPOUT, EXPANSION, HEAD_WIDTH, INFERENCE_BATCH, QUANTILES


def network(work):
    encoder = {"d_model": work.width, "nhead": work.heads, "num_encoder_layers": work.layers, "num_decoder_layers": 1}
    recurrent = {"hidden_dim": work.width, "n_rnn_layers": work.layers, "hidden_fc_sizes": [HEAD_WIDTH] * 2}
    return {
        "tft": (models.TFTModel, {"hidden_size": work.width, "num_attention_heads": work.heads, "dropout": DROPOUT}),
        "lstm": (models.BlockRNNModel, recurrent | {"model": "LSTM", "dropout": DROPOUT}),
        "transformer": (models.TransformerModel, encoder | {"dim_feedforward": EXPANSION * work.width}),
        "dlinear": (models.DLinearModel, {}),
    }[work.model]


class Library:
    def __init__(self, data, work, tick):
        kind, settings = network(work)
        self.data, self.horizon = data, work.horizon
        self.fitted = kind(
            work.lookback, work.horizon, batch_size=BATCH, likelihood=QuantileRegression(QUANTILES), n_epochs=1,
            pl_trainer_kwargs=work.lightning(pytorch_lightning, tick), **settings,
        )  # fmt: skip
        self.fitted.fit(**self._inputs(data.table, data.table))

    def _inputs(self, history, known):
        def series(table, columns, **more):
            made = TimeSeries.from_group_dataframe(
                table, "unique_id", "ds", columns, drop_group_cols="unique_id", freq=self.data.freq, **more
            )
            return [each.astype(np.float32) for each in made]

        return {
            "series": series(history, "y", static_cols=self.data.static or None),
            "past_covariates": series(history, self.data.past) if self.data.past else None,
            "future_covariates": series(known, self.data.known) if self.data.known else None,
        }

    def reload(self):
        """A model in memory forecasts as a loaded one does."""

    def forecast(self, history, future):
        inputs = self._inputs(history, pd.concat([history[future.columns], future]))
        made = self.fitted.predict(self.horizon, predict_likelihood_parameters=True, **inputs)
        return pd.concat(each.to_dataframe() for each in made)

    def backtest(self, table, cutoffs):
        (made,) = self.fitted.historical_forecasts(
            **self._inputs(table, table), forecast_horizon=self.horizon, start=len(table) - cutoffs - self.horizon + 1,
            start_format="position", retrain=False, last_points_only=False, predict_likelihood_parameters=True,
            predict_kwargs={"batch_size": INFERENCE_BATCH},
        )  # fmt: skip
        return sum(map(len, made))
