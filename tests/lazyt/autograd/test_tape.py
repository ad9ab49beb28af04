"""Programs that must give PyTorch's answers: views, writes, hooks, modes and functions of one's own."""

import gc
import threading
import weakref

import numpy as np
import pytest
import torch

import lazyt
from engine import counting, kernels, normal, same
from lazyt._autograd import engine

PROGRAMS = []
program = PROGRAMS.append


def plain(value):
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return value.detach().cpu().numpy().round(9).tolist() if hasattr(value, "detach") else value


def leaf(library, *shape):
    return library.tensor(normal(*shape, dtype=np.float64), requires_grad=True)


def gradient(result, *inputs):
    result.square().sum().backward()
    return [each.grad for each in inputs]


@program
def chained_views(t, x):
    return gradient(x.t()[1:, ::2].flip(0).reshape(-1) * x[0, 0] + x.view(-1)[:6], x)


@program
def views_that_overlap(t, x):
    windows = x.unfold(1, 3, 1)
    return gradient(windows[:, t.tensor([0, 1, 1])].sum(1) + windows.sum(1) + x[0, :3].expand(3, 3), x)


@program
def writes_through_views(t, x):
    y = x.clone()
    row = y[1]
    y[:, 1] = x[:, 0] * 3
    y[0].mul_(2)
    y.t()[2].add_(x[0, 0])
    return gradient(y + row, x)


@program
def a_write_gives_earlier_views_a_history(t, x):
    y = t.zeros(3, 4, dtype=t.float64)
    row = y[1]
    before = row.requires_grad
    y += x
    y[t.tensor([0, 2]), t.tensor([1, 1])] = x[0, :2]
    return before, row.requires_grad, gradient(y.relu_() + row, x)


@program
def an_overwritten_value_has_a_zero_gradient(t, x):
    return gradient((x * 2).fill_(3), x)


@program
def masks(t, x):
    scale, source = leaf(t), leaf(t, 13)
    y = x.clone().masked_scatter_(x > 0, source)
    return gradient(
        (x[x > 0] * scale).square().log().sum() + y.masked_select(x < 0.5).mean(), x, scale, source
    )


@program
def joined_and_split(t, x):
    first, _, last = t.cat([x, x * 2, x[:, :1]], 1).chunk(3, 1)
    return gradient(first * last, x)


@program
def shapes_changed_in_place(t, x):
    y = (x * 2).t_().unsqueeze_(0)
    y.retain_grad()
    return gradient(y[0, 1] * y.sum(), x, y)


@program
def leaves_that_are_views(t, x):
    strided, repeated = x.detach()[1:, ::2].requires_grad_(), x.detach()[0, :2].expand(2, 2).requires_grad_()
    return gradient(strided * repeated.t(), strided, repeated)


@program
def gradients_of_views(t, x):
    column = x[:, :1]
    return t.autograd.grad((column.t() @ x).square().sum(), (column, x))


@program
def accumulation_keeps_the_tensor_and_the_layout(t, x):
    y = x.detach().t().requires_grad_()
    (first,) = gradient(y.contiguous() * 2, y)
    return gradient(y, y)[0] is first, first, first.stride()


@program
def gradients_do_not_alias(t, x):
    y = leaf(t, 3, 4)
    (x + y).sum().backward()
    x.grad.zero_()
    return x.grad, y.grad


@program
def promotion(t, x):
    narrow = t.ones(4, requires_grad=True)
    (x * narrow * t.arange(4)).sum().backward()
    return narrow.grad.dtype == t.float32, narrow.grad.round(decimals=4), x.grad


@program
def detaching(t, x):
    y = x * 2
    y.data.add_(1)
    cut = (x * 3).detach_()
    return y.detach().requires_grad, cut.is_leaf, y.is_leaf, gradient(y * y.detach() + cut, x)


@program
def new_data(t, x):
    result = x.sum(0)
    x.data = t.ones(4, 3, dtype=t.float64).t()
    return gradient(result + x[0], x)


@program
def new_data_for_a_view(t, x):
    base = x * 2
    rounded = base.t()
    rounded.data = rounded.data.round()
    return base, gradient(rounded[0], x)


@program
def hooks(t, x):
    seen, y = [], (x * 2).view(-1)
    y.register_hook(lambda g: g * 3)
    y.register_hook(seen.append)
    x.register_hook(lambda g: g + 1).remove()
    x.register_post_accumulate_grad_hook(lambda each: seen.append(each.grad))
    y.retain_grad()
    return gradient(y[1:], x, y), seen


