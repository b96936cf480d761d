"""Specs that say what to fit. Importing them does not import PyTorch."""

from foreloom.models.auto import Auto
from foreloom.models.baselines import Mean, Naive, SeasonalNaive
from foreloom.models.comparators import Autoformer, DLinear, FEDformer, PatchTST
from foreloom.models.decomposed import Decomposed
from foreloom.models.networks import GRU, LSTM, TFT, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.pretrained import Chronos2
from foreloom.models.ridge import Ridge
from foreloom.models.smoothing import ETS, Theta
from foreloom.models.trees import LightGBM

__all__ = [
    "ETS",
    "GRU",
    "LSTM",
    "TFT",
    "Auto",
    "Autoformer",
    "CNNTransformer",
    "Chronos2",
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
