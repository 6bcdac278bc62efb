"""Whole models with seeded weights, so that both halves of the benchmark build the same ones."""

import torch
from torch import nn


class Residual(nn.Sequential):
    def forward(self, x):
        return torch.relu(x + super().forward(x))


def _convolution(inputs, outputs, window=3, stride=1):
    layer = nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _stage(inputs, width):
    block = Residual(_convolution(width, width), nn.ReLU(), _convolution(width, width))
    return nn.Sequential(_convolution(inputs, width, stride=2), nn.ReLU(), block)


def _residual_network():
    stem = _convolution(3, 64, window=7, stride=2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 1000)
    return nn.Sequential(*stem, _stage(64, 128), _stage(128, 256), *head)


def _encoder():
    options = {"activation": "gelu", "batch_first": True}
    return nn.Sequential(*(nn.TransformerEncoderLayer(384, 12, 1536, **options) for _ in range(2)))


# With the shape of its input.
NETWORKS = {
    "encoder": (_encoder, (8, 128, 384)),
    "residual": (_residual_network, (8, 3, 224, 224)),
}


def network(name):
    torch.manual_seed(0)
    return NETWORKS[name][0]().eval().requires_grad_(False)
