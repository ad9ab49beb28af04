"""LLVM compiles the same IR for this CPU and for a GPU, and the interpreter must give the CPU's bits."""

import ctypes
import re

import numpy as np
import pytest

from lazyt.backends.cpu.target import host
from lazyt.backends.cpu.toolchain import Library, compile_object

THREADS = 256
ROW_BYTES = 64  # of each operand and each result, in a thread

# In these, T is the type, B the type of its comparisons, and N its bits. `#3` is 3 in every lane, `{i8}` is
# i8 in every lane, and %a, %b and %c are arbitrary. A case gives the last value that it defines.
_SAFE_DIVISOR = "%odd = or T %b, #1; %d = and T %odd, #-3"
INTEGER_CASES = [
    *(f"%r = {name} T %a, %b" for name in ("add", "sub", "mul", "and", "or", "xor")),
    *(f"{_SAFE_DIVISOR}; %r = {name} T %a, %d" for name in ("sdiv", "udiv", "srem", "urem")),
    *(f"%r = {name} T %a, #7" for name in ("sdiv", "udiv", "srem", "urem", "shl", "ashr", "lshr")),
    *(f"%n = urem T %b, #N; %r = {name} T %a, %n" for name in ("shl", "ashr", "lshr")),
    *(f"%p = icmp {name} T %a, %b; %r = select B %p, T %b, T %c" for name in ("eq", "slt", "ule", "sge")),
    *(f"%r = call T @llvm.{name}(T %a, T %b)" for name in ("smin", "umax", "sadd.sat", "usub.sat")),
    *(f"%r = call T @llvm.{name}(T %a, i1 0)" for name in ("abs", "ctlz", "cttz")),
    *(f"%r = call T @llvm.{name}(T %a)" for name in ("ctpop", "bitreverse")),
    *(f"%r = call T @llvm.{name}(T %a, T %b, T %c)" for name in ("fshl", "fshr")),
    "%p = icmp slt T %a, %b; %q = icmp ult T %a, %c; %x = xor B %p, %q; %r = sext B %x to T",
    "%p = trunc T %a to B; %q = trunc T %b to B; %x = trunc T %c to B; %s = select B %p, B %q, B %x;"
    "%r = zext B %s to T",
    "%m = mul T %a, %b; %r = add T %m, %c",
    "%s = lshr T %a, #3; %r = and T %s, #7",
    "%s = shl T %a, #2; %r = ashr T %s, #5",
    *(
        f"%x = {extend} T %a to {{iW}}; %y = {extend} T %b to {{iW}}; %r = mul {{iW}} %x, %y"
        for extend in ("sext", "zext")
    ),
]
NARROW_INTEGER_CASES = [
    f"%r = {name} T %a to {{{target}}}" for name in ("sitofp", "uitofp") for target in ("float", "double")
]
VECTOR_CASES = [
    "%r = shufflevector T %a, T %b, <4 x i32> <i32 1, i32 2, i32 0, i32 3>",
    "%e = extractelement T %a, i32 1; %r = insertelement T %b, E %e, i32 0",
    "%i = and i32 %thread, 1; %e = extractelement T %a, i32 %i; %r = insertelement T %b, E %e, i32 %i",
]
_RELATIONS = [
    "oeq",
    "one",
    "olt",
    "ole",
    "ogt",
    "oge",
    "ord",
    "ueq",
    "une",
    "ult",
    "ule",
    "ugt",
    "uge",
    "uno",
]
FLOAT_CASES = [
    *(f"%r = {name} T %a, %b" for name in ("fadd", "fsub", "fmul")),
    *(f"%p = fcmp {name} T %a, %b; %r = zext B %p to {{i32}}" for name in _RELATIONS),
    *(f"%r = call T @llvm.{name}(T %a)" for name in ("fabs", "floor", "ceil", "trunc", "rint")),
    *(f"%r = call T @llvm.{name}(T %a, T %b)" for name in ("copysign", "minimum", "maximum")),
    "%r = fneg T %a",
    "%r = fdiv T %a, %b",
    "%r = fdiv T #1.0, %b",
    "%r = call T @llvm.sqrt(T %a)",
    *(f"%r = call {{{to}}} @llvm.fpto{sign}i.sat(T %a)" for sign in "su" for to in ("i8", "i32", "i64")),
]
WIDE_FLOAT_CASES = [
    "%r = call T @llvm.round(T %a)",
    "%r = call T @llvm.fma(T %a, T %b, T %c)",
    "%m = fmul T %a, %b; %n = fneg T %m; %r = call T @llvm.fma(T %a, T %b, T %n)",
]
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}


def cases_of(element, lanes):
    if element in FLOATS:
        cases = FLOAT_CASES + WIDE_FLOAT_CASES * (element != "half")
        cases += {"half": ["%r = fpext T %a to {float}"], "double": ["%r = fptrunc T %a to {float}"]}.get(
            element, ["%r = fpext T %a to {double}", "%r = fptrunc T %a to {half}"]
        )
    elif element == "i128":  # whose division the CPU would leave to a library
        cases = [case for case in INTEGER_CASES if not re.search(r"(div|rem) T %a", case)]
    else:
        cases = INTEGER_CASES + NARROW_INTEGER_CASES
    return cases + VECTOR_CASES * (lanes > 1)


