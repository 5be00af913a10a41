"""Imported both here and by auto_LiRPA's Python."""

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
