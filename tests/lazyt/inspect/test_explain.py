import functools
import inspect
import pkgutil
import re
import types
import warnings
from collections import namedtuple

import numpy as np
import pytest

import lazyt
from engine import counting, kernels, normal, run_python
from lazyt._core import sites


def here():
    return inspect.currentframe().f_back.f_lineno


def data(*shape):
    return lazyt.tensor(normal(*shape))


def test_each_kernel_has_its_lines_costs_readers_and_reason(each_device):
    x, weight, first = data(30, 20), data(20, 10), here()
    hidden = x.exp()
    scores = hidden @ weight
    scores = scores + 1
    result = scores.softmax(1)
    with counting() as grown:
        report = lazyt.explain(result)
    assert (grown.kernels_launched, grown.kernels_compiled, result.is_realized) == (0, 0, False)
    found = [
        (each.form, [line.number - first for line in each.lines], each.bytes, each.flops, each.readers)
        for each in report.kernels
    ]
    assert found == [
        ("map", [1], 4 * 2 * 600, 600, (1,)),
        ("contraction", [2], 4 * (600 + 200 + 300), 2 * 6000, (2,)),
        ("rows", [3, 4], 4 * 2 * 300, 6 * 300 + 30, ()),
    ]
    assert {line.path for each in report.kernels for line in each.lines} == {__file__}
    assert f"test_explain.py:{first + 1}  hidden = x.exp()\n" in str(report)
    assert "not fused with kernel 1: a matrix product reads it many times" in str(report)
    assert kernels(result) == 3


def partial_write(x):
    before = x.clone()
    x[0] = 1
    return x, before


