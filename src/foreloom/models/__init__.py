"""Specs that say what to fit. Importing them does not import PyTorch."""

from foreloom.models.auto import Auto
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.comparators import Autoformer, DLinear, FEDformer, PatchTST
from foreloom.models.decomposed import Decomposed
from foreloom.models.networks import GRU, LSTM, TFT, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.ridge import Ridge

__all__ = [
    "GRU",
    "LSTM",
    "TFT",
    "Auto",
    "Autoformer",
    "CNNTransformer",
    "DLinear",
    "Decomposed",
    "FEDformer",
    "Naive",
    "PatchTST",
    "Ridge",
    "SeasonalNaive",
    "Transformer",
    "TransformerLSTM",
]
