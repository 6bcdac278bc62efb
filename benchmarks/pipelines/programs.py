"""Three image pipelines in PyTorch, on 4 megapixels. Each input has the margin that it needs."""

import torch

HEIGHT, WIDTH = 1536, 2560
GAUSSIAN = (0.036, 0.109, 0.213, 0.266, 0.213, 0.109, 0.036)


def gray_of(image):
    return 0.299 * image[0] + 0.587 * image[1] + 0.114 * image[2]


def weighted(weights, terms):
    first, *others = (weight * term for weight, term in zip(weights, terms, strict=True))
    return sum(others, first)


def neighbours(plane):
    """By their row and column in a window of 3x3."""
    height, width = (size - 2 for size in plane.shape)
    return {(y, x): plane[y : y + height, x : x + width] for y in range(3) for x in range(3)}


def box_sum(plane):
    first, *others = neighbours(plane).values()
    return sum(others, first)


class Blur(torch.nn.Module):
    shape = (HEIGHT + 2, WIDTH + 2)

    def forward(self, image):
        rows = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) / 3
        return (rows[:-2] + rows[1:-1] + rows[2:]) / 3


class Unsharp(torch.nn.Module):
    shape = (3, HEIGHT + 6, WIDTH + 6)

    def forward(self, image):
        gray = gray_of(image)
        columns = weighted(GAUSSIAN, [gray[y : y + HEIGHT] for y in range(7)])
        blurred = weighted(GAUSSIAN, [columns[:, x : x + WIDTH] for x in range(7)])
        centre = gray[3:-3, 3:-3]
        return (2 * centre - blurred) / centre * image[:, 3:-3, 3:-3]


class Harris(torch.nn.Module):
    shape = (3, HEIGHT + 4, WIDTH + 4)

    def forward(self, image):
        g = neighbours(gray_of(image))
        dx = (g[0, 2] - g[0, 0] + 2 * (g[1, 2] - g[1, 0]) + g[2, 2] - g[2, 0]) * (1 / 12)
        dy = (g[2, 0] - g[0, 0] + 2 * (g[2, 1] - g[0, 1]) + g[2, 2] - g[0, 2]) * (1 / 12)
        xx, yy, xy = box_sum(dx * dx), box_sum(dy * dy), box_sum(dx * dy)
        trace = xx + yy
        return xx * yy - xy * xy - 0.04 * trace * trace


PIPELINES = {"blur": Blur, "unsharp": Unsharp, "harris": Harris}


def exported(name):
    module = PIPELINES[name]()
    return torch.export.export(module, (torch.empty(module.shape),))
