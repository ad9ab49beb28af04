"""Notes which forms of kernel, and which special cases of the compiler, the fused runs reach."""

import contextlib
from unittest import mock

from lazyt._core import switches
from lazyt._core.shortcuts import DECLINED, Shortcut
from lazyt.backends.cpu import gemm, streams
from lazyt.ir import fusion, pipeline
from lazyt.ir.schema import Form
from lazyt.ir.symbolic import hint

_CUT = (Form.ROWS, Form.COLUMNS, Form.CONTRACTION)
_CASES = {
    "banded scan": lambda schema, kernel: schema.is_banded,
    "direct product": lambda schema, kernel: schema.form is Form.CONTRACTION and gemm._plain_store(schema),
    "reversed row": lambda schema, kernel: any(hint(each.strides[-1]) == -1 for each in _moving(kernel)),
    "copy for a write": lambda schema, kernel: kernel.copied_for,
    "map past the cache": lambda schema, kernel: (
        schema.form is Form.MAP and streams.outgrows_cache(schema, tuple(map(hint, kernel.sizes)))
    ),
}


def _name(form, is_cut):
    return "cut " * is_cut + form.name.lower().replace("_", " ")


def _moving(kernel):
    return [argument for argument in kernel.arguments if argument.strides]


KNOWN = [*[_name(form, False) for form in Form], *[_name(form, True) for form in _CUT], *_CASES]
KNOWN += ["join", "sibling", "jit shortcut"]


@contextlib.contextmanager
def watching():
    """Gives a set, which gets the names of what is planned or run on the CPU within the block."""
    reached = set()

    def of_schedule(schedule, program, is_for_cpu):
        for kernel in schedule.kernels if is_for_cpu else ():
            yield _name(kernel.schema.form, kernel.schema.is_cut)
            yield from [name for name, holds in _CASES.items() if holds(kernel.schema, kernel)]

    def spy(owner, name, describe):
        original = getattr(owner, name)

        def watched(*arguments):
            result = original(*arguments)
            if not switches.is_eager:
                reached.update(describe(result, *arguments))
            return result

        return mock.patch.object(owner, name, watched)

    with (
        spy(pipeline, "schedule", of_schedule),
        spy(fusion._Fuser, "_inline_join", lambda is_done, *_: ["join"] * is_done),
        spy(fusion._Fuser, "_store_in_sibling", lambda group, *_: ["sibling"] * bool(group)),
        spy(Shortcut, "run", lambda results, *_: ["jit shortcut"] * (results is not DECLINED)),
    ):
        yield reached
