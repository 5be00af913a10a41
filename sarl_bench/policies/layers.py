"""Affine layers with a leading population axis.

Each maps columns [members, in, batch] to [members, out, batch]. Observations and actions are
narrower than a vector register, so a batch that is innermost is several times faster.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d

_FEW_ROWS = 16


def _product(matrix: Tensor, columns: Tensor) -> Tensor:
    """A few rows that are contiguous multiply several times faster as rows than as columns."""
    if columns.stride(1) == 1 and 1 < columns.shape[2] < _FEW_ROWS:
        return torch.bmm(columns.mT, matrix.mT).mT
    return torch.bmm(matrix, columns)


@dataclass(frozen=True)
class Linear:
    """`weight` is [members, out, in] and `bias` is [members, out]."""

    weight: Tensor
    bias: Tensor

    def __call__(self, columns: Tensor) -> Tensor:
        return self.multiply(columns) + self.bias.unsqueeze(2)

    def multiply(self, columns: Tensor) -> Tensor:
        """W x."""
        return _product(self.weight, columns)

    def multiply_transposed(self, columns: Tensor) -> Tensor:
        """W' y, from [members, out, batch] to [members, in, batch]."""
        return _product(self.weight.mT, columns)

    def offsets(self, outputs: int) -> Tensor:
        """[members, outputs, 1], the bias of each output."""
        return self.bias.unsqueeze(2)


@dataclass(frozen=True)
class Convolution(Linear):
    """`weight` is [members, out channels, side, side, in channels]; there is no padding.

    A column is a square image with its channels innermost, which the kernel must tile exactly.
    """

    stride: int

    @property
    def _block(self) -> int:
        """Libraries are ten times slower on one channel, so its blocks become channels."""
        return self.stride if self.weight.shape[4] == 1 else 1

    def __call__(self, columns: Tensor) -> Tensor:
        pixels = self.multiply(columns).mT.unflatten(2, (-1, self.bias.shape[1]))
        return (pixels + self.bias[:, None, None]).flatten(2).mT

    def multiply(self, columns: Tensor) -> Tensor:
        members, block = len(self.weight), self._block
        images = _gather_blocks(_as_images(columns, self.weight.shape[4]), block)
        kernels = _gather_blocks(self.weight, block).flatten(0, 1).permute(0, 3, 1, 2)
        maps = conv2d(_as_groups(images), kernels, None, self.stride // block, groups=members)
        return _from_groups(maps, members).flatten(2).mT

    def multiply_transposed(self, columns: Tensor) -> Tensor:
        members, block = len(self.weight), self._block
        maps = _as_groups(_as_images(columns, self.weight.shape[1]))
        kernels = _gather_blocks(self.weight, block).flatten(0, 1).permute(0, 3, 1, 2)
        images = conv_transpose2d(maps, kernels, None, self.stride // block, groups=members)
        blocks = _from_groups(images, members).unflatten(4, (block, -1))
        return blocks.transpose(3, 4).flatten(2).mT

    def offsets(self, outputs: int) -> Tensor:
        return self.bias.repeat(1, outputs // self.bias.shape[1]).unsqueeze(2)


def _as_images(columns: Tensor, channels: int) -> Tensor:
    """[members, batch, side, side, channels]."""
    side = math.isqrt(columns.shape[1] // channels)
    return columns.mT.unflatten(2, (side, side, channels))


def _gather_blocks(images: Tensor, block: int) -> Tensor:
    """Each square of `block` pixels a side as one pixel with all their channels."""
    squares = images.unflatten(3, (-1, block)).unflatten(2, (-1, block))
    return squares.transpose(3, 4).flatten(4)


def _as_groups(images: Tensor) -> Tensor:
    """[batch, members * channels, side, side], with channels innermost in memory."""
    return images.permute(1, 2, 3, 0, 4).flatten(3).contiguous().permute(0, 3, 1, 2)


def _from_groups(maps: Tensor, members: int) -> Tensor:
    return maps.unflatten(1, (members, -1)).permute(1, 0, 3, 4, 2)
