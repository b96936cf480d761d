"""Specs that say what to fit. Importing them does not import PyTorch."""

from foreloom.models.auto import Auto
from foreloom.models.baselines import Mean, Naive, SeasonalNaive
from foreloom.models.comparators import Autoformer, DLinear, FEDformer, PatchTST
from foreloom.models.custom import Custom
from foreloom.models.decomposed import Decomposed
from foreloom.models.networks import GRU, LSTM, TCN, TFT, BiLSTM, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.pretrained import Chronos2
from foreloom.models.ridge import Ridge
from foreloom.models.smoothing import ETS, Theta
from foreloom.models.trees import LightGBM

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
