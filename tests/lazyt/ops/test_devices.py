"""Which devices an operation's tensors may be on, and where its result is."""

import itertools
import operator
import re
from functools import partial

import numpy as np
import pytest

import lazyt
from engine import counting, f32, same
from lazyt import DeviceError
from lazyt._core.tensor_base import Storage
from samples import TABLE
from samples_check import FAMILIES, is_tensor, over
from samples_elementwise import ACTIVATIONS, ARITHMETIC, COMPLEX, FUNCTIONS, LOGIC
from samples_kit import T
from write_forms import FORMS

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("gpu")]

CPU, GPU = lazyt.device("cpu"), lazyt.device("cuda:0")
OTHER = {CPU: GPU, GPU: CPU}
ELEMENTWISE = {row.name for row in ARITHMETIC + FUNCTIONS + LOGIC + COMPLEX + ACTIVATIONS} - {"equal"}
ELEMENTWISE |= {"masked_fill", "max", "min"} | {row.name for row in TABLE if row.is_elementwise}
# These copy between devices, or take only a shape or a dtype from their other tensors.
CROSSING = {"tensor", "as_tensor", "result_type", "Tensor.to", "Tensor.type_as", "Tensor.copy_"}
CROSSING |= {"Tensor.view_as", "Tensor.reshape_as", "Tensor.expand_as", "is_same_size"}
# These treat each tensor by itself.
CROSSING |= {"atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors"}
# Which argument is a value to write, for which a 0-dim CPU tensor will do.
VALUES = {"Tensor.fill_": 1, "index_fill": 3, "index_put": 2, "Tensor.__setitem__": 2}
VALUES |= {"fill": 1, "select_scatter": 1}
# The second argument of these is a subscript, in which a 0-dim tensor may be on any device.
SUBSCRIPTED = {"Tensor.__getitem__", "Tensor.__setitem__", "index_put"}


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else [value]


def tensors_in(value):
    return [leaf for leaf in leaves(value) if is_tensor(leaf)]


def specs_in(sample):
    return [leaf for leaf in leaves([sample.args, sample.kwargs]) if isinstance(leaf, T)]


def works(row, sample, function):
    """Whether the call is valid on one device."""
    args, kwargs = sample.build(lazyt, row.dtypes[0])
    try:
        function(*args, **kwargs)
    except FAMILIES:
        return False
    return True


def kind_of(leaf):
    return (not leaf.shape, 0 in leaf.shape, leaf.dtype) if isinstance(leaf, T) else type(leaf)


def calls_of(row):
    """A valid sample for each way to call the operation and its in-place form, by `kind_of` argument."""
    calls, in_place = {}, getattr(lazyt.Tensor, row.name + "_", None)
    for function, sample in itertools.product(filter(None, [row.function(lazyt), in_place]), row.samples):
        form = (function, *map(kind_of, leaves([sample.args, sample.kwargs])), *sample.kwargs)
        has_tensors = isinstance(sample.args[0], T) if function is in_place else specs_in(sample)
        if has_tensors and form not in calls and works(row, sample, function):
            calls[form] = function, sample
    return list(calls.values())


def entries_of(index):
    return index if isinstance(index, tuple) else (index,)


def is_plain_assignment(row, args):
    """Whether the call is `x[index] = value` with an index that gives a view."""
    if row.name != "Tensor.__setitem__":
        return False
    return not any(isinstance(each, list) or getattr(each, "ndim", 0) for each in entries_of(args[1]))


def numbers_among(row, args):
    """The 0-dim tensors that stand for numbers in an operation that is not elementwise."""
    values = tensors_in(args[VALUES[row.name]]) if row.name in VALUES else []
    positions = tensors_in(args[1]) if row.name in SUBSCRIPTED else []
    return {x for x in values if x.is_cpu and not x.ndim} | {x for x in positions if not x.ndim}


def must_refuse(row, is_in_place, args, tensors):
    if row.name in CROSSING or is_plain_assignment(row, args):
        return False
    if row.name in ELEMENTWISE:
        return any(x.is_cpu and x.ndim for x in tensors) or (is_in_place and args[0].is_cpu)
    return any(x.device != tensors[0].device for x in set(tensors) - numbers_among(row, args))


def placements(count):
    """Each of `count` tensors in turn on another device than the rest, if there is a rest."""
    for home, stranger in itertools.product(OTHER, range(count) if count > 1 else ()):
        yield [OTHER[home] if position == stranger else home for position in range(count)]


def assert_refused(names, call, tensors):
    before = [(x._storage.node, x._access) for x in tensors]
    with counting() as grown, pytest.raises(DeviceError) as caught:
        call()
    operand = r"\w+ \([\d, ]*\) on (cpu|cuda:0)"
    found = re.match(rf"(\w+): expected one device, but got {operand} and {operand}", str(caught.value))
    assert found and found[1].startswith(names) and found[2] != found[3], caught.value
    assert [(x._storage.node, x._access) for x in tensors] == before
    assert grown.kernels_launched == grown.host_syncs == 0


