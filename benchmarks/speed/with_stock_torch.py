"""The two hybrids as their sources write them: stock layers, float32 and a DataLoader."""

import itertools

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from work import BATCH


class Encoder(nn.Module):
    def __init__(self, features, length, width, layers, dropout):
        super().__init__()
        self.project, self.norm = nn.Linear(features, width), nn.LayerNorm(width)
        angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.positions = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        self.layers = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(width, 4, 4 * width, dropout, batch_first=True), layers
        )

    def forward(self, x):
        return self.layers(self.norm(self.project(x) + self.positions)).mean(dim=1)


class TransformerLSTM(nn.Module):
    def __init__(self, features, work):
        super().__init__()
        self.encoder = Encoder(features, work.lookback, work.width, work.layers, 0.2)
        self.lstm = nn.LSTM(features, 64, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(work.width + 64, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, work.horizon)
        )

    def forward(self, x):
        return self.head(torch.cat([self.encoder(x), self.lstm(x)[0][:, -1]], dim=-1))


class CNNTransformer(nn.Module):
    def __init__(self, features, work):
        super().__init__()
        self.convolutions = nn.Sequential()
        for i, sizes in enumerate(itertools.pairwise([features, 128, 128, 256, 256])):
            self.convolutions.extend([nn.Conv1d(*sizes, 3, padding=1), nn.ReLU(), *[nn.MaxPool1d(2)] * (i % 2)])
        self.encoder = Encoder(256, work.lookback // 4, work.width, work.layers, 0.1)
        self.head = nn.Linear(work.width, work.horizon)

    def forward(self, x):
        return self.head(self.encoder(self.convolutions(x.mT).mT))


class Library:
    def __init__(self, data, work, tick):
        rows = torch.tensor(data.table[["y", *data.past, *data.known]].to_numpy("float32"))
        windows = rows.unfold(0, work.lookback + work.horizon, 1).mT
        loader = DataLoader(TensorDataset(windows[:, : work.lookback], windows[:, work.lookback :, 0]), BATCH, True)
        network = {"transformer-lstm": TransformerLSTM, "cnn-transformer": CNNTransformer}[work.model](
            rows.shape[1], work
        )
        optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
        for inputs, targets in itertools.islice(loader, work.steps):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(inputs), targets).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
            tick()
