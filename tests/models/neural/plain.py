"""The networks as their papers write them, on stock layers. The fast forms are held to these."""

import math

import torch
from torch import nn
from torch.nn import functional as F


def gate(block, z, skip):
    return block.norm(skip + F.glu(block.linear(z)))


def grn(block, x, context=None):
    hidden = F.linear(x, block.first.weight, block.first.bias)
    if context is not None:
        hidden = hidden + block.context(context)
    return gate(block.gate, block.second(F.elu(hidden)), x)


def one_of(blocks, j, x):
    hidden = F.elu(x @ blocks.first[j] + blocks.first_bias[j]) @ blocks.second[j] + blocks.second_bias[j]
    gated = x + F.glu(hidden @ blocks.gate[j] + blocks.gate_bias[j])
    return F.layer_norm(gated, gated.shape[-1:], blocks.norm_weight[j, 0], blocks.norm_bias[j, 0])


def embed(variables, reals, codes):
    """One vector for each variable: the numbers', and the categories'."""
    lines = [reals[..., j, None] * variables.slopes[j] + variables.intercepts[j] for j in range(reals.shape[-1])]
    return lines, [table[codes[..., j]] for j, table in enumerate(variables.tables)]


def select(block, vectors, context=None):
    read = torch.cat(vectors, dim=-1) @ block.read.flatten(0, 1) + block.read_bias
    hidden, skip = read.split([block.width, block.count], dim=-1)
    if context is not None:
        hidden = hidden + block.context(context)
    weights = gate(block.gate, block.second(F.elu(hidden)), skip).softmax(dim=-1)
    return sum(weights[..., j, None] * one_of(block.own, j, vector) for j, vector in enumerate(vectors)), weights


def tft(network, batch):
    """Batch-major, with every position attending and each head applied to the values on its own."""
    lookback, steps = batch.past.shape[1], batch.known.shape[1]
    lines, rows = embed(network.static, batch.static, batch.static_codes)
    static, static_weights = select(network.select_static, lines + rows)
    selection, enrichment, hidden, cell = (one_of(network.contexts, j, static) for j in range(4))
    past_lines, past_rows = embed(network.past, batch.past, batch.past_codes)
    lines, rows = embed(network.known, batch.known[:, :lookback], batch.known_codes[:, :lookback])
    past, past_weights = select(network.select_past, past_lines + lines + past_rows + rows, selection[:, None])
    lines, rows = embed(network.known, batch.known[:, lookback:], batch.known_codes[:, lookback:])
    future, future_weights = select(network.select_future, lines + rows, selection[:, None])
    encoded, state = network.encoder(past.transpose(0, 1), (hidden[None], cell[None]))
    decoded, _ = network.decoder(future.transpose(0, 1), state)
    local = gate(network.after_lstm, torch.cat([encoded, decoded]).transpose(0, 1), torch.cat([past, future], dim=1))
    enriched = grn(network.enrich, local, enrichment[:, None])

    attention = network.attention
    present = F.pad(batch.present, (0, steps - lookback), value=True)
    visible = (torch.ones(steps, steps, dtype=torch.bool).tril() & present[:, None]) | torch.eye(
        steps, dtype=torch.bool
    )
    pairs = zip(attention.query.weight.chunk(attention.heads), attention.key.weight.chunk(attention.heads), strict=True)
    scores = [enriched @ query.T @ (enriched @ key.T).mT / math.sqrt(len(query)) for query, key in pairs]
    heads = torch.stack([each.masked_fill(~visible, -math.inf).softmax(dim=-1) for each in scores])
    attended = network.attention_output((heads @ (enriched @ attention.value.weight.T)).mean(dim=0))
    x = gate(network.after_attention, attended, enriched)
    x = gate(network.before_output, grn(network.positionwise, x), local)[:, lookback:]
    return network.order(network.output(x)), (static_weights, past_weights, future_weights, heads.mean(0)[:, lookback:])


def encoder_layer(layer):
    """PyTorch's own encoder layer with the same weights."""
    stock = nn.TransformerEncoderLayer(
        layer.mix.in_features, layer.heads, layer.widen.out_features, 0.0, batch_first=True
    )
    stock.self_attn.in_proj_weight, stock.self_attn.in_proj_bias = layer.project.weight, layer.project.bias
    parts = (stock.self_attn.out_proj, stock.linear1, stock.linear2, stock.norm1, stock.norm2)
    for theirs, ours in zip(
        parts, (layer.mix, layer.widen, layer.narrow, layer.attention_norm, layer.output_norm), strict=True
    ):
        theirs.load_state_dict(ours.state_dict())
    return stock


def convolutions(block, rows):
    x = rows.transpose(1, 2)
    for i, layer in enumerate(block.layers):
        x = F.relu(F.conv1d(x, layer.weight[:, :, 0], layer.bias, padding=1))
        x = F.max_pool1d(x, 2) if i % 2 else x
    return x.transpose(1, 2)
