"""Specs that say what to fit, and the types that a new model is written with. Importing them imports no PyTorch.

A built-in model registers itself when its file is imported, so a line here is all that adds it.
"""

from foreloom.core.model import Cost, Fitted, Prediction, Spec
from foreloom.models.auto.spec import Auto
from foreloom.models.baselines import Mean, Naive, SeasonalNaive
from foreloom.models.decomposed.spec import Decomposed
from foreloom.models.lightgbm.spec import LightGBM
from foreloom.models.linear.ridge import Ridge
from foreloom.models.neural.comparators import Autoformer, DLinear, FEDformer, PatchTST
from foreloom.models.neural.custom import Custom
from foreloom.models.neural.networks import GRU, LSTM, TCN, TFT, BiLSTM, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.pretrained.chronos2 import Chronos2
from foreloom.models.statistical.ets import ETS
from foreloom.models.statistical.intermittent import TSB, Croston
from foreloom.models.statistical.theta import Theta

__all__ = sorted(name for name, value in dict(globals()).items() if isinstance(value, type))
