import math

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter1d
from torch.nn import functional as F
from torch.testing import assert_close

from foreloom.models.neural.blocks.trend import TrendSplit, moving_average
from foreloom.models.neural.modules.autoformer import AutoCorrelation, CircularConvolution
from foreloom.models.neural.modules.fedformer import FourierBlock
from foreloom.models.neural.modules.patchtst import PatchSummary


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("width", [1, 4, 25, 60])
def test_the_trend_is_scipys_moving_average_with_repeated_ends(width):
    x = torch.randn(2, 40, 3)
    np.testing.assert_allclose(
        moving_average(x, width), uniform_filter1d(x.numpy(), width, axis=1, mode="nearest"), atol=1e-5
    )


def test_a_mixed_trend_lies_between_its_averages_and_the_parts_sum():
    x = torch.randn(2, 40, 3)
    seasonal, trend = TrendSplit((3, 9))(x)
    assert ((trend - moving_average(x, 3)) * (trend - moving_average(x, 9)) <= 1e-6).all()
    assert_close(seasonal + trend, x)


@pytest.mark.parametrize("remembered", [12, 20, 30])
def test_auto_correlation_is_the_weighted_sum_of_rolled_values(remembered):
    block, x, memory = AutoCorrelation(4), torch.randn(3, 20, 4), torch.randn(3, remembered, 4)
    query, (key, value) = (
        block.query(x),
        (F.pad(each(memory), (0, 0, 0, 20 - remembered)) for each in (block.key, block.value)),
    )
    expected = []
    for q, k, v in zip(query, key, value, strict=True):
        agreement = torch.stack([(q.roll(-lag, 0) * k).sum(0).mean() for lag in range(20)])
        best, lags = agreement.topk(int(3 * math.log(20)))
        expected.append(sum(weight * v.roll(-int(lag), 0) for weight, lag in zip(best.softmax(0), lags, strict=True)))
    assert_close(block(x, memory), block.output(torch.stack(expected)), atol=1e-5, rtol=1e-4)


def test_the_circular_convolution_matches_pytorchs():
    block, x = CircularConvolution(2, 5), torch.randn(3, 9, 2)
    weight = block.linear.weight.view(5, 3, 2).transpose(1, 2)
    assert_close(block(x), F.conv1d(F.pad(x.mT, (1, 1), "circular"), weight).mT)


def test_a_fourier_block_multiplies_its_bins_and_zeroes_the_others():
    block, x = FourierBlock(4, 2, 3, 20, None), torch.randn(1, 20, 4)
    spectrum = np.fft.rfft(block.query(x).detach().numpy()[0], axis=0).reshape(11, 2, 2)
    matrices, kept = torch.complex(block.real, block.imaginary).detach().numpy(), np.zeros((11, 2, 2), complex)
    for matrix, frequency in zip(matrices, block.bins.tolist(), strict=True):
        kept[frequency] = [spectrum[frequency, head] @ matrix[head] for head in range(2)]
    expected = torch.tensor(np.fft.irfft(kept.reshape(11, 4), 20, axis=0), dtype=torch.float32)
    assert_close(block(x, x)[0], block.output(expected))


@pytest.mark.parametrize(("length", "patches"), [(96, 12), (336, 42), (99, 12), (5, 2)])
def test_patches_number_as_in_the_paper_and_hold_the_newest_value(length, patches):
    block = PatchSummary(2, length, 16, 8, width=4, heads=1, layers=1, expansion=1, dropout=0.0)
    rows = torch.randn(1, length, 2, requires_grad=True)
    summary = block(rows, torch.ones(1, length, dtype=torch.bool))
    assert summary.shape == (1, 4 * patches)
    assert torch.autograd.grad(summary[0, 0], rows)[0][0, -1].abs().min() > 0
