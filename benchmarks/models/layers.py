"""Layers of common networks. Each entry makes a module, followed by its inputs or their shapes."""

import torch
from torch import nn
from torch.nn import functional


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def convolution(channels, filters, size, window, **options):
    layer = nn.Conv2d(channels, filters, window, padding=window // 2, **options)
    return lambda: (nn.Sequential(layer, nn.ReLU()), (1, channels, size, size))


def linear(rows, inputs, outputs, *activation):
    return lambda: (nn.Sequential(nn.Linear(inputs, outputs), *activation), (rows, inputs))


def attention(heads, queries, keys, width=64):
    shapes = [(1, heads, length, width) for length in (queries, keys, keys)]
    return lambda: (Function(functional.scaled_dot_product_attention), *shapes)


def plain(module, *shapes):
    return lambda: (module, *shapes)


LAYERS = {
    "Convolution 1x1, 256 to 64, 56x56": convolution(256, 64, 56, 1),
    "Convolution 1x1, 512 to 2048, 7x7": convolution(512, 2048, 7, 1),
    "Convolution 3x3, 64, 56x56": convolution(64, 64, 56, 3),
    "Convolution 3x3, 256, 14x14": convolution(256, 256, 14, 3),
    "Convolution 3x3, 512, 7x7": convolution(512, 512, 7, 3),
    "Convolution 3x3, stride 2, 128, 56x56": convolution(128, 128, 56, 3, stride=2),
    "Convolution 7x7, stride 2, 3 to 64, 224x224": convolution(3, 64, 224, 7, stride=2),
    "Convolution, depthwise 3x3, 144, 56x56": convolution(144, 144, 56, 3, groups=144),
    "Convolution, depthwise, stride 2, 96, 112x112": convolution(
        96, 96, 112, 3, groups=96, stride=2
    ),
    "Convolution, 32 groups, 256, 28x28": convolution(256, 256, 28, 3, groups=32),
    "Convolution, transposed, 128 to 64, 28x28": plain(
        nn.ConvTranspose2d(128, 64, 4, 2, 1), (1, 128, 28, 28)
    ),
    "Convolution 1-D, 80 to 384, 3000": plain(nn.Conv1d(80, 384, 3, padding=1), (1, 80, 3000)),
    "Pooling, max 3x3, 64, 112x112": plain(nn.MaxPool2d(3, 2, 1), (1, 64, 112, 112)),
    "Pooling, average 2x2, 128, 56x56": plain(nn.AvgPool2d(2), (1, 128, 56, 56)),
    "Pooling, global, 2048, 7x7": plain(nn.AdaptiveAvgPool2d(1), (1, 2048, 7, 7)),
    "Resizing, bilinear, 64, 56x56": plain(
        nn.Upsample(scale_factor=2, mode="bilinear"), (1, 64, 56, 56)
    ),
    "Resizing, nearest, 64, 56x56": plain(nn.Upsample(scale_factor=2), (1, 64, 56, 56)),
    "Linear 1x768x3072": linear(1, 768, 3072),
    "Linear 16x768x768": linear(16, 768, 768),
    "Linear 128x384x1536, GELU": linear(128, 384, 1536, nn.GELU()),
    "Linear 512x768x768": linear(512, 768, 768),
    "Attention, 12 heads, 128": attention(12, 128, 128),
    "Attention, 6 heads, 1500": attention(6, 1500, 1500),
    "Attention, decoding, 12 heads, 1024": attention(12, 1, 1024),
    "Layer norm 512x768": plain(nn.LayerNorm(768), (512, 768)),
    "Group norm, 32 of 256, 32x32": plain(nn.GroupNorm(32, 256), (1, 256, 32, 32)),
    "Softmax 1024x1024": plain(nn.Softmax(-1), (1024, 1024)),
    "Log-softmax 16x50257": plain(nn.LogSoftmax(-1), (16, 50257)),
    "Arg-max 16x50257": plain(Function(lambda x: x.argmax(-1)), (16, 50257)),
    "Gather, 512 rows of 768": lambda: (nn.Embedding(30_000, 768), torch.randint(30_000, (512,))),
}
