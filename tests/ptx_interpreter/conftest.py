"""Fixtures that make PTX, from a few lines or from LLVM IR, and run it on arrays."""

import llvmlite.binding as llvm
import numpy as np
import pytest

from ptx import Memory, Module
from ptx.values import TYPES


def _wrap(body, pointers=2, *, declarations="", limits="", target=80):
    parameters = ", ".join(f".param .u64 pointer{place}" for place in range(pointers))
    loads = "\n".join(f"ld.param.u64 %base{place}, [pointer{place}];" for place in range(pointers))
    return f""".version 8.1
.target sm_{target}
.address_size 64
{declarations}
.visible .entry kernel({parameters}) {limits}
{{
.reg .pred %p<8>;
.reg .b16 %h<8>;
.reg .b32 %r<16>, %thread, %block, %index;
.reg .b64 %d<8>, %base<8>;
mov.u32 %thread, %tid.x;
mov.u32 %block, %ctaid.x;
mov.u32 %index, %ntid.x;
mad.lo.u32 %index, %block, %index, %thread;
{loads}
{body}
ret;
}}"""


def _launch(text, *arguments, blocks=1, threads=64, shared=0, allow_inexact=False, **options):
    memory = Memory()
    module = Module(text, memory, allow_inexact=allow_inexact)
    [kernel] = module.kernels.values()
    arrays, parameters = {}, []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            address = memory.allocate(argument.nbytes)
            memory.write(address, argument)
            arrays[address], argument = argument, np.uint64(address)
        parameters.append(bytes(memoryview(argument)))
    parameters += map(bytes, kernel.parameter_sizes[len(parameters) :])
    report = module.launch(kernel.name, (blocks, 1, 1), (threads, 1, 1), shared, parameters, **options)
    for address, array in arrays.items():
        array[...] = np.frombuffer(memory.read(address, array.nbytes), array.dtype).reshape(array.shape)
    return report


def _evaluate(opcode, result_type, *arrays, extra="", target=90):
    def register(place, size):
        return f"%{'hhrd'[size.bit_length() - 1]}{place + 1}"

    count = len(arrays[0])
    padded = [np.resize(array, count + -count % 256) for array in arrays]
    result = np.zeros(len(padded[0]), TYPES[result_type])
    lines = []
    for place, array in enumerate([*padded, result]):
        size, name = array.itemsize, register(place, array.itemsize)
        lines.append(f"mad.wide.u32 %d0, %index, {size}, %base{place};")
        if array is result:
            sources = ", ".join(register(place, array.itemsize) for place, array in enumerate(arrays))
            lines += [f"{opcode} {name}, {sources}{extra};", f"st.global.b{8 * size} [%d0], {name};"]
        else:
            lines.append(f"ld.global.b{8 * size} {name}, [%d0];")
    text = _wrap("\n".join(lines), len(arrays) + 1, target=target)
    _launch(text, *padded, result, blocks=len(result) // 256, threads=256)
    return result[:count]


def _compile(source, target=80):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = "nvptx64-nvidia-cuda"
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=f"sm_{target}", opt=2)
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    return machine.emit_assembly(module)


@pytest.fixture
def wrap():
    """Makes a kernel of some lines, which find pointers in %base0, %base1... and their place in %index."""
    return _wrap


@pytest.fixture
def launch():
    """Runs a module's one kernel on arrays, which it updates, and on scalars. Missing parameters are zero."""
    return _launch


@pytest.fixture
def evaluate():
    """Applies one instruction to arrays."""
    return _evaluate


@pytest.fixture
def compile_for_gpu():
    return _compile
