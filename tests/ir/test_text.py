"""The printer, the simplifier as its text shows it, and the verifier."""

from dataclasses import replace
from textwrap import dedent

import pytest

import lazyt
from engine import counting
from lazyt.ir import dtypes, ops, pipeline, verify
from lazyt.ir.errors import InternalError
from lazyt.ir.layout import Layout
from lazyt.ir.program import Edge, Role, Value


def matrix():
    return lazyt.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


def test_graph_and_kernels():
    x = matrix()
    result = (x.t()[1:] * 2.5).sum(1)
    assert lazyt.dump(result) == dedent("""\
        %0: float32[2, 3] = buffer()
        %1: float32[] = scalar(2.5)
        %2: float32[2, 2] = mul(%0.view(shape=(2, 2), strides=(3, 1), offset=1), %1)
        %3: float32[2] = sum(%2.view(shape=(2, 2), strides=(1, 2)), over=(2,))
        return %3
        """)
    assert lazyt.dump(result, stage="kernels") == dedent("""\
        kernel 0: columns
          v1: float32 = %1  # 2.5
          for i0 in range(2):
            v3: float32 = 0
            for r0 in range(2):
              v0: float32 = %0[i0 + 3*r0 + 1]
              v2: float32 = mul(v0, v1)
              v3 += v2
            %3[i0] = v3
        """)


def test_simplify_shares_equal_values_and_drops_exact_casts_but_keeps_x_minus_x():
    x = matrix()
    result = x.exp().double().float() - x.exp()
    assert lazyt.dump(result, stage="graph").count("\n") == 7
    assert lazyt.dump(result, stage="optimized") == dedent("""\
        %0: float32[2, 3] = buffer()
        %1: float32[6] = exp(%0.view(shape=(6,), strides=(1,)))
        %5: float32[6] = sub(%1, %1)
        return %5
        """)


@pytest.mark.parametrize("stage", ["graph", "optimized", "kernels", "llvm", "asm"])
def test_a_dump_runs_nothing_and_is_the_same_for_the_same_program(stage):
    with counting() as grown:
        first, second = (lazyt.dump(matrix().softmax(1), stage=stage) for _ in range(2))
    assert first == second
    assert (grown.kernels_launched, grown.kernels_compiled, grown.plans_built) == (0, 0, 0)


def test_dump_refuses_what_it_does_not_know():
    assert lazyt.dump(matrix()) == "nothing is pending\n"
    with pytest.raises(ValueError, match="unknown stage 'ir'"):
        lazyt.dump(matrix(), stage="ir")
    with pytest.raises(lazyt.DeviceError, match="unknown target 'z80'"):
        lazyt.dump(matrix(), stage="llvm", target="z80")
    with pytest.raises(TypeError, match="dump: expected lazyt tensors"):
        lazyt.dump([1])


SOURCE = Value(0, ops.BUFFER, dtypes.float32, (4,), (), None, Role.HELD)
EDGE = Edge(SOURCE, Layout((4,), (1,)), dtypes.float32)
VALID = Value(1, ops.EXP, dtypes.float32, (4,), (EDGE,), None, Role.WANTED)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"operands": (EDGE, EDGE)}, "takes 1 operands"),
        ({"operands": (EDGE._replace(layout=Layout((4,), (1,), 1)),)}, "stays inside"),
        ({"operands": (EDGE._replace(source=VALID),)}, "comes before"),
        ({"shape": (2, 2)}, "the result's shape"),
        ({"dtype": dtypes.float64}, "right dtypes"),
        ({"op": ops.NOT}, "is defined for float32"),
    ],
)
def test_the_verifier_refuses_an_invalid_value(change, rule):
    verify.verify_program([SOURCE, VALID])
    with pytest.raises(InternalError, match=rule):
        verify.verify_program([SOURCE, replace(VALID, **change)])


def test_the_verifier_refuses_kernels_out_of_order():
    shifted = Edge(VALID, Layout((4,), (-1,), 3), dtypes.float32)
    program = [
        SOURCE,
        VALID,
        Value(2, ops.ADD, dtypes.float32, (4,), (EDGE._replace(source=VALID), shifted), None, Role.WANTED),
    ]
    schedule = pipeline.schedule(program)
    verify.verify_schedule(program, schedule)
    with pytest.raises(InternalError, match="it is stored"):
        verify.verify_schedule(program, schedule._replace(kernels=schedule.kernels[::-1]))
