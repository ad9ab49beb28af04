"""Train a small convolutional network to read scikit-learn's 8x8 handwritten digits.

    pip install ".[examples]"
    python examples/train_digits.py loss.png
    mpiexec -n 2 python examples/train_digits.py loss.png

It prints the accuracy on a fifth of the images, which training never sees, and plots the loss. With several
processes each takes a share of every batch, and they average their gradients.
"""

import argparse
import os
from collections.abc import Iterator

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm

import lazyt
import lazyt.distributed as dist
import lazyt.nn.functional as F
from lazyt import Tensor, nn
from lazyt.utils.data import DataLoader, DistributedSampler, TensorDataset

BATCH_SIZE = 64  # over all processes


def load() -> tuple[TensorDataset, TensorDataset]:
    """The images for training, and those that are held out."""
    digits = load_digits()
    images = digits.images[:, None].astype("float32") / 16
    parts = train_test_split(images, digits.target, test_size=0.2, random_state=0, stratify=digits.target)
    return TensorDataset(*map(lazyt.tensor, parts[::2])), TensorDataset(*map(lazyt.tensor, parts[1::2]))


def network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(model: nn.Module, loader: DataLoader, epochs: int) -> Iterator[float]:
    """Gives the loss of each step."""
    optimizer = lazyt.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = lazyt.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(loader))

    @lazyt.jit
    def step(images: Tensor, labels: Tensor) -> Tensor:
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    for epoch in range(epochs):
        loader.sampler.set_epoch(epoch)
        for images, labels in loader:
            loss = step(images, labels)
            schedule.step()
            if dist.is_initialized():
                dist.all_reduce(loss, dist.ReduceOp.AVG)
            yield loss.item()


@lazyt.no_grad()
def accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    return (model.eval()(images).argmax(1) == labels).float().mean().item()


def plot(losses: list[float], steps_per_epoch: int, title: str) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    epochs = lazyt.tensor(losses).view(-1, steps_per_epoch)
    axes.plot([(n + 0.5) / steps_per_epoch for n in range(len(losses))], losses, alpha=0.35, label="batch")
    axes.plot([n + 0.5 for n in range(len(epochs))], epochs.mean(1).tolist(), "o-C0", label="epoch's mean")
    axes.set(title=title, xlabel="epoch", ylabel="training loss", yscale="log", xlim=(0, len(epochs)))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("plot", nargs="?", default="loss.png", help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    arguments = parser.parse_args(argv)
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")

    rank, size = 0, 1
    if any(name in os.environ for name in ("PMI_RANK", "PMIX_RANK")):  # which mpiexec sets
        dist.init_process_group()
        rank, size = dist.get_rank(), dist.get_world_size()
    lazyt.manual_seed(arguments.seed)
    model = network()
    trained = model if size == 1 else nn.parallel.DistributedDataParallel(model)
    training, held_out = load()
    sampler = DistributedSampler(training, size, rank, seed=arguments.seed)
    loader = DataLoader(training, max(1, BATCH_SIZE // size), sampler=sampler)

    losses = []
    steps = train(trained, loader, arguments.epochs)
    with tqdm(steps, "training", arguments.epochs * len(loader), unit="step", disable=rank != 0) as progress:
        for loss in progress:
            losses.append(loss)
            progress.set_postfix_str(f"loss {loss:.3f}", refresh=False)
    if rank == 0:
        result = f"{accuracy(model, *held_out.tensors):.1%} of {len(held_out)} held-out digits read correctly"
        print(result if size == 1 else f"{result}, after training in {size} processes")
        try:
            plot(losses, len(loader), result).savefig(arguments.plot, dpi=150)
        except (OSError, ValueError) as error:
            parser.error(f"cannot write {arguments.plot}: {error}")


if __name__ == "__main__":
    main()
