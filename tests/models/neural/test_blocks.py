import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models.neural import plain
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from foreloom.core.windows.batches import Batch
from foreloom.core.windows.framing import Channels
from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.encoders import EncoderLayer, sinusoids
from foreloom.models.neural.blocks.gating import Gate
from foreloom.models.neural.blocks.heads import OrderedQuantiles
from foreloom.models.neural.blocks.inputs import sum_rows
from foreloom.models.neural.blocks.mixing import mix_rows
from foreloom.models.neural.blocks.operations import attend, linear, recur
from foreloom.models.neural.blocks.shape import Shape
from foreloom.models.neural.modules.cnn_transformer import Convolutions
from foreloom.models.neural.modules.tft import TemporalFusionTransformer
from foreloom.models.neural.modules.transformer_lstm import Fusion

SHAPE = Shape(
    lookback=12, horizon=4, levels=(0.1, 0.5, 0.9),
    past=Channels(("a", "b"), ("c",), (3,)),
    known=Channels(("d", "e", "f"), ("g", "h"), (4, 200)), static=Channels(("i",), ("j",), (5,)),
)  # fmt: skip


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_batch(size=6, spread=1.0, lookback=12, horizon=4):
    steps = lookback + horizon
    present = torch.arange(lookback) >= torch.arange(size)[:, None] % lookback
    reals = (spread * torch.randn(size, *shape) for shape in [(lookback, 2), (steps, 3), (1,)])
    known_codes = torch.stack([torch.randint(4, (size, steps)), torch.randint(200, (size, steps))], dim=-1)
    return Batch(*reals, torch.randint(3, (size, lookback, 1)), known_codes, torch.randint(5, (size, 1)), present)


def assert_same_with_gradients(fast, stock, inputs, **tolerances):
    direction = torch.randn_like(stock)
    assert_close(fast, stock, **tolerances)
    assert_close(
        torch.autograd.grad(fast, inputs, direction), torch.autograd.grad(stock, inputs, direction), **tolerances
    )


@pytest.mark.parametrize("spread", [1.0, 4.0])
def test_the_tft_and_its_gradients_match_the_papers_equations(spread):
    network, batch = TemporalFusionTransformer(SHAPE, 16, 4, 1, 0.0), random_batch(spread=spread)
    (fast, weights), (expected, expected_weights) = network.forecast_with_weights(batch), plain.tft(network, batch)
    assert_close(tuple(weights), expected_weights, atol=1e-4, rtol=0)
    used = [weight for name, weight in network.named_parameters() if name != "absent"]
    assert_same_with_gradients(fast, expected, used, atol=3e-3, rtol=1e-3)


def test_the_tft_takes_any_lengths_and_attends_to_neither_padding_nor_later_steps():
    network, batch = TemporalFusionTransformer(SHAPE, 16, 4, 2, 0.1).eval(), random_batch(lookback=7, horizon=9)
    forecast, weights = network.forecast_with_weights(batch)
    assert forecast.shape == (6, 9, 3)
    assert (weights.attention[:, :, :7][~batch.present[:, None].expand(-1, 9, -1)] == 0).all()
    assert (weights.attention[:, :, 7:].triu(1) == 0).all()
    assert_close(weights.attention.sum(dim=-1), torch.ones(6, 9))


def test_the_encoder_layer_matches_pytorchs():
    layer, x, present = EncoderLayer(16, 4, 2, 0.0), torch.randn(6, 12, 16, requires_grad=True), random_batch().present
    assert_same_with_gradients(
        layer(x, present), plain.encoder_layer(layer)(x, src_key_padding_mask=~present), [x], atol=1e-5, rtol=1e-4
    )


def test_the_convolutions_match_one_dimensional_ones():
    block, rows = Convolutions(5, 8), torch.randn(3, 24, 5)
    assert_same_with_gradients(block(rows), plain.convolutions(block, rows), list(block.parameters()))


def test_a_large_linear_map_matches_the_stock_one():
    inputs = [torch.randn(*shape, requires_grad=True) for shape in [(70, 64, 48), (40, 48), (40,)]]
    assert_same_with_gradients(linear(*inputs), F.linear(*inputs), inputs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("steps", "size"), [(12, 4), (12, 32), (140, 4)])
