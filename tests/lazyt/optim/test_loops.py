"""Whole training loops: with `jit`, without it, and across a checkpoint."""

import gc
import io
from types import SimpleNamespace

import pytest

import lazyt
from engine import counting, normal
from lazyt import nn, optim
from lazyt.ir.graph import Node
from lazyt.optim import lr_scheduler
from lazyt.utils.data import DataLoader, TensorDataset


def start(kind=optim.AdamW, rich=False, **options):
    lazyt.manual_seed(0)
    middle = [nn.BatchNorm1d(16), nn.Dropout(0.2)] if rich else []
    model = nn.Sequential(nn.Linear(8, 16), *middle, nn.ReLU(), nn.Linear(16, 4))
    optimizer = kind(model.parameters(), lr=0.05, **options)
    data = TensorDataset(lazyt.tensor(normal(56, 8)), lazyt.arange(56) % 4)
    scheduler = lr_scheduler.CosineAnnealingLR(optimizer, 20)
    loader = DataLoader(data, 16, shuffle=True)
    return SimpleNamespace(model=model, optimizer=optimizer, scheduler=scheduler, loader=loader, traces=0)


def backward(run, x, y):
    loss = nn.functional.cross_entropy(run.model(x), y)
    loss.backward()
    return loss


def zero_first(run, x, y):
    run.optimizer.zero_grad()
    loss = backward(run, x, y)
    run.optimizer.step()
    return loss


def zero_between(run, x, y):
    loss = nn.functional.cross_entropy(run.model(x), y)
    run.optimizer.zero_grad()
    loss.backward()
    run.optimizer.step()
    return loss


def zero_last(run, x, y, set_to_none=True):
    loss = backward(run, x, y)
    run.optimizer.step()
    run.optimizer.zero_grad(set_to_none)
    return loss


def fill_last(run, x, y):
    return zero_last(run, x, y, set_to_none=False)


def with_closure(run, x, y):
    return run.optimizer.step(lambda: run.optimizer.zero_grad() or backward(run, x, y))


def accumulating_and_clipping(run, x, y):
    run.optimizer.zero_grad()
    losses = [backward(run, *half) for half in zip(x.chunk(2), y.chunk(2), strict=True)]
    nn.utils.clip_grad_norm_(run.model.parameters(), 0.5)
    run.optimizer.step()
    return sum(losses)


def scheduling(run, x, y):
    loss = zero_first(run, x, y)
    run.scheduler.step()
    return loss


def scheduling_first(run, x, y):
    run.scheduler.step()
    return zero_first(run, x, y)


def setting_the_rate(run, x, y):
    run.optimizer.param_groups[0]["lr"] = 0.1
    loss = zero_first(run, x, y)
    run.optimizer.param_groups[0].update(lr=0.2)
    return loss


def stepper(run, body, wrap=lambda step: step):
    def step(x, y):
        run.traces += 1
        return body(run, x, y)

    return wrap(step)


def train(run, step, epochs, between=lambda run, epoch: run.scheduler.step()):
    losses = []
    for epoch in range(epochs):
        losses += [step(x, y) for x, y in run.loader]
        between(run, epoch)
    return [loss.item() for loss in losses]


def traces_while_following_a_plain_loop(body, epochs=3, between=(), **options):
    outcomes = []
    for wrap in (lambda step: step, lazyt.jit):
        run = start(**options)
        losses = train(run, stepper(run, body, wrap), epochs, *between)
        outcomes.append([*losses, float(run.optimizer.param_groups[0]["lr"]), *run.model[-1].bias.tolist()])
    assert outcomes[1] == pytest.approx(outcomes[0], rel=1e-4, abs=1e-6)
    return run.traces


@pytest.mark.parametrize(
    "body",
    [
        zero_first,
        zero_between,
        zero_last,
        with_closure,
        accumulating_and_clipping,
        scheduling,
        scheduling_first,
        setting_the_rate,
    ],
)
def test_jit_traces_once_for_each_size_of_batch(body):
    assert traces_while_following_a_plain_loop(body) == 2