@over([row for row in TABLE if any(specs_in(sample)[1:] for sample in row.samples)])
def test_a_tensor_on_another_device_is_refused_unless_it_stands_for_a_number(row):
    names = (row.name.split(".")[-1].strip("_"), *row.blames)
    for function, sample in calls_of(row):
        for devices in placements(len(specs_in(sample))):
            args, kwargs = sample.build(lazyt, row.dtypes[0], devices)
            tensors, call = tensors_in([args, kwargs]), partial(function, *args, **kwargs)
            try:
                if must_refuse(row, function is not row.function(lazyt), args, tensors):
                    assert_refused(names, call, tensors)
                else:
                    results = tensors_in(call())
                    assert row.name not in ELEMENTWISE or all(x.is_cuda for x in results)
            except BaseException as error:
                error.add_note(f"in {function.__name__} on {devices}: {sample}")
                raise


@pytest.fixture
def devices_used(monkeypatch):
    """The devices of the tensors that are made from now on, even inside an operation."""
    used, initialise = set(), Storage.__init__

    def noting(storage, node):
        used.add(node.device)
        initialise(storage, node)

    monkeypatch.setattr(Storage, "__init__", noting)
    yield used
    lazyt.set_default_device(None)


def is_a_transfer(row, sample):
    """Whether the call asks for a device, or brings data from the host."""
    if row.name in ("Tensor.__getitem__", "Tensor.__setitem__"):
        return any(isinstance(each, list | np.ndarray) for each in entries_of(sample.args[1]))
    movers = ("Tensor.to", "Tensor.type", "Tensor.cpu", "Tensor.new_tensor")
    return row.name in movers or "device" in sample.kwargs


@over([row for row in TABLE if row.samples[0].has(T)])
def test_an_operation_stays_on_its_operands_device_whatever_the_default(row, devices_used):
    for function, sample in calls_of(row):
        if is_a_transfer(row, sample):
            continue
        syncs = {}
        for home, default in OTHER.items():
            args, kwargs = sample.build(lazyt, row.dtypes[0], itertools.repeat(home))
            lazyt.set_default_device(default)
            devices_used.clear()
            with counting() as grown:
                function(*args, **kwargs)
            lazyt.set_default_device(None)
            syncs[home] = grown.host_syncs
            # What the host reads arrives in a CPU tensor.
            assert devices_used - ({CPU} if grown.host_syncs else set()) <= {home}, sample
        assert syncs[GPU] == syncs[CPU], sample


@pytest.mark.parametrize("name", [name for name in FORMS if not name.endswith("_") and name.isidentifier()])
@pytest.mark.parametrize("home", OTHER, ids=str)
def test_out_must_be_on_the_device_of_the_inputs_or_else_chooses_it(name, home):
    form = FORMS[name]
    out = lazyt.ones(form.shape, dtype=form.dtype, device=OTHER[home])
    inputs = [lazyt.ones(form.shape, dtype=form.dtype, device=home) for _ in form.roles]
    if inputs:
        before = out._storage.node
        with pytest.raises(DeviceError, match=r"^\w+: expected one device"):
            form.call(out, *inputs)
        assert out._storage.node is before
    else:
        assert form.call(out) is out and out.device == OTHER[home]


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "logsumexp", "norm", "amax", "any", "all"])
def test_a_0_dim_total_does_not_move_into_out(name):
    x = lazyt.ones(3)
    for shape in ((), (0,)):
        with pytest.raises(DeviceError, match=f"^{name}: "):
            getattr(lazyt, name)(x, dim=0, out=lazyt.empty(shape, device="cuda"))
    with pytest.raises(DeviceError, match=r"^zeros: "):
        lazyt.zeros((), device="cpu", out=lazyt.empty((), device="cuda"))


WITH_A_NUMBER = {
    "operators": lambda x, n: (n - x) * n / (x + n) + x**n + n // x + x % n + (n < x) + (x == n),
    "in place": lambda x, n: x.clone().mul_(n).sub_(n, alpha=2).remainder_(n).clamp_(max=n),
    "out": lambda x, n: lazyt.add(n, x, out=x.new_empty(0)) + lazyt.add(n, n, out=x.new_empty(())),
    "where": lambda x, n: lazyt.where(x > 2, n, x) + lazyt.where(n > 2, x, 7) + lazyt.where(x > 2, n, n),
    "lerp": lambda x, n: lazyt.lerp(x, n, n) + lazyt.lerp(n, x, 0.5) + lazyt.lerp(n, n + 1, x),
    "masked_fill": lambda x, n: x.masked_fill(x > 2, n) + x.masked_fill(n > 2, 1),
    "fills": lambda x, n: x.clone().fill_(n) + x.index_fill(0, x[:1].long(), n),
    "integers": lambda x, n: x.long() // n.long() + (x.int() << n.byte()) + (x.byte() > n.long()),
    "complex": lambda x, n: lazyt.complex(n, x) * lazyt.isclose(x, n),
    "selection": lambda x, n: (x[x > n] * n).sum() + x.index_put((x < n,), n),
}


