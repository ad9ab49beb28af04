"""The entry points for graphs of kernel nodes."""

import ctypes
from ctypes import POINTER, c_size_t, c_uint, c_ulonglong, c_void_p
from dataclasses import dataclass, field

from stand_in.abi import Handle, HandleOut, entry, require
from stand_in.kernels import Launch
from stand_in.memory import require_room
from stand_in.state import Context, Stream


class NodeParameters(ctypes.Structure):
    """`CUDA_KERNEL_NODE_PARAMS_v2`."""

    _fields_ = (
        ("function", Handle),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("parameters", POINTER(c_void_p)),
        ("extra", c_void_p),
        ("kernel", Handle),
        ("context", Handle),
    )

    def launch(self, stand_in):
        sizes = tuple(self.grid), tuple(self.block), self.shared_bytes
        return Launch(stand_in, self.function, *sizes, self.parameters, self.extra)


@dataclass(eq=False)
class Node:
    context: Context
    launch: Launch
    depth: int  # the length of the longest path to it


@dataclass(eq=False)
class Graph:
    context: Context
    nodes: dict = field(default_factory=dict)  # by handle


@dataclass(eq=False)
class Executable:
    context: Context
    launches: dict  # by node, in the order in which they run


@entry(10000)
def cuGraphCreate(stand_in, handle: HandleOut, flags: c_uint):
    require(flags == 0, "the flags must be 0")
    handle[0] = stand_in.register(Graph(stand_in.current()))


@entry(12000)
def cuGraphAddKernelNode(
    stand_in,
    handle: HandleOut,
    graph: Handle,
    dependencies: POINTER(Handle),
    count: c_size_t,
    parameters: POINTER(NodeParameters),
):
    graph, before = stand_in.find(Graph, graph), [dependencies[i] for i in range(count)]
    require(len(graph.nodes.keys() & before) == count, "a dependency is repeated or not in the graph")
    depth = max((graph.nodes[each].depth + 1 for each in before), default=0)
    node = Node(graph.context, parameters[0].launch(stand_in), depth)
    handle[0] = stand_in.register(node)
    graph.nodes[handle[0]] = node


@entry(11040)
def cuGraphInstantiateWithFlags(stand_in, handle: HandleOut, graph: Handle, flags: c_ulonglong):
    graph = stand_in.find(Graph, graph)
    require(flags == 0, "the stand-in lacks these flags")
    require_room(stand_in)
    # Nodes that may run in either order run in the reverse of the order in which they were added.
    nodes = list(graph.nodes.values())[::-1]
    nodes.sort(key=lambda node: node.depth)
    handle[0] = stand_in.register(Executable(graph.context, {node: node.launch for node in nodes}))


@entry(12000)
def cuGraphExecKernelNodeSetParams(stand_in, handle: Handle, node: Handle, pointer: POINTER(NodeParameters)):
    executable, node = stand_in.find(Executable, handle), stand_in.find(Node, node)
    require(node in executable.launches, "the node belongs to another graph")
    executable.launches[node] = pointer[0].launch(stand_in)


@entry(10000)
def cuGraphLaunch(stand_in, handle: Handle, stream: Handle):
    stream = stand_in.find(Stream, stream)
    for launch in stand_in.find(Executable, handle).launches.values():
        launch.submit(stand_in, stream)


@entry(10000)
def cuGraphExecDestroy(stand_in, handle: Handle):
    stand_in.find(Executable, handle)
    del stand_in.objects[handle]


@entry(10000)
def cuGraphDestroy(stand_in, handle: Handle):
    for each in [*stand_in.find(Graph, handle).nodes, handle]:
        del stand_in.objects[each]