def test_jit_traces_again_when_gradients_come_to_exist():
    assert traces_while_following_a_plain_loop(fill_last) == 3


@pytest.mark.parametrize(("dampening", "traces"), [(0, 2), (0.5, 3)])
def test_jit_with_momentum_batch_norm_and_dropout(dampening, traces):
    options = {"kind": optim.SGD, "rich": True, "momentum": 0.9, "dampening": dampening}
    assert traces_while_following_a_plain_loop(scheduling, **options) == traces


def test_jit_with_gradients_that_accumulate_over_calls():
    outcomes = []
    for wrap in (lambda step: step, lazyt.jit):
        run = start()
        gather, losses = stepper(run, backward, wrap), []
        update = wrap(lambda run=run: run.optimizer.step() or run.optimizer.zero_grad())
        for _ in range(3):
            losses += train(run, gather, 1, lambda *_, update=update: update())
        outcomes.append(losses)
    assert (outcomes[1], run.traces) == (pytest.approx(outcomes[0], rel=1e-4), 3)


def reload(run):
    saved = run.optimizer.state_dict()
    saved["state"] = {n: {"momentum_buffer": -held["momentum_buffer"]} for n, held in saved["state"].items()}
    run.optimizer.load_state_dict(saved)


@pytest.mark.parametrize(
    ("change", "traces"),
    [
        (lambda run: run.optimizer.param_groups[0].update(momentum=0.5, weight_decay=0.2), 2),
        (lambda run: run.optimizer.param_groups[0].update(lr=lazyt.tensor(0.3)), 2),
        (lambda run: run.optimizer.param_groups[0].update(momentum=0), 4),
        (lambda run: run.optimizer.param_groups[0].update(maximize=True), 4),
        (lambda run: run.optimizer.param_groups[0]["params"].pop(), 5),
        (lambda run: run.optimizer.state.clear(), 4),
        (reload, 4),
    ],
)
def test_jit_sees_a_change_from_outside(change, traces):
    between = [lambda run, epoch: epoch == 0 and change(run)]
    options = {"kind": optim.SGD, "momentum": 0.9, "weight_decay": 0.1}
    assert traces_while_following_a_plain_loop(zero_first, 2, between, **options) <= traces


class Signs(optim.Optimizer):
    """Written as for PyTorch, with the rate as a float."""

    def __init__(self, params, lr, counts=None):
        super().__init__(params, {"lr": lr})
        self.counts, self.count = counts, 0

    @lazyt.no_grad()
    def step(self):
        self.count += self.counts == "on itself"
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state.update(step=1, mean=lazyt.zeros_like(parameter))
                state["step"] += self.counts == "in the state"
                state["mean"].mul_(0.5).add_(parameter.grad)
                parameter.sub_(state["mean"].tanh(), alpha=group["lr"] / (state["step"] + self.count))


@pytest.mark.parametrize(
    ("body", "counts", "traces"),
    [
        (zero_first, None, 7),
        (zero_first, "in the state", 12),
        (zero_first, "on itself", 12),
        (scheduling, None, 12),
        (scheduling_first, None, 12),
    ],
)
@pytest.mark.filterwarnings("ignore:jit. step has been traced")
def test_jit_never_freezes_the_numbers_of_a_users_optimizer(body, counts, traces):
    assert traces_while_following_a_plain_loop(body, kind=Signs, counts=counts) == traces


@pytest.mark.parametrize(
    "read",
    [lambda run: run.scheduler.get_last_lr()[0], lambda run: dict(run.optimizer.param_groups[0])["lr"]],
)
def test_jit_never_freezes_a_rate_that_is_returned(read):
    run = start()
    step = lazyt.jit(lambda: run.scheduler.step() or read(run))
    assert [step() == run.optimizer.param_groups[0]["lr"] for _ in range(3)] == [True] * 3