@pytest.mark.parametrize(
    ("program", "reasons"),
    [
        (lambda x: [x.sum(0).sum()], ["its reader folds other dimensions", "it is a result"]),
        (lambda x: [x.exp().view(lazyt.int32) + 1], ["it is viewed as another dtype", "it is a result"]),
        (lambda x: [x[x > 0]], ["a selection is packed in memory", "it is a result"]),
        (
            lambda x: [x.exp()[[1]]],
            ["its reader picks elements by an index or a mask"],
        ),
        (lambda x: [x.long() // x[0].long()], ["it decides a data check"]),
        (lambda x: partial_write(x.exp())[:1], ["a write changes a part of it", "it writes into a tensor"]),
        (partial_write, ["it copies what a write changes, since the old values are still needed"]),
    ],
)
def test_reasons(program, reasons):
    report = lazyt.explain(*program(data(8, 8)))
    found = [each.reason for each in report.kernels]
    assert [reason for reason in found if reason in reasons] == reasons


def test_the_copy_for_a_write_has_the_line_of_that_write():
    written, _ = tensors = partial_write(data(8, 8))
    assert [each.lines[0].text for each in lazyt.explain(*tensors).kernels] == ["x[0] = 1"] * 2
    assert "%2_copy[i0] = v0\n\nkernel 1: map\n  %3 is %2_copy  # in place" in lazyt.dump(
        written, stage="kernels"
    )


def test_no_package_of_operations_passes_for_the_users_code():
    packages = {each.name for each in pkgutil.walk_packages(lazyt.__path__, "lazyt.") if each.ispkg}
    below_tensors = {name for name in packages if name.startswith(("lazyt.ir", "lazyt.backends"))}
    assert packages - below_tensors - sites.PACKAGES == {"lazyt._cli", "lazyt._methods", "lazyt.autograd"}


def test_bytes_count_only_what_is_touched():
    x = data(1000, 50)
    assert lazyt.explain(x[:10] * x[0]).kernels[-1].bytes == 4 * (500 + 50 + 500)
    assert lazyt.explain(x[[4, 5]]).kernels[-1].bytes == 4 * (100 + 100) + 2 * 8
    x[3] = 0
    assert [each.bytes for each in lazyt.explain(x).kernels] == [4 * 50]


def test_a_miss_names_the_nearest_kernel_and_what_differs(tmp_path):
    script = """
        import lazyt
        x = lazyt.tensor([[1.0, 2.0], [3.0, 4.0]])
        note = lambda y: print(lazyt.explain(y).kernels[0].is_cached, lazyt.explain(y).kernels[0].cache_note)
        note(x.tanh() + 1)
        print(lazyt.explain(x.tanh() + 1).kernels[0].key[:8])
        (x.tanh() + 1).realize()
        wide = lazyt.tensor([1.0, 2.0], dtype=lazyt.float64)
        for y in (x.tanh() + 5, wide.tanh() + 1, x[:, 0].tanh() + 1, x.sinh() + 1):
            note(y)
    """
    cold, key, warm, *misses = run_python(script, LAZYT_CACHE_DIR=tmp_path).splitlines()
    assert (cold, warm) == ("False not cached", "True loaded")
    for miss, field in zip(
        misses, ["dtype.*float64.*float32", "strides", "operations.*sinh.*tanh"], strict=True
    ):
        assert re.match(f"False not cached. The nearest is {key}, which differs in {field}", miss)
    assert run_python(script, LAZYT_CACHE_DIR=tmp_path).startswith("True cached on disk\n")


def test_repeated_layers_share_a_paragraph():
    x, weight = data(4, 4), data(4, 4)
    for _ in range(10):
        x = (x @ weight).tanh()
    report = lazyt.explain(x)
    assert len(report.kernels) == 10
    assert str(report).count("\nkernel ") == 2
    assert "runs again as kernels 1, 2, 3, 4, 5, 6 and 2 more" in str(report)


def test_nothing_pending_and_bad_arguments():
    assert (str(lazyt.explain(data(2))), lazyt.explain().kernels) == ("nothing is pending", ())
    with pytest.raises(
        TypeError, match="explain: expected lazyt tensors or one jitted function, but got list"
    ):
        lazyt.explain([data(2)])


def test_source_without_a_file_and_names_with_control_characters():
    scope = {"x": data(2)}
    exec(compile("\ny = x + 1", "/nowhere/a\x1b[2J\udcff.py", "exec"), scope)
    assert "    a\\x1b[2J\\udcff.py:2\n" in str(lazyt.explain(scope["y"]))


Pair = namedtuple("Pair", "keys values")
ONE = np.ones(3, np.float32)


class Opaque:
    __hash__ = object.__hash__

    def __repr__(self):
        raise AssertionError("this could read a tensor")

    def __eq__(self, other):
        raise AssertionError("and this could give one")


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (lambda t: [t(ONE)], lambda t: [t(ONE[:2])], "the shape of x changed from (3,) to (2,)"),
        (lambda t: [t(ONE)], lambda t: [t(ONE).long()], "the dtype of x changed from float32 to int64"),
        (lambda t: [t(ONE)[:2]], lambda t: [t(ONE)[::2]], "the strides of x changed from (1,) to (2,)"),
        (lambda t: [1, 0.0], lambda t: [1, -0.0], "the value of y changed from 0.0 to -0.0"),
        (lambda t: [1, 2, 3], lambda t: [1, 2, t(ONE)], "the type of args[2] changed from int to Tensor"),
        (
            lambda t: [t(ONE), t(ONE)],
            lambda t: [t(ONE)] * 2,
            "the aliasing of y changed from none to being x",
        ),
        (lambda t: [{"a": [1]}], lambda t: [{"a": [1, 2]}], "the length of x['a'] changed from 1 to 2"),
        (lambda t: [Pair(1, "a")], lambda t: [Pair(1, "b")], "the value of x.values changed from 'a' to 'b'"),
        (lambda t: [Opaque()], lambda t: [Opaque()], "x is another Opaque object"),
        (lambda t: [{Opaque(): 1}], lambda t: [{Opaque(): 1}], "the keys of x changed"),
        (lambda t: [slice(1)], lambda t: [slice(10**5000)], "the value of x.stop changed from 1 to <int>"),
        (lambda t: ["a" * 99 + "b" * 99], lambda t: ["a" * 98 + "b" * 100], "the value of x changed"),
        (lambda t: [1], lambda t: [1, 2], "y is new"),
    ],
)
def test_a_retrace_names_the_argument_that_changed(first, second, reason):
    function = lazyt.jit(lambda x, y=None, *rest: lazyt.ones(1))
    for arguments in (first(lazyt.tensor), second(lazyt.tensor)):
        _, line = (function(*arguments), function(*arguments)), here()
    traces = lazyt.explain(function).traces
    assert [(each.call, each.line.number) for each in traces] == [(1, line), (3, line)]
    assert [each.reason.partition(";")[0] for each in traces] == ["it is the first call", reason]


