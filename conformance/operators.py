"""Runs all the samples of one operator."""

import warnings
from dataclasses import replace

import torch

import lazyt
from conformance import catalogue
from conformance.trial import judge
from conformance.verdicts import Finding, Settings, Verdict


def examine(name: str, settings: Settings) -> list[Finding]:
    warnings.simplefilter("ignore")  # the samples use much that is deprecated
    torch.set_num_threads(1)  # the reference's rounding must not depend on the machine's cores
    lazyt.set_default_device(settings.device)
    findings = []
    for dtype in settings.dtypes:
        for label, call in catalogue.calls(name, dtype, settings.gradients):
            sample = f"{label}: {call}"  # before the call can change its arguments
            findings.append(replace(judge(call, settings), dtype=dtype, sample=sample))
            if findings[-1].verdict is Verdict.MISSING:
                return findings  # the other samples would say the same
    return findings