def test_jit_sees_a_write_to_a_rate_that_is_a_tensor():
    weight, rate = lazyt.zeros((), requires_grad=True), lazyt.tensor(1.0)
    weight.grad, optimizer = lazyt.ones(()), optim.SGD([weight], rate)
    step = lazyt.jit(lambda: (rate.mul_(2), optimizer.step()))
    step(), step(), step()
    assert weight.item() == -14


@pytest.mark.parametrize(("kind", "options"), [(optim.AdamW, {}), (Signs, {})])
def test_a_plain_loop_is_flat_in_memory_and_plans_nothing(kind, options):
    run, losses, total = start(kind, rich=True, **options), [], lazyt.zeros(())

    def epochs(count):
        nonlocal total
        with counting() as grown:
            for _ in range(count):
                for x, y in run.loader:
                    losses.append(scheduling(run, x, y).detach())
                    total = total + losses[-1]
        return grown, sum(type(each) is Node for each in gc.get_objects()) - len(losses)

    epochs(2)
    (early, nodes), (late, later_nodes) = epochs(1), epochs(10)
    assert (late.kernels_compiled, late.disk_hits, late.plans_built) == (0, 0, 0)
    assert late.kernels_launched == 10 * early.kernels_launched
    assert later_nodes <= nodes
    assert late.peak_bytes <= early.peak_bytes + 64 * 40  # the losses
    assert total.item() == pytest.approx(sum(loss.item() for loss in losses))


@pytest.mark.parametrize("wrap", [lambda step: step, lazyt.jit])
def test_a_label_out_of_range_is_raised_although_the_loss_is_never_read(wrap):
    run = start()
    step, (x, y) = (
        stepper(run, lambda *arguments: zero_first(*arguments) is None, wrap),
        next(iter(run.loader)),
    )
    step(x, y)
    before = [each.tolist() for each in run.model.parameters()]
    with pytest.raises(IndexError):
        step(x, (y + 1).realize())
    assert [each.tolist() for each in run.model.parameters()] == before
    step(x, y)
    assert {held["step"].item() for held in run.optimizer.state.values()} == {2}


@pytest.mark.parametrize("wrap", [lambda step: step, lazyt.jit])
def test_a_loop_on_a_gpu_never_waits(gpu, wrap):
    model, x, y = nn.Linear(4, 3).cuda(), lazyt.ones(2, 4).cuda(), lazyt.tensor([0, 2]).cuda()
    run = SimpleNamespace(model=model, optimizer=optim.Adam(model.parameters(), 0.1), traces=0)
    step = stepper(run, zero_first, wrap)
    losses = [step(x, y) for _ in range(3)]
    with counting() as grown:
        losses += [step(x, y) for _ in range(3)]
    assert (grown.host_syncs, grown.plans_built, len(model.weight._storage.node.checks) <= 6) == (0, 0, True)
    assert losses[-1].item() < losses[0].item()


@pytest.mark.parametrize("wrap", [lambda step: step, lazyt.jit])
def test_a_resumed_run_has_the_same_losses(wrap):
    whole, file = start(rich=True), io.BytesIO()
    expected = train(whole, stepper(whole, scheduling, wrap), 4)

    first = start(rich=True)
    losses = train(first, stepper(first, scheduling, wrap), 2)
    parts = {name: vars(first)[name].state_dict() for name in ("model", "optimizer", "scheduler")}
    lazyt.save((parts, lazyt.get_rng_state()), file)

    second = start(rich=True)
    parts, random = lazyt.load(io.BytesIO(file.getvalue()))
    for name, saved in parts.items():
        vars(second)[name].load_state_dict(saved)
    lazyt.set_rng_state(random)
    assert losses + train(second, stepper(second, scheduling, wrap), 2) == expected
