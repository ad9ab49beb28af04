"""Remove the noise from a photograph and keep its edges, by minimising its total variation.

    pip install ".[examples]"
    python examples/denoise.py photo.jpg result.png --add-noise 0.1

The result shows the picture before and after. The method is Chambolle and Pock's primal-dual iteration for
the least sum of |gradient(image)| + (image - noisy)^2 / (2 * strength).
"""

import argparse
import sys
import time

import numpy as np
from PIL import Image, ImageOps

import lazyt
import lazyt.nn.functional as F
from lazyt import Tensor

STEP = 8**-0.5  # the largest that converges, since the gradient's norm is below the root of 8


def gradient(image: Tensor) -> tuple[Tensor, Tensor]:
    """The differences to the pixel below and to the pixel on the right, which are 0 at the border."""
    down, right = image[:, 1:] - image[:, :-1], image[:, :, 1:] - image[:, :, :-1]
    return F.pad(down, (0, 0, 0, 1)), F.pad(right, (0, 1))


def divergence(down: Tensor, right: Tensor) -> Tensor:
    return down - F.pad(down[:, :-1], (0, 0, 1, 0)) + right - F.pad(right[:, :, :-1], (1, 0))


@lazyt.jit
def iterate(
    noisy: Tensor, strength: float, image: Tensor, ahead: Tensor, down: Tensor, right: Tensor
) -> tuple[Tensor, ...]:
    """One step. `down` and `right` are the dual field, which points across edges and is at most 1 long."""
    down, right = (old + STEP * slope for old, slope in zip((down, right), gradient(ahead), strict=True))
    length = (down**2 + right**2).sum(0).sqrt().clamp(min=1)  # over the colours, so that they share edges
    down, right = down / length, right / length
    new = (strength * (image + STEP * divergence(down, right)) + STEP * noisy) / (strength + STEP)
    return new, 2 * new - image, down, right


def denoise(noisy: Tensor, strength: float, steps: int) -> Tensor:
    """`noisy` is (colours, rows, columns)."""
    state = noisy, noisy, lazyt.zeros_like(noisy), lazyt.zeros_like(noisy)
    for _ in range(steps):
        state = iterate(noisy, strength, *state)
    return state[0]


def decibels(image: Tensor, original: Tensor) -> float:
    """The peak signal-to-noise ratio."""
    return -10 * (image - original).square().mean().log10().item()


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photo", help="any picture that Pillow reads")
    parser.add_argument("result", help="the picture to write")
    parser.add_argument(
        "--strength", type=float, default=0.12, help="about the noise's deviation (default: 0.12)"
    )
    parser.add_argument("--steps", type=int, default=100, help="default: %(default)s")
    parser.add_argument(
        "--add-noise", type=float, default=0, help="a deviation, where black is 0 and white 1"
    )
    arguments = parser.parse_args(argv)
    if not all(number >= 0 for number in (arguments.strength, arguments.steps, arguments.add_noise)):
        parser.error("--strength, --steps and --add-noise must be at least 0")
    try:
        with Image.open(arguments.photo) as file:
            pixels = np.asarray(ImageOps.exif_transpose(file).convert("RGB"))
    except OSError as error:
        parser.error(f"cannot read {arguments.photo}: {error}")

    original = lazyt.tensor(pixels).permute(2, 0, 1).contiguous() / 255
    lazyt.manual_seed(0)
    noisy = (original + arguments.add_noise * lazyt.randn_like(original)).realize()
    start = time.perf_counter()
    image = denoise(noisy, arguments.strength, arguments.steps)
    print(f"{arguments.steps} steps in {time.perf_counter() - start:.1f} s", file=sys.stderr)
    if arguments.add_noise:
        print(f"signal to noise: from {decibels(noisy, original):.1f} to {decibels(image, original):.1f} dB")

    both = (lazyt.cat([noisy, image], 2).clamp(0, 1) * 255).round().to(lazyt.uint8)
    try:
        Image.fromarray(both.permute(1, 2, 0).numpy()).save(arguments.result)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {arguments.result}: {error}")


if __name__ == "__main__":
    main()
