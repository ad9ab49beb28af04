"""With `jit` a program must leave the gradients that it leaves without."""

import pytest

import lazyt
from engine import normal

PROGRAMS = []


def program(traces):
    """`traces` is how often the jitted function may run in four calls."""
    return lambda run: PROGRAMS.append(pytest.param(run, traces, id=run.__name__))


def batch(number):
    return lazyt.tensor(normal(3, seed=number))


def learn(w, x):
    loss = (w * x).square().sum()
    loss.backward()
    return loss


@program(1)
def gradients_are_rebound(jit, w):
    @jit
    def step(x):
        w.grad = None
        loss = learn(w, x)
        w.data -= 0.1 * w.grad
        return loss

    return [(step(batch(n)), w.grad) for n in range(4)]


@program(2)
def gradients_accumulate(jit, w):
    step = jit(lambda x: learn(w, x))
    return [(step(batch(n)), w.grad.clone()) for n in range(4)]


@program(1)
def gradients_from_outside_are_read_afresh(jit, w):
    step, found = jit(lambda x: learn(w, x)), []
    for n in range(4):
        given = w.grad = batch(n + 9)
        found.append((step(batch(n)), given, w.grad is given))
    return found


@program(1)
def arguments_get_their_own_gradients(jit, w):
    step, leaves = jit(lambda x: learn(x, w.detach())), [batch(n).requires_grad_() for n in range(4)]
    return [step(x) for x in leaves], [x.grad for x in leaves]


@program(1)
def derivatives_by_an_argument(jit, w):
    @jit
    def slope(x):
        return lazyt.autograd.grad(x.requires_grad_().sin().sum(), x)

    return [slope(batch(n)) for n in range(4)]


@program(2)
def freezing_is_noticed(jit, w):
    other, found = batch(7).requires_grad_(), []
    step = jit(lambda x: learn(w * other, x))
    for n in range(4):
        w.grad = other.grad = None
        other.requires_grad_(n % 2 == 0)
        found.append((step(batch(n)), w.grad, other.grad))
    return found


@program(2)
def hooks_are_noticed(jit, w):
    step, found = jit(lambda x: learn(w, x)), []
    for n in range(4):
        w.grad = None
        if n == 2:
            w.register_hook(lambda g: g * 2)
        found.append((step(batch(n)), w.grad))
    return found


@program(2)
def new_data_is_noticed(jit, w):
    predict, found = jit(lambda x: w.detach() * x), []
    for n in range(4):
        if n == 2:
            w.data = batch(8)
        found.append(predict(batch(n)))
    return found


@program(3)
def results_that_need_gradients_have_their_history(jit, w):
    predict = jit(lambda x: w * x)
    with lazyt.no_grad():
        found = [predict(batch(n)).requires_grad for n in range(2)]
    return found, [(learn(predict(batch(n)), 1), w.grad.clone()) for n in range(2)]


@program(4)
def backward_goes_on_outside(jit, w):
    step = jit(lambda hidden: learn(hidden, 2))
    return [(step(w * batch(n)), w.grad.clone()) for n in range(4)]


@program(4)
def a_write_gives_an_argument_a_history(jit, w):
    fill, found = jit(lambda row: row.copy_(w) is None), []
    for _ in range(4):
        table = lazyt.zeros(2, 3)
        fill(table[1])
        found.append((learn(table, 1), w.grad.clone()))
    return found


@program(1)
def returned_views_know_their_base(jit, w):
    @jit
    def views(x):
        doubled = x * 2
        return x[:2], doubled[1:], doubled

    found = []
    for n in range(4):
        x = batch(n)
        head, tail, doubled = views(x)
        head.add_(w[:2])
        tail.mul_(w[1:])
        found.append((learn(x + doubled, 1), w.grad.clone()))
    return found


@program(1)
def a_selection_stays_lazy(jit, w):
    @jit
    def step(x):
        w.grad = None
        chosen = (w * x)[x > -0.5]
        (chosen - chosen.mean()).square().sum().backward()

    return [(step(batch(n)), w.grad) for n in range(4)]


@program(2)
def a_history_that_can_be_used_again_is_kept(jit, w):
    @jit
    def shifted(x):
        y = w + x
        y.sum().backward()
        return y

    return [(learn(shifted(batch(n)) + w, 1), w.grad.clone()) for n in range(2)]


@program(2)
def writes_through_a_view_reach_the_argument(jit, w):
    @jit
    def patched(hidden):
        hidden[:1] = w[1:2]
        return learn(hidden, 1)

    return [(patched(each), w.grad.clone()) for each in (w * batch(0), (w * batch(1)).detach_())]


@program(2)
def an_argument_keeps_its_new_data(jit, w):
    @jit
    def halve(parameter):
        parameter.data = parameter.data / 2

    return [(halve(w), learn(w, 1), w.grad.clone()) for _ in range(2)]


@program(2)
def an_argument_stays_the_leaf_of_a_result(jit, w):
    predict, inputs = jit(lambda x: x.requires_grad_() * w), [batch(0), batch(1)]
    return [(learn(predict(x), 1), x.grad) for x in inputs]


@program(2)
def an_argument_is_thawed(jit, w):
    step = jit(lambda parameter: learn(parameter.requires_grad_(), 1))
    return [(step(w.requires_grad_(False)), w.requires_grad, w.grad.clone()) for _ in range(2)]


@program(2)
def freezing_in_turns_is_replayed(jit, w):
    other = batch(7).requires_grad_()

    @jit
    def step(x, turn):
        w.grad = other.grad = None
        return learn(w.requires_grad_(turn) * other.requires_grad_(not turn), x)

    w.requires_grad_(False)
    return [(step(batch(n), n % 2 == 0), w.requires_grad, w.grad, other.grad) for n in range(4)]


@program(2)
def a_gradient_keeps_its_new_data(jit, w):
    @jit
    def step():
        w.grad.data = w.grad.data / 2
        return w.grad * 1

    w.grad = batch(0)
    return [(step(), w.grad.clone()) for _ in range(2)]


@program(2)
def an_optimiser_sees_the_gradient_of_an_argument(jit, w):
    image = batch(0)
    optimizer = lazyt.optim.SGD([image], lr=0.1)
    step = jit(lambda x: (learn(x.requires_grad_(), 1), optimizer.step()))
    return [(step(image), image.clone()) for _ in range(2)]


def plain(value):
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return value.tolist() if lazyt.is_tensor(value) else value


@pytest.mark.parametrize(("run", "traces"), PROGRAMS)
def test_jit_changes_nothing(run, traces):
    calls = []

    def counted_jit(function):
        return lazyt.jit(lambda *args: calls.append(None) or function(*args))

    results = [run(jit, batch(5).requires_grad_()) for jit in (counted_jit, lambda function: function)]
    assert plain(results[0]) == plain(results[1])
    assert len(calls) == traces


def test_explain_says_why_there_is_no_replay():
    w = lazyt.ones(3, requires_grad=True)
    predict = lazyt.jit(lambda x: x * w)
    predict(batch(0))
    assert "a backward pass outside may go through it, so it runs without a replay" in str(
        lazyt.explain(predict)
    )
