"""The scorer's network in floating point, and its conversion to the integers that the product uses."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tensorbg_core.methods.lookahead.constants import GROUP, SCORE_BLOCK, SCORE_UNIT
from tensorbg_core.methods.lookahead.score.network import LAYERS, LayerWeights, Weights
from tensorbg_core.methods.lookahead.score.network_kernels import FINEST_CHANNELS, LARGEST_FEATURE

INPUT_CENTRE, INPUT_UNIT = 80, 64  # the network sees (evidence - centre) / unit
FEATURE_UNIT = 128  # the integer that stands for a feature of 1, so features may reach 64
NORMALISED_SIDE = 4  # larger layers have no batch normalisation, which would take much of the time there


class Scorer(nn.Module):
    """The twin of the product's `Network`. It returns log-odds."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(n.inputs, n.outputs, n.size, n.stride, (n.size - 1) // 2) for n in LAYERS)
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(n.outputs, momentum=0.02) if n.side <= NORMALISED_SIDE else nn.Identity() for n in LAYERS
        )
        self.last = nn.Conv2d(FINEST_CHANNELS, 1, 3, padding=1)
        nn.init.constant_(self.layers[0].bias, 0.3)  # so that no channel starts dead

    def forward(self, planes: Tensor, scored: Tensor) -> Tensor:
        """`planes` is (batch, rows, columns, planes) of bytes, and `scored` is (batch, 1, rows, columns) of blocks.

        PyTorch is slow on few channels. So the finest features hold 2x2 cells in one point, with 4 times the channels.
        """
        first, second = self.layers[:2]
        batch, rows, columns, _ = planes.shape
        squares = planes.view(batch, rows // 2, 2, columns // 2, -1).transpose(2, 3).contiguous().float()
        weights = first.weight.flatten(1) / INPUT_UNIT
        finest = functional.linear(
            squares.view(-1, first.in_channels), weights, first.bias - INPUT_CENTRE * weights.sum(1)
        )
        finest = finest.relu().view(batch, rows // 2, columns // 2, -1)
        masks = {n.side: functional.interpolate(scored, scale_factor=n.side) for n in LAYERS[1:]}
        features = functional.linear(finest, second.weight.permute(0, 2, 3, 1).flatten(1), second.bias)
        features = (features.permute(0, 3, 1, 2) * masks[LAYERS[1].side]).relu_()
        by_side = {LAYERS[1].side: features}
        for shape, layer, norm in zip(LAYERS[2:-1], self.layers[2:-1], self.norms[2:-1], strict=True):
            features = norm(layer(features)) * masks[shape.side]
            if shape.rectified:
                by_side[shape.side] = features = features.relu_()
            else:
                features = functional.interpolate(features, scale_factor=2).add_(by_side[2 * shape.side]).relu_()
        # Adding a large negative number leaves 0 in the blocks that are not scored.
        features = (self.layers[-1](features) + 1e4 * (masks[LAYERS[-1].side] - 1)).permute(0, 2, 3, 1)
        finest = finest.unflatten(3, (4, -1))[..., :FINEST_CHANNELS] + features[:, :, :, None]
        finest = finest.flatten(3).relu_().permute(0, 3, 1, 2)
        odds = functional.conv2d(finest, self._last_for_squares(), padding=1)
        return functional.pixel_shuffle(odds, 2)[:, 0] + self.last.bias

    def _last_for_squares(self) -> Tensor:
        """Return the last layer's weights as a 3x3 convolution from squares of 2x2 cells to such squares."""
        shifted = [functional.pad(self.last.weight, (1 + x, 2 - x, 1 + y, 2 - y)) for y in (0, 1) for x in (0, 1)]
        return torch.cat(shifted).reshape(4, -1, 3, 2, 3, 2).permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


def scored_blocks(changed: Tensor) -> Tensor:
    """From (batch, rows, columns) of changed groups to the `scored` argument of `Scorer`."""
    return functional.max_pool2d(changed[:, None].float(), SCORE_BLOCK // GROUP)


def to_integers(scorer: Scorer) -> Weights:
    """Fold the normalisations into the layers, and round each layer's weights as finely as its sums allow."""
    scorer.eval()
    fused = [
        layer if isinstance(norm, nn.Identity) else fuse_conv_bn_eval(layer, norm)
        for layer, norm in zip(scorer.layers, scorer.norms, strict=True)
    ]
    converted = []
    for layer in *fused, scorer.last:
        weights, bias = layer.weight.detach().double().numpy(), layer.bias.detach().double().numpy()
        if layer is fused[0]:
            bias = bias - weights.sum(axis=(1, 2, 3)) * INPUT_CENTRE / INPUT_UNIT
        unit_in, unit_out = _units(layer is fused[0], layer is scorer.last)
        converted.append(_rounded(weights * unit_out / unit_in, bias * unit_out))
    return tuple(converted)


def from_integers(weights: Weights) -> Scorer:
    """Undo `to_integers`. The normalisations stay folded into the layers."""
    scorer = Scorer()
    scorer.norms = nn.ModuleList(nn.Identity() for _ in LAYERS)
    for layer, (whole, whole_bias, shift) in zip([*scorer.layers, scorer.last], weights, strict=True):
        unit_in, unit_out = _units(layer is scorer.layers[0], layer is scorer.last)
        values = whole.transpose(3, 2, 0, 1) / 2**shift * unit_in / unit_out
        bias = (whole_bias / 2**shift - 0.5) / unit_out
        if layer is scorer.layers[0]:
            bias += values.sum(axis=(1, 2, 3)) * INPUT_CENTRE / INPUT_UNIT
        layer.load_state_dict({"weight": torch.from_numpy(values), "bias": torch.from_numpy(bias)})
    return scorer


def _units(is_first: bool, is_last: bool) -> tuple[int, int]:
    """Return the integers that stand for 1 in a layer's input and output."""
    return INPUT_UNIT if is_first else FEATURE_UNIT, SCORE_UNIT if is_last else FEATURE_UNIT


def _rounded(weights: np.ndarray, bias: np.ndarray) -> LayerWeights:
    # No input can make a sum overflow 31 bits, with a tenth to spare for rounding.
    largest_sum = (LARGEST_FEATURE * np.abs(weights).sum(axis=(1, 2, 3)) + np.abs(bias) + 1).max()
    shift = math.floor(math.log2(min(0.9 * 2**31 / largest_sum, 2**14 / np.abs(weights).max())))
    whole = np.rint(weights.transpose(2, 3, 1, 0) * 2**shift).astype(np.int16, order="C")
    return LayerWeights(whole, np.rint((bias + 0.5) * 2**shift).astype(np.int32), shift)  # the half rounds the shift
