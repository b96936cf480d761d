"""The network of the stored custom model. Its file holds only the weights, so this must never change."""

from torch import nn


def factory(sizes):
    return nn.Sequential(nn.Flatten(), nn.Linear(sizes.lookback * sizes.features, sizes.width), nn.Tanh())
