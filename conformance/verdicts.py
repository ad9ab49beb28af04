"""What a run is asked to do, and what it finds."""

from dataclasses import dataclass
from enum import Enum


class Verdict(Enum):
    """Worst first: an operator gets the worst verdict of its samples."""

    WRONG = "WRONG"
    RAISES = "raises"
    MISSING = "missing"
    UNSUPPORTED = "unsupported"
    DIFFERS = "differs deliberately"
    PASSES = "passes"
    UNTESTED = "no samples"  # PyTorch has none in these dtypes, refuses them itself, or has no gradient

    @property
    def is_failure(self) -> bool:
        return self in (Verdict.WRONG, Verdict.RAISES)


@dataclass(frozen=True)
class Settings:
    dtypes: tuple[str, ...] = ("float32", "int64")
    device: str = "cpu"  # lazyt's. PyTorch always runs on the CPU.
    layouts: bool = False  # whether a result's strides and aliasing count too
    timeout: float = 300  # seconds for one operator
    gradients: bool = False  # whether the inputs require gradients, and those are compared too


VALUES = Settings()
GRADIENTS = Settings(("float64",), gradients=True)


@dataclass(frozen=True)
class Finding:
    """The verdict on one sample. Text only, since it crosses between processes."""

    verdict: Verdict
    reason: str = ""
    detail: str = ""  # a traceback, or the whole of a mismatch
    dtype: str = ""
    sample: str = ""


def worst(findings: list[Finding]) -> Finding:
    """The first finding with the worst verdict."""
    order = list(Verdict)
    return min(findings, key=lambda each: order.index(each.verdict), default=Finding(Verdict.UNTESTED))