@pytest.mark.parametrize("name", WITH_A_NUMBER)
@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
def test_a_0_dim_cpu_tensor_acts_on_a_gpu_as_it_does_at_home(name, wrap):
    x, function = lazyt.tensor([1.0, 2.0, 4.0, 8.0]), wrap(WITH_A_NUMBER[name])
    for number in (lazyt.tensor(3.0), lazyt.tensor(2.0)):
        with counting() as grown:
            result = function(x.cuda(), number)
        assert (result.device, grown.host_syncs) == (GPU, 0)
        same(result, WITH_A_NUMBER[name](x, number).numpy())


def test_a_0_dim_cpu_operand_is_cast_and_checked_on_the_gpu():
    x, two, zero = lazyt.tensor([4, 6], device="cuda"), lazyt.tensor(2).byte().realize(), lazyt.tensor(0)
    with counting() as grown:
        results = [x // two, x.clamp(min=two), x.index_fill(0, x[:1] - 4, two), x % zero]
    assert grown.kernels_launched == 0
    assert [result.tolist() for result in results[:3]] == [[2, 3], [4, 6], [2, 6]]
    with pytest.raises(RuntimeError, match="remainder: ZeroDivisionError"):
        results[3].tolist()


def test_the_message_names_both_tensors():
    with pytest.raises(DeviceError) as caught:
        lazyt.ones(2, 3, device="cuda").index_select(0, lazyt.tensor([1]))
    assert str(caught.value) == (
        "index_select: expected one device, but got float32 (2, 3) on cuda:0 and int64 (1,) on cpu. "
        "Move one with .to()."
    )


def test_an_array_operand_is_a_cpu_tensor():
    x = lazyt.ones(2, device="cuda")
    for function in (operator.add, operator.matmul):
        with pytest.raises(DeviceError):
            function(x, f32([1, 2]))
    assert (x + f32(2)).tolist() == [3, 3]


@pytest.mark.parametrize("home", OTHER, ids=str)
def test_assignment_copies_between_devices(home):
    x, row = lazyt.zeros(4, 2, device=home), lazyt.tensor([1, 2], device=OTHER[home])
    x[0] = row
    x[1].copy_(row[1])
    x[lazyt.tensor(2, device=OTHER[home])] = row * 3
    x[3] = f32([7, 8])
    x[[3], range(1)] = f32([9])
    x[np.array([False, True, False, False])] = f32([[4, 5]])
    assert (x.device, x.tolist()) == (home, [[1, 2], [4, 5], [3, 6], [9, 8]])


def test_under_jit_a_0_dim_cpu_index_serves_a_gpu():
    @lazyt.jit
    def swap(x, i, row):
        old = x[i] * 1
        x[i] = row
        return old

    x = lazyt.arange(6, device="cuda").view(3, 2)
    with counting() as grown:
        olds = [swap(x, lazyt.tensor(i), lazyt.tensor([i, i])) for i in (0, -1)]
    assert grown.host_syncs == 0
    assert ([old.tolist() for old in olds], x.tolist()) == ([[0, 1], [4, 5]], [[0, 0], [2, 3], [-1, -1]])


@pytest.mark.parametrize("home", OTHER, ids=str)
def test_a_new_tensor_follows_its_model_unless_told_otherwise(home):
    x = lazyt.ones(3, device=home)
    makers = [partial(getattr(x, f"new_{name}"), 2) for name in ("zeros", "ones", "empty")]
    makers += [
        partial(x.new_full, (2,), 3),
        partial(x.new_tensor, [1]),
        partial(x.new_tensor, x.to(OTHER[home])),
    ]
    makers += [partial(getattr(lazyt, f"{name}_like"), x) for name in ("zeros", "ones", "empty")]
    makers += [partial(lazyt.full_like, x, 3), partial(lazyt.tensor, x), partial(lazyt.as_tensor, x)]
    for make in makers:
        assert (make().device, make(device=OTHER[home]).device) == (home, OTHER[home])


@pytest.mark.parametrize("home", OTHER, ids=str)
def test_a_selection_moves_with_its_true_size(home):
    x, there = lazyt.arange(5.0, device=home), OTHER[home]
    for move in (
        lambda s: s.to(there),
        lambda s: lazyt.tensor(s, device=there),
        lambda s: lazyt.empty(2, device=there).copy_(s),
        lambda s: lazyt.ones_like(s, device=there).cumsum(0) + 2,
    ):
        result = move(x[x > 2])
        assert (result.device, result.sum().item(), result.tolist()) == (there, 7, [3, 4])
    with pytest.raises(DeviceError, match=r"^add: "):
        x[x > 2] + x.to(there)[x.to(there) > 2]


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("dtype", [lazyt.float32, lazyt.float64, lazyt.bfloat16, lazyt.complex64], ids=str)
@pytest.mark.usefixtures("cpu_with_fma")
def test_both_devices_draw_from_one_stream(dtype, wrap):
    draw = wrap(lambda device: [make(300, dtype=dtype, device=device) for make in (lazyt.rand, lazyt.randn)])

    def drawn(*devices):
        lazyt.manual_seed(1)
        return [x.tolist() for device in devices for x in draw(device)]

    assert drawn("cuda", "cpu", "cuda") == drawn("cpu", "cpu", "cpu")