def expand(case, element, lanes):
    """The case's lines, and the type of its result."""

    def vector(name):
        return name if lanes == 1 else f"<{lanes} x {name}>"

    bits = int(element[1:]) if element not in FLOATS else 0
    case = case.replace("#N", f"#{bits}").replace("iW", f"i{2 * bits}")
    case = re.sub(r"\{(\w+)\}", lambda match: vector(match[1]), case)
    case = re.sub(r"#([-.\d]+)", r"\1" if lanes == 1 else rf"splat ({element} \1)", case)
    case = re.sub(r"\b[TBE]\b", lambda m: {"T": vector(element), "B": vector("i1"), "E": element}[m[0]], case)
    last = case.split(";")[-1]
    result = re.search(r" to (.*)", last) or re.search(r"select .*?, (.*?) %", last)
    result = (result or re.search(r"= \w+ (<.*?>|\w+)", last))[1]
    return case.replace(";", "\n"), f"<4 x {element}>" if "shufflevector" in last else result


def body_of(cases, element, lanes):
    """IR that does one thread's work, and the type of each case's result."""
    type = element if lanes == 1 else f"<{lanes} x {element}>"
    lines, results = [], []

    def row(pointer, number):
        return f"getelementptr [{THREADS} x [{ROW_BYTES} x i8]], ptr {pointer}, i32 {number}, i32 %thread"

    for number, name in enumerate("abc"):
        lines += [f"%at.{name} = {row('%in', number)}", f"%{name} = load {type}, ptr %at.{name}, align 16"]
    for number, case in enumerate(cases):
        text, result = expand(case, element, lanes)
        text += f"\n%at = {row('%out', number)}\nstore {result} %r, ptr %at, align 16"
        lines.append(re.sub(r"%(?!(?:[abc]|out|thread)\b)(\w+)", rf"%\1.{number}", text))
        results.append(result)
    return "\n".join(lines), results


def operands_of(element):
    """Arbitrary bits, numbers of every size, and each pair of edge values."""
    rng = np.random.default_rng(0)
    dtype = np.dtype(FLOATS.get(element) or f"i{min(int(element[1:]), 64) // 8}")
    shape = (3, THREADS, ROW_BYTES // dtype.itemsize)
    operands = np.frombuffer(rng.bytes(3 * THREADS * ROW_BYTES), dtype).reshape(shape).copy()
    if element in FLOATS:
        info = np.finfo(dtype)
        operands[:, ::2] = rng.normal(0, 30, shape)[:, ::2]
        edges = [0.0, -0.0, 0.5, -2.5, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal, -info.tiny]
    else:
        operands[:, ::2] >>= rng.integers(0, 8 * dtype.itemsize, shape, dtype)[:, ::2]
        edges = [0, 1, -1, 7, np.iinfo(dtype).min, np.iinfo(dtype).max]
    pairs = np.array(np.meshgrid(*[np.array(edges, dtype)] * 2)).reshape(2, -1, 1)
    operands[:2, : pairs.shape[1]] = pairs
    return operands


def aligned_zeros(shape):
    spare = np.zeros(np.prod(shape) + 16, np.uint8)
    return spare[-spare.ctypes.data % 16 :][: np.prod(shape)].reshape(shape)


def run_on_cpu(body, operands, case_count):
    source = f"define void @thread(ptr %in, ptr %out, i32 %thread) {{\n{body}\nret void\n}}"
    library = Library(compile_object(source, host()), ["thread"])
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)(
        library.address("thread")
    )
    inputs, outputs = aligned_zeros((3, THREADS, ROW_BYTES)), aligned_zeros((case_count, THREADS, ROW_BYTES))
    inputs[:] = operands.view(np.uint8)
    for thread in range(THREADS):
        function(inputs.ctypes.data, outputs.ctypes.data, thread)
    return outputs


@pytest.mark.parametrize("target", [75, 90])
@pytest.mark.parametrize(
    ("element", "lanes"),
    [(element, 1) for element in ("i8", "i16", "i32", "i64", "i128", *FLOATS)]
    + [("i8", 4), ("i16", 2), ("i32", 2), ("half", 2), ("float", 4)],
)
def test_ir_gives_the_same_bits(compile_for_gpu, launch, element, lanes, target):
    if element in FLOATS and not (host().features.fma and host().features.float16_casts):
        pytest.skip("this CPU would need a library for fma or float16")
    cases, operands = cases_of(element, lanes), operands_of(element)
    body, results = body_of(cases, element, lanes)
    expected = run_on_cpu(body, operands, len(cases))
    text = compile_for_gpu(
        f"""define ptx_kernel void @kernel(ptr noalias %in, ptr noalias %out) {{
        %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        {body}
        ret void
        }}""",
        target,
    )
    actual = np.zeros_like(expected)
    launch(text, operands, actual, threads=THREADS)
    wrong = []
    for case, result, ours, theirs in zip(cases, results, actual, expected, strict=True):
        if dtype := FLOATS.get(result.strip(">").split()[-1]):  # one NaN is as good as another
            for values in (ours.view(dtype), theirs.view(dtype)):
                values[np.isnan(values)] = np.nan
        if (ours != theirs).any():
            wrong.append((case, np.flatnonzero((ours != theirs).any(axis=1))[:3]))
    assert not wrong


@pytest.mark.parametrize("name", ["udiv", "urem"])
def test_the_loop_that_llvm_writes_for_i128_division(compile_for_gpu, launch, name):
    body, _ = body_of([f"%d = or T %b, #1; %r = {name} T %a, %d"], "i128", 1)
    thread = "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"
    text = compile_for_gpu(f"define ptx_kernel void @k(ptr %in, ptr %out) {{\n{thread}\n{body}\nret void\n}}")
    operands, results = operands_of("i128"), np.zeros((THREADS, ROW_BYTES), np.uint8)
    launch(text, operands, results, threads=THREADS)
    for rows in zip(*operands[:2], results, strict=True):
        a, b, result = (int.from_bytes(row.tobytes()[:16], "little") for row in rows)
        assert result == divmod(a, b | 1)[name == "urem"]