def test_a_retrace_is_compared_with_the_nearest_trace_and_can_blame_a_setting_or_a_place():
    class Model:
        @lazyt.jit
        def step(self, x, factor):
            x.mul_(factor)

    model, x = Model(), lazyt.ones(2, 3)
    for view, factor in [(x[0], 1), (x, 2), (x[0], 3), (x[1], 3)]:
        model.step(view, factor=factor)
    with lazyt.overlap("copy"):
        model.step(x, factor=2)
    report = lazyt.explain(model.step)
    assert [each.reason for each in report.traces[2:]] == [
        "the value of factor changed from 1 to 3 since call 1",
        "the offset of x changed from 0 to 3",
        "overlap('copy') changed from False to True since call 2",
    ]
    assert str(report).startswith("Model.step was traced 5 times in 5 calls\n")
    assert report.kernels[0].lines[0].text == "x.mul_(factor)"


def test_a_function_that_keeps_retracing_warns_once_and_says_what_to_do():
    state = types.SimpleNamespace(total=lazyt.zeros(2))

    def accumulate(x):
        state.total = state.total + x

    cases = [
        (lambda x: x * 2, lazyt.ones, "the shape of x changed .* without jit"),
        (lambda x: lazyt.ones(2) * x, float, "the value of x changed from 7.0 to 8.0. Pass a number"),
        (accumulate, lambda n: lazyt.ones(2), f"test_explain.py:{here() - 5} stayed alive .* in place"),
    ]
    for function, argument, advice in cases:
        jitted = lazyt.jit(function)
        with pytest.warns(UserWarning, match=f"traced 8 times in 8 calls.*{advice}") as caught:
            for n in range(1, 20):
                jitted(argument(n))
        assert [each.filename for each in caught] == [__file__]


def test_the_layers_of_a_model_earn_no_warning_but_a_new_object_at_every_call_does():
    class Layer:
        @lazyt.jit
        def __call__(self, x):
            return x + 1

    layers, x = [Layer() for _ in range(300)], lazyt.ones(1).realize()
    with pytest.warns(UserWarning, match="256 times .* self is another Layer object") as caught:
        for layer in layers:
            layer(x)
    assert len(caught) == 1
    assert (
        len(lazyt.explain(layers[0]).kernels) == len(lazyt.explain(functools.partial(layer, x)).kernels) == 1
    )


def test_a_trace_that_raised_is_the_reason_for_the_next():
    errors = [KeyError()]

    @lazyt.jit
    def fragile(x):
        if errors:
            raise errors.pop()

    with pytest.raises(KeyError):
        fragile(1)
    fragile(1)
    assert lazyt.explain(fragile).traces[1].reason == "the last trace could not be kept: it raised KeyError"


def test_a_jitted_function_is_shown_as_it_last_ran():
    state, counts = lazyt.zeros(8).realize(), []
    step = lazyt.jit(lambda x: state[:4].add_(x) is None)
    for holds_old_values in (False, True, False):
        _ = state.clone() if holds_old_values else None
        step(lazyt.ones(4))
        counts.append(len(lazyt.explain(step).kernels))
    assert counts == [1, 2, 1]


def test_looking_at_a_tensor_inside_a_trace_does_not_capture_it():
    bad, counts = data(2)[lazyt.tensor([9])], []

    @lazyt.jit
    def step(x):
        counts.extend(len(lazyt.explain(each).kernels) for each in (bad, x + 1))
        return x + 1

    assert step(lazyt.ones(1)).tolist() == [2]
    assert counts[0] > 0 and counts[1] == 1


def test_the_reason_is_that_of_the_value_which_the_reader_loads():
    x = data(64, 64)
    report = lazyt.explain(x.exp().sum(0), x.exp().sum(1))
    assert [(each.readers, each.reason) for each in report.kernels] == [
        ((1,), "several readers would each compute it"),
        ((), "it is a result"),
    ]
    assert "results that do not read each other stay apart" in str(lazyt.explain(x + 1, x * 2))


def test_a_few_shapes_among_many_calls_earn_no_warning():
    double = lazyt.jit(lambda x: x * 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = [double(lazyt.ones(1 + call // 10)) for call in range(120)]
    assert len(lazyt.explain(double).traces) == len(results[-1]) == 12