@program
def gradients_may_be_written_to(t, x):
    class Reverse(t.autograd.Function):
        forward = staticmethod(lambda ctx, a: a.clone())
        backward = staticmethod(lambda ctx, g: g.neg_())

    other, third = leaf(t, 4), leaf(t, 2)
    other.register_hook(lambda g: g.mul_(2))
    (other.mean() + Reverse.apply(third).mean()).backward()
    return other.grad, third.grad, gradient(x + Reverse.apply(x) / 1, x)


@program
def chosen_inputs(t, x):
    other, unused = leaf(t, 4), leaf(t, 2)
    (x * other).sum().backward(inputs=[other])
    found = t.autograd.grad(x * 2, (x, unused), t.ones_like(x), allow_unused=True)
    return x.grad, other.grad, found, t.autograd.grad(x.sum(), unused, materialize_grads=True)


@program
def higher_orders(t, x):
    (x**4).sum().backward(create_graph=True, inputs=x)
    (second,) = t.autograd.grad(x.grad.sum(), x, create_graph=True)
    return second, t.autograd.grad(second.sum(), x)


@program
def modes(t, x):
    @t.no_grad()
    def doubles():
        yield (x * 2).requires_grad
        with t.enable_grad():
            yield (x * 2).requires_grad

    found = [(each, t.is_grad_enabled()) for each in doubles()]
    for switch in (t.inference_mode(), t.set_grad_enabled(False)):
        with switch:
            found.append(((x * 2).requires_grad, t.is_inference_mode_enabled()))
    with t.no_grad():
        x[0] -= 1
    return found, t.no_grad(lambda: x + 1)().requires_grad, t.is_grad_enabled(), gradient(x, x)


@program
def a_function(t, x):
    class Split(t.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor, ignored):
            powers, signs = (x * factor).exp(), x.sign()
            ctx.save_for_backward(powers, None)
            ctx.mark_non_differentiable(signs)
            ctx.factor, ctx.asked = factor, ctx.needs_input_grad
            return powers, signs, x.t(), "text"

        @staticmethod
        def backward(ctx, of_powers, of_signs, of_view, of_text):
            return of_powers * ctx.saved_tensors[0] * ctx.factor + of_view.t(), None, None

    ignored = leaf(t, 2)
    inner = ignored * 2
    inner.register_hook(lambda g: None)
    powers, signs, _, text = Split.apply(x, 0.5, inner)
    (first,) = t.autograd.grad(powers.sum(), x, create_graph=True)
    return signs.requires_grad, text, first, gradient(first, x, ignored)


@program
def a_function_in_place(t, x):
    class Double(t.autograd.Function):
        @staticmethod
        def forward(x):
            return x.mul_(2)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.mark_dirty(inputs[0])

        @staticmethod
        def backward(ctx, g):
            return g * 5

    y = x.clone()
    return Double.apply(y) is y, gradient(y, x)


@program
def nothing(t, x):
    return gradient(x[:, :0] @ x[:0] + x[:0].exp().sum(), x)


@pytest.mark.filterwarnings("ignore:Using backward")
@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_a_program_agrees_with_pytorch(run):
    assert plain(run(lazyt, leaf(lazyt, 3, 4))) == plain(run(torch, leaf(torch, 3, 4)))


@pytest.mark.parametrize("run", PROGRAMS[:3] + PROGRAMS[5:6], ids=lambda run: run.__name__)
def test_a_program_agrees_on_a_gpu(run, on_gpu):
    assert plain(run(lazyt, leaf(lazyt, 3, 4))) == plain(run(torch, leaf(torch, 3, 4)))


def test_gradients_cross_devices(gpu):
    x, scale = leaf(lazyt, 3), lazyt.tensor(2.0, requires_grad=True)
    (x.cuda() * scale).sum().backward()
    assert (x.grad.device.type, x.grad.tolist(), scale.grad.device.type) == ("cpu", [2, 2, 2], "cpu")


def twice(x):
    result = (x * x).sum()
    result.backward()
    result.backward()


