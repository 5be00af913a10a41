"""Imported both here and by auto_LiRPA's Python."""

import torch
from torch import nn


def stack(activation):
    return nn.Sequential(
        nn.Linear(11, 32), activation(), nn.Linear(32, 32), activation(), nn.Linear(32, 3)
    )


def relu():
    return stack(nn.ReLU)


def tanh():
    return stack(nn.Tanh)


def sigmoid():
    return stack(nn.Sigmoid)


class Dueling(nn.Module):
    """Named and ordered as the SA-DQN authors' network, but narrower."""

    def __init__(self):
        super().__init__()
        self.cnn = nn.Sequential(
            *(nn.Conv2d(1, 4, 8, 4), nn.ReLU(), nn.Conv2d(4, 6, 4, 2), nn.ReLU()),
            *(nn.Conv2d(6, 5, 3), nn.ReLU(), nn.Flatten()),
        )
        self.advantage, self.value = (
            nn.Sequential(nn.Linear(245, 16), nn.ReLU(), nn.Linear(16, outputs))
            for outputs in (4, 1)
        )
        # Release 0.3 cannot broadcast or average, so fixed layers spread V and center A.
        self.spread, self.center = nn.Linear(1, 4, bias=False), nn.Linear(4, 4, bias=False)
        self.spread.weight.data, self.center.weight.data = torch.ones(4, 1), torch.eye(4) - 1 / 4

    def forward(self, x):
        features = self.cnn(x)
        return self.spread(self.value(features)) + self.center(self.advantage(features))


class Margins(Dueling):
    """Q(x, a) - Q(x, 0) for the other actions."""

    def __init__(self):
        super().__init__()
        self.subtract = nn.Linear(4, 3, bias=False)
        self.subtract.weight.data = (torch.eye(4) - torch.eye(4)[:1])[1:]

    def forward(self, x):
        return self.subtract(super().forward(x))


def convolutions():
    return Dueling().cnn
