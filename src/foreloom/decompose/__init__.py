"""EMD, EEMD, CEEMDAN and VMD, of a whole series or causally, window by window.

numba is imported, and the kernels compiled, only when a decomposition is first run.
"""

from foreloom.decompose.methods import CEEMDAN, EEMD, EMD, METHODS, VMD, Method
from foreloom.decompose.rolling import causal
from foreloom.decompose.splitter import Splitter
from foreloom.decompose.summary import Summary, summarise
from foreloom.decompose.whole import ceemdan, eemd, emd, vmd

__all__ = [
    "CEEMDAN",
    "EEMD",
    "EMD",
    "METHODS",
    "VMD",
    "Method",
    "Splitter",
    "Summary",
    "causal",
    "ceemdan",
    "eemd",
    "emd",
    "summarise",
    "vmd",
]
