"""Specs that say what to fit. Importing them does not import PyTorch."""

from foreloom.models.auto.spec import Auto
from foreloom.models.baselines import Mean, Naive, SeasonalNaive
from foreloom.models.decomposed.spec import Decomposed
from foreloom.models.lightgbm.spec import LightGBM
from foreloom.models.linear.ridge import Ridge
from foreloom.models.neural.comparators import Autoformer, DLinear, FEDformer, PatchTST
from foreloom.models.neural.custom import Custom
from foreloom.models.neural.networks import GRU, LSTM, TCN, TFT, BiLSTM, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.pretrained.chronos2 import Chronos2
from foreloom.models.statistical.smoothing import ETS, Theta

__all__ = [
    "ETS",
    "GRU",
    "LSTM",
    "TCN",
    "TFT",
    "Auto",
    "Autoformer",
    "BiLSTM",
    "CNNTransformer",
    "Chronos2",
    "Custom",
    "DLinear",
    "Decomposed",
    "FEDformer",
    "LightGBM",
    "Mean",
    "Naive",
    "PatchTST",
    "Ridge",
    "SeasonalNaive",
    "Theta",
    "Transformer",
    "TransformerLSTM",
]
