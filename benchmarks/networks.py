"""Networks that are each written once for PyTorch and lazyt, and a step that trains them.

Every function takes the library's top module as `torch`. Weights and batches come from NumPy, so that both
libraries start from the same numbers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any, Protocol

import numpy as np


class Network(Protocol):
    def model(self, torch: ModuleType) -> Any: ...

    def optimizer(self, torch: ModuleType, parameters: Any) -> Any: ...

    def batch(self, random: np.random.Generator) -> list[np.ndarray]:
        """Inputs, and classes that can be learnt from them."""


@dataclass(frozen=True)
class MLP:
    batch_size: int
    widths: Sequence[int]  # from the inputs to the classes

    def model(self, torch: ModuleType) -> Any:
        layers = [
            layer for pair in pairwise(self.widths) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())
        ]
        return torch.nn.Sequential(*layers[:-1])

    def optimizer(self, torch: ModuleType, parameters: Any) -> Any:
        return torch.optim.Adam(parameters, lr=1e-3)

    def batch(self, random: np.random.Generator) -> list[np.ndarray]:
        classes = random.integers(self.widths[-1], size=self.batch_size)
        inputs = random.standard_normal((self.batch_size, self.widths[0]), np.float32)
        inputs[np.arange(self.batch_size), classes] += 3
        return [inputs, classes]


@dataclass(frozen=True)
class CNN:
    batch_size: int
    side: int
    channels: Sequence[int]  # of the image, and after each halving

    def model(self, torch: ModuleType) -> Any:
        nn, layers = torch.nn, []
        for before, after in pairwise(self.channels):
            convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
            layers += convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)
        features = self.channels[-1] * (self.side >> len(self.channels) - 1) ** 2
        return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 10))

    def optimizer(self, torch: ModuleType, parameters: Any) -> Any:
        return torch.optim.SGD(parameters, lr=5e-3, momentum=0.9, weight_decay=5e-4)

    def batch(self, random: np.random.Generator) -> list[np.ndarray]:
        classes = random.integers(10, size=self.batch_size)
        images = random.standard_normal((self.batch_size, self.channels[0], self.side, self.side), np.float32)
        images[np.arange(self.batch_size), :, classes % self.side] += 2
        return [images, classes]


@dataclass(frozen=True)
class Transformer:
    """A causal language model with norms before each part, as GPT-2."""

    batch_size: int
    length: int
    vocabulary: int
    width: int
    heads: int
    layers: int

    def model(self, torch: ModuleType) -> Any:
        nn, width, heads = torch.nn, self.width, self.heads

        class Block(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
                self.merge = nn.Linear(width, width)
                self.mlp = nn.Sequential(
                    nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
                )

            def forward(self, x: Any) -> Any:
                q, k, v = self.project(x).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
                mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
                x = x + self.merge(mixed.transpose(1, 2).flatten(2))
                return x + self.mlp(x)

        class Embeddings(nn.Module):
            def __init__(self, vocabulary: int, length: int) -> None:
                super().__init__()
                self.tokens = nn.Embedding(vocabulary, width)
                self.positions = nn.Parameter(torch.zeros(length, width))

            def forward(self, tokens: Any) -> Any:
                return self.tokens(tokens) + self.positions

        return nn.Sequential(
            Embeddings(self.vocabulary, self.length),
            *[Block() for _ in range(self.layers)],
            nn.LayerNorm(width),
            nn.Linear(width, self.vocabulary),
            nn.Flatten(0, 1),
        )

    def optimizer(self, torch: ModuleType, parameters: Any) -> Any:
        return torch.optim.AdamW(parameters, lr=1e-3)

    def batch(self, random: np.random.Generator) -> list[np.ndarray]:
        tokens = random.integers(self.vocabulary, size=(self.batch_size, self.length))
        return [tokens, (tokens.reshape(-1) + 1) % self.vocabulary]


class ResNet50:
    """For inference only."""

    def model(self, torch: ModuleType) -> Any:
        nn = torch.nn

        def normed(before: int, after: int, taps: int, stride: int = 1) -> list[Any]:
            return [nn.Conv2d(before, after, taps, stride, taps // 2, bias=False), nn.BatchNorm2d(after)]

        class Block(nn.Module):
            def __init__(self, before: int, width: int, stride: int) -> None:
                super().__init__()
                narrow = [*normed(before, width, 1), nn.ReLU(), *normed(width, width, 3, stride), nn.ReLU()]
                self.body = nn.Sequential(*narrow, *normed(width, 4 * width, 1))
                self.skip = nn.Sequential(*normed(before, 4 * width, 1, stride) * (before != 4 * width))

            def forward(self, x: Any) -> Any:
                return torch.relu(self.body(x) + self.skip(x))

        layers, before = [*normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
        for width, count, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
            layers += Block(before, width, stride), *[Block(4 * width, width, 1) for _ in range(count - 1)]
            before = 4 * width
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 1000))

    def batch(self, random: np.random.Generator) -> list[np.ndarray]:
        return [random.standard_normal((8, 3, 224, 224), np.float32)]


def initialised(network: Network | ResNet50, torch: ModuleType) -> Any:
    """The model, with the same weights in either library."""
    model, random = network.model(torch), np.random.default_rng(0)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            values = random.standard_normal(parameter.shape, np.float32)
            if parameter.ndim > 1:
                values /= math.sqrt(2 * math.prod(parameter.shape[1:]))
            else:
                values = name.endswith("weight") + values / 50  # a norm's factors, or a bias
            parameter.copy_(torch.tensor(values))
    return model


def training_step(network: Network, torch: ModuleType, model: Any) -> Callable[[Any, Any], Any]:
    """A function that trains `model` on a batch, and returns the loss."""
    optimizer = network.optimizer(torch, model.parameters())

    def step(inputs: Any, classes: Any) -> Any:
        with torch.enable_grad():
            loss = torch.nn.functional.cross_entropy(model(inputs), classes)
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step
