"""The operators that run other graphs: branches, loops, and the random draws that a checkpoint repeats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

import torch
from torch import fx
from torch._guards import detect_fake_mode
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx import Node

from lazyt._dynamo.examples import example, tensors_of


def _cond(
    if_true: Callable[..., Any], if_false: Callable[..., Any], test: Any, operands: Sequence[Any]
) -> Any:
    return (if_true if test else if_false)(*operands)


def _while_loop(
    test: Callable[..., Any], body: Callable[..., Any], carried: Any, fixed: Sequence[Any]
) -> Any:
    while test(*carried, *fixed):
        carried = body(*carried, *fixed)
    return carried


def _draw(body: Callable[..., Any], *operands: Any) -> Any:
    return torch.get_rng_state(), body(*operands)


def _draw_again(body: Callable[..., Any], state: Any, *operands: Any) -> Any:
    with torch.random.fork_rng([]):
        torch.set_rng_state(state)
        return body(*operands)


# Each takes its compiled graphs, and then its operands.
RUNNERS: dict[Any, Callable[..., Any]] = {
    torch.ops.higher_order.cond: _cond,
    torch.ops.higher_order.while_loop: _while_loop,
    run_and_save_rng_state: _draw,
    run_with_rng_state: _draw_again,
}


def add_examples(graph: fx.Graph) -> None:
    """AOTAutograd wraps a checkpoint's draws after it has traced them, and records no examples."""
    for node in graph.nodes:
        if node.target in (run_and_save_rng_state, run_with_rng_state):
            is_first = node.target is run_and_save_rng_state
            (op, *args), kwargs = fx.map_arg((node.args[0 if is_first else 1 :], node.kwargs), example)
            with detect_fake_mode([tensor for each in graph.nodes for tensor in tensors_of(each)]):
                result = op(*args, **kwargs)
            node.meta["val"] = (None, result) if is_first else result


def bodies_and_operands(module: fx.GraphModule, node: Node) -> tuple[list[fx.GraphModule], list[Any]]:
    if node.target is run_and_save_rng_state:
        body, operands = _alone(node, node.args, example(node)[1])
        return [body], operands
    if node.target is run_with_rng_state:
        body, operands = _alone(node, node.args[1:], example(node))
        return [body], [node.args[0], *operands]
    bodies = [
        each
        for each in node.args
        if isinstance(each, Node) and each.op == "get_attr" and not tensors_of(each)
    ]
    return [getattr(module, each.target) for each in bodies], [
        each for each in node.args if each not in bodies
    ]


def _alone(node: Node, call: Sequence[Any], result: Any) -> tuple[fx.GraphModule, list[Node]]:
    """A graph of just the operator that `node` wraps, and its inputs."""
    graph, (op, *args) = fx.Graph(), call
    inputs: dict[Node, Node] = {}

    def placeholder(source: Node) -> Node:
        if source not in inputs:
            inputs[source] = graph.placeholder(f"input_{len(inputs)}")
            inputs[source].meta["val"] = example(source)
        return inputs[source]

    def produced(value: Node, expected: Any) -> Any:
        value.meta["val"] = expected
        if not isinstance(expected, tuple | list):
            return value
        return [produced(graph.call_function(getitem, (value, n)), each) for n, each in enumerate(expected)]

    graph.output(
        produced(graph.call_function(op, *fx.map_arg((tuple(args), node.kwargs), placeholder)), result)
    )
    return fx.GraphModule({}, graph), list(inputs)
