"""Which of OpInfo's operator names count, and which ones a command line selects."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

NOT_COUNTED = {
    # lazyt has another stream, so no value could be compared.
    "random": (
        *("rand*", "bernoulli", "multinomial", "normal", "uniform"),
        *("cauchy", "exponential", "geometric", "log_normal", "*_lowrank"),
        *("nn.functional.*dropout*", "nn.functional.fractional_max_pool*", "nn.functional.rrelu"),
    ),
    "uninitialised": ("empty*", "new_empty*", "resize_*"),
    "sparse": ("sparse.*", "to_sparse"),
    # A leading underscore, what only torch.ops reaches, and the prototypes torch.masked and jiterator.
    "private": ("_[!_]*", "torch.*", "*_backward", "slice", "masked.*", "jiterator_*"),
}


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_counted(name: str) -> bool:
    return not any(matches(name, patterns) for patterns in NOT_COUNTED.values())


def selected(names: Iterable[str], pattern: str) -> list[str]:
    """The names that match, with or without their module: `gelu` finds `nn.functional.gelu`."""
    return [name for name in names if matches(name, [pattern, f"*.{pattern}"])]