REFUSED = {
    "a leaf Variable": lambda t, x: x.add_(1),
    "a view of a leaf Variable": lambda t, x: x[0].zero_(),
    "second time": lambda t, x: twice(x),
    "scalar outputs": lambda t, x: (x * 2).backward(),
    "does not require grad": lambda t, x: x.detach().sum().backward(),
    "shape": lambda t, x: x.backward(t.ones(2)),
    "not have been used": lambda t, x: t.autograd.grad(x.sum(), leaf(t, 2)),
    "leaf variables": lambda t, x: (x * 2).requires_grad_(False),
    "floating": lambda t, x: t.arange(3).requires_grad_(),
    "numpy": lambda t, x: x.numpy(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_pytorch_refuses_is_refused(words):
    for library in (torch, lazyt):
        with pytest.raises(RuntimeError, match=words):
            REFUSED[words](library, leaf(library, 3, 4))


def test_a_later_write_spoils_no_gradient():
    array = np.array([0.0, 2.0, 3.0], np.float32)
    x, factor = lazyt.ones(2, requires_grad=True), lazyt.tensor([5.0, 7.0])
    shared = lazyt.from_numpy(array)[1:].requires_grad_()
    result = (x * factor * shared * shared).sum()
    factor.zero_()
    array[:] = 0
    result.backward()
    assert (x.grad.tolist(), shared.grad.tolist()) == ([20, 63], [20, 42])


def test_the_gradient_of_an_expanded_view_is_exact_or_refused():
    spread = lazyt.ones(3, requires_grad=True).expand(2, 3)
    assert lazyt.autograd.grad((spread * 2).sum(), spread)[0].tolist() == [[2] * 3] * 2
    with pytest.raises(NotImplementedError, match="elements share memory"):
        lazyt.autograd.grad(spread[0].sum(), spread)


def test_thousands_of_unread_steps_differentiate():
    start = state = lazyt.tensor([1.0, 2.0], requires_grad=True)
    for _ in range(3001):
        state = 7 - state
    state.sum().backward()
    assert (state.tolist(), start.grad.tolist()) == ([6, 5], [-1, -1])


def test_backward_lets_go_of_the_graph_without_the_collector():
    x = lazyt.ones(4, requires_grad=True)
    hidden = x.exp().realize()
    saved, result = weakref.ref(hidden._storage.node), hidden.sum().realize()
    del hidden
    gc.disable()
    try:
        assert saved() is not None
        result.backward()
        x.grad.realize()
        assert saved() is None
    finally:
        gc.enable()


def test_forward_backward_and_the_update_fuse():
    x, data = lazyt.ones(1000, requires_grad=True), lazyt.tensor(normal(1000))
    x.realize()
    with counting() as grown:
        (x * data).tanh().sum().backward()
    assert grown.kernels_launched == 0
    with lazyt.no_grad():
        x -= x.grad
    assert kernels(x) == 1
    np.testing.assert_allclose(x.detach().numpy(), 1 - normal(1000) / np.cosh(normal(1000)) ** 2, atol=1e-6)


def test_the_grad_mode_is_each_threads_own():
    found = []
    with lazyt.no_grad():
        thread = threading.Thread(target=lambda: found.append(lazyt.is_grad_enabled()))
        thread.start()
        thread.join()
    assert found == [True]


def test_a_function_must_return_fitting_gradients():
    class Wrong(lazyt.autograd.Function):
        forward = staticmethod(lambda ctx, x, answer: setattr(ctx, "answer", answer) or x * 1)
        backward = staticmethod(lambda ctx, g: ctx.answer)

    x = lazyt.ones(3, requires_grad=True)
    for answer, words in (((x,), "expected 2 gradients"), ((x[:1], None), "must have the shape")):
        with pytest.raises(RuntimeError, match=words):
            Wrong.apply(x, answer).sum().backward()


def test_a_backward_that_is_once_differentiable_is_not_differentiated_again():
    class Square(lazyt.autograd.Function):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * x)
        backward = staticmethod(
            lazyt.autograd.function.once_differentiable(lambda ctx, g: 2 * g * ctx.saved_tensors[0])
        )

    x = lazyt.ones(2, requires_grad=True)
    (first,) = lazyt.autograd.grad(Square.apply(x).sum(), x, create_graph=True)
    same(first.detach(), np.float32([2, 2]))
    with pytest.raises(RuntimeError, match="once_differentiable"):
        first.sum().backward()


def test_a_tensor_prints_its_history():
    x = lazyt.ones(1, requires_grad=True)
    assert (repr(x), repr(x * 2)) == (
        "tensor([1.], requires_grad=True)",
        "tensor([2.], grad_fn=<MulBackward>)",
    )


def test_what_waits_for_the_end_of_a_pass_outwaits_a_nested_one():
    inner, outer, seen = lazyt.ones(1, requires_grad=True), lazyt.ones(1, requires_grad=True), []
    inner.register_hook(lambda g: engine.when_finished(lambda: seen.append(outer.grad is not None)))
    loss, nested = outer * 2, inner * 3
    loss.register_hook(lambda g: nested.backward())
    loss.backward()
    assert seen == [True]