@pytest.mark.parametrize(("kind", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.06)])
def test_attention_by_each_route_matches_the_stock_one(steps, size, kind, tolerance):
    parts = [torch.randn(6, 2, steps, size).to(kind).float().requires_grad_() for _ in range(3)]
    visible = random_batch(lookback=steps).present
    stock = F.scaled_dot_product_attention(*parts, visible[:, None, None])
    fast = attend(*(each.to(kind) for each in parts), visible).float()
    assert_same_with_gradients(fast, stock, parts, atol=tolerance, rtol=tolerance)


def test_the_tfts_gradient_in_bfloat16_points_the_way_of_the_exact_one():
    network, batch = TemporalFusionTransformer(SHAPE, 16, 4, 1, 0.0), random_batch(size=32)
    gradients = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            loss = network(batch).square().mean()
        parts = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        gradients.append(torch.cat([each.flatten() for each in parts]))
    assert 0.995 < F.cosine_similarity(*gradients, dim=0) < 1


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_long_sequence_run_in_pieces_matches_one_run(kind):
    layer, x = kind(64, 8), torch.randn(130, 64, 64)
    pieces, _ = recur(layer, x)
    assert len(pieces) > 1
    assert_same_with_gradients(torch.cat(pieces), layer(x)[0], list(layer.parameters()), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("size", [9, 256, 70_000])
def test_sums_of_rows_match_indexing(size):
    table, shares = torch.randn(size, 4, requires_grad=True), torch.randn(50, 3, requires_grad=True)
    rows = torch.randint(size // 3, (50, 3)) + size // 3 * torch.arange(3)
    assert_same_with_gradients(mix_rows(table, rows, shares), (table[rows] * shares[..., None]).sum(1), [table, shares])
    assert_same_with_gradients(sum_rows(table, rows), table[rows].sum(1), [table])


def test_dropout_keeps_the_mean_and_leaves_the_global_generator_alone():
    state, dropout = torch.get_rng_state(), Dropout(0.25)
    dropped = dropout(torch.ones(100_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(state, torch.get_rng_state())
    assert (dropout.eval()(torch.ones(99)) == 1).all()


def test_dropouts_masks_are_unrelated_from_step_to_step():
    dropout = Dropout(0.5)
    masks = torch.stack([dropout.mask(torch.ones(2000)) for _ in range(60)])
    assert (torch.corrcoef(masks) - torch.eye(60)).abs().max() < 0.12
    assert masks.mean(dim=0).std() == pytest.approx(0.5 / 60**0.5, rel=0.1)


def test_a_gate_that_folds_in_dropouts_gain_matches_one_that_applies_it():
    block, z, skip = Gate(8, 8, 0.5), torch.randn(20, 8), torch.randn(20, 8)
    assert_close(block(z, skip), plain.gate(block, Dropout(0.5)(z), skip))


@given(st.sets(st.integers(1, 99), max_size=8), st.floats(0.1, 100))
def test_quantiles_never_cross_and_the_median_is_untouched(percents, spread):
    levels = tuple(sorted(each / 100 for each in percents | {50}))
    raw = spread * torch.randn(5, 3, len(levels))
    ordered = OrderedQuantiles(levels)(raw)
    assert (ordered.diff(dim=-1) >= -1e-4).all()
    assert_close(ordered[..., levels.index(0.5)], raw[..., levels.index(0.5)])


def test_fixed_positions_follow_the_formula():
    assert_close(sinusoids(4, 4)[3], torch.tensor([math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]))


def test_fusions_follow_their_formulas():
    a, b = torch.randn(2, 3), torch.randn(2, 5)
    assert torch.equal(Fusion("concat", 3, 5, 4)(a, b), torch.cat([a, b], dim=1))
    weighted, gated = Fusion("weighted", 3, 5, 4), Fusion("gated", 3, 5, 4)
    assert_close(weighted(a, b), (weighted.first(a) + weighted.second(b)) / 2)
    nn.init.constant_(gated.gate.bias, 50)
    assert_close(gated(a, b), gated.first(a))
