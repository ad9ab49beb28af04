import gc
import json
import linecache
import math
import pickle
import re
import sys
import weakref
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pygraphviz
import pytest
from IPython.core.formatters import DisplayFormatter

import lazyt
from lazyt._inspect import dot, pictures

SVG = "{http://www.w3.org/2000/svg}"
TOOLTIP = "{http://www.w3.org/1999/xlink}title"


def data(*shape):
    return lazyt.tensor(np.ones(shape, np.float32))


def picture(*tensors):
    return lazyt.dump(*tensors, stage="dot")


def parsed(*tensors):
    return pygraphviz.AGraph().from_string(picture(*tensors))


def lines(item):
    return [line.strip() for line in item.attr["label"].removesuffix(r"\l").split(r"\l")]


def boxes(*tensors):
    graph = parsed(*tensors)
    return [lines(node)[0] for node in graph]


def arrows(*tensors):
    """The label of each visible arrow, between those of its ends."""
    graph = parsed(*tensors)  # its nodes and edges do not keep it alive
    visible = [edge for edge in graph.edges() if edge.attr["style"] != "invis"]
    return [(*lines(edge[0]), *lines(edge), *lines(edge[1])) for edge in visible]


def displayed(picture):
    """What a notebook gets, by MIME type."""
    return DisplayFormatter().format(picture)[0]


def shown(picture):
    return ElementTree.fromstring(displayed(picture)["image/svg+xml"])


def texts(svg):
    return [text.text for text in svg.iter(f"{SVG}text")]


def as_json(graph):
    text = json.dumps(nx.node_link_data(graph), allow_nan=False, ensure_ascii=False)
    return json.loads(text.encode())


@pytest.fixture
def run_file(monkeypatch):
    """Runs a user's file of any name, and gives the `y` that it makes of `x`."""

    def run(path, source):
        monkeypatch.setitem(linecache.cache, path, (len(source), None, source.splitlines(True), path))
        names = {"lazyt": lazyt, "x": data(4, 8)}
        exec(compile(source, path, "exec"), names)
        return names["y"]

    return run


def products(count):
    x = y = data(4, 4)
    for _ in range(count):
        y = y @ x
    return y


@pytest.mark.parametrize("folder", ["/home/ada", "elsewhere"])
def test_the_text_is_the_same_for_the_same_program(folder, run_file):
    y = run_file(f"{folder}/model.py", "x = lazyt.ones(4, 8).realize()\nh = x * 0.5\ny = h @ x.T\n")
    assert picture(y) == Path(__file__).with_name("picture.dot").read_text()


def test_nothing_runs():
    y = data(4, 8).softmax(-1)
    lazyt.reset_stats()
    picture(y), lazyt.to_networkx(y)
    assert (lazyt.stats().kernels_compiled, lazyt.stats().kernels_launched, y.is_realized) == (0, 0, False)


def test_clusters_are_the_kernels_of_explain():
    y = ((data(4, 8) @ data(8, 6)).relu() @ data(6, 3)).log_softmax(-1)
    graph, kernels = parsed(y), lazyt.explain(y).kernels
    assert len(graph.subgraphs()) == len(kernels) > 1
    for number, kernel in enumerate(kernels):
        cluster = graph.get_subgraph(f"cluster_{number}")
        assert cluster.graph_attr["label"] == f"kernel {number}: {kernel.form}"
        assert kernel.reason in " ".join(lines(cluster.get_node(f"notes{number}")))


@pytest.mark.parametrize(
    ("view", "words"),
    [
        (lambda x: x, []),
        (lambda x: x[:, 1:], ["sliced to [4, 7]"]),
        (lambda x: x.view(2, 16), ["reshaped to [2, 16]"]),
        (lambda x: x[0].expand(3, 8), ["sliced, broadcast to [3, 8]"]),
        (lambda x: x.T.contiguous(), ["permuted to [8, 4]"]),
        (lambda x: x.view(lazyt.int32), ["viewed as int32[4, 8]"]),
    ],
)
def test_an_arrow_names_its_view(view, words):
    (label,) = [label for source, *label, _ in arrows(-view(data(4, 8))) if source == "input %0"]
    assert label == ["float32[4, 8]", *words]


def test_an_arrow_gives_the_bound_of_a_pending_count():
    x = data(32, 32)
    assert ("compact", "float32[n0<=1024]", "exp") in arrows(x[x > 0].exp())


def test_a_cheap_value_is_in_each_kernel_that_computes_it():
    doubled = data(4, 8) * 2
    results = doubled.sum(0), doubled.sum(1)
    assert boxes(*results).count("mul(_, 2.0)") == 2
    assert lazyt.to_networkx(*results).nodes[2]["kernels"] == [0, 1]


def test_equal_values_are_shared():
    x = data(4, 8)
    y = x.exp() + x.exp()
    assert arrows(y).count(("exp", "float32[4, 8]", "add")) == 2
    assert [kernels for _, kernels in lazyt.to_networkx(y).nodes("kernels")] == [[], [0], [], [0]]


def test_a_write_goes_into_the_copy_of_values_that_are_still_needed():
    x = data(4, 8)
    old = x.expand(2, 4, 8).exp()
    x[1] = data(8)
    assert {
        ("input %0", "float32[4, 8]", "copy"),
        ("copy", "float32[4, 8]", "sliced to [8]", "write"),
    } <= set(arrows(x))
    nodes = lazyt.to_networkx(x).nodes.values()
    assert [(node["op"], node["kernels"]) for node in nodes if node["kernels"]] == [("write", [0, 1])]
    assert not old.is_realized


def test_data_checks_are_not_shown_as_results():
    labels = boxes(data(4, 8)[lazyt.tensor([1, 2])])
    assert sum(label.startswith("result") for label in labels) == 1
    assert any(label.startswith("data check") for label in labels)


def test_a_jitted_function_shows_its_latest_plan():
    function = lazyt.jit(lambda x: x.exp())
    assert "has no plan to replay" in picture(function)
    function(data(3))
    assert ("input %0", "float32[3]", "exp") in arrows(function)
    assert [op for _, op in lazyt.to_networkx(function).nodes("op")] == ["buffer", "exp"]


def test_two_devices_share_one_graph(gpu):
    results = data(3).exp(), data(3).to("cuda").sin()
    assert re.findall('label="(kernel.*?)"', picture(*results)) == [
        "kernel 0: map",
        "kernel 1 on cuda:0: map",
    ]
    graph = lazyt.to_networkx(*results)
    assert list(graph.edges()) == [(0, 1), (2, 3)]
    assert (graph.nodes[3]["device"], graph.nodes[3]["kernels"]) == ("cuda:0", [1])


def test_nothing_pending_is_an_empty_graph():
    assert texts(shown(picture(data(3)))) == ["nothing is pending"]
    assert len(lazyt.to_networkx(data(3))) == 0


def test_a_notebook_gets_the_picture_and_its_text():
    result = picture(products(20))
    assert displayed(result)["text/plain"] == result
    assert texts(shown(pickle.loads(pickle.dumps(result)))).count("dot over 4") == 20


def test_without_graphviz_a_notebook_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    result = picture(data(3).exp())
    assert displayed(result) == {
        "text/plain": f"// drawing needs Graphviz: pip install 'pygraphviz>=2'\n{result}"
    }
    with pytest.raises(ModuleNotFoundError, match="pip install"):
        result.save(tmp_path / "graph.svg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_save_goes_by_the_suffix(name, start, tmp_path):
    picture(data(3).exp()).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_save_refuses_another_suffix(tmp_path):
    with pytest.raises(ValueError, match=r"must end in one of \.svg, \.png, \.pdf"):
        picture(data(3).exp()).save(tmp_path / "graph.txt")


def test_a_large_graph_is_whole_as_text_and_bounded_as_a_drawing(monkeypatch):
    monkeypatch.setattr(dot, "_OVERVIEW_KERNELS", 50)
    weight = y = data(4, 4).exp()
    for _ in range(199):
        y = y @ weight
    result = picture(y)
    assert result.count("subgraph cluster_") == 200
    drawn = texts(shown(result))
    assert drawn[0].startswith("An overview of the first 50 of 200 kernels")
    assert sum(text.startswith("kernel ") for text in drawn) == 50
    assert "from kernel 0: float32[4, 4]" in drawn  # in place of an arrow past all the others


def test_a_slow_layout_gives_way_to_the_overview_and_then_to_text(monkeypatch):
    result = picture(products(2))
    monkeypatch.setattr(pictures, "_FULL_SECONDS", 0)
    assert texts(shown(result))[0].startswith("An overview of 2 kernels")
    monkeypatch.setattr(pictures, "_OVERVIEW_SECONDS", 0)
    assert displayed(result)["text/plain"].startswith("// Graphviz found no layout in 0 s")


def test_a_failure_of_graphviz_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(pictures, "_DRAW", "raise SystemExit('trouble in init_rank')")
    with pytest.raises(lazyt.LazytError, match="Graphviz failed with status 1: trouble in init_rank"):
        picture(products(2)).save(tmp_path / "graph.svg")


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ('a" URL="b', None),
        (r"C:\New\lib\n\G\\x" + "\\", None),
        ("{a|b}; } -> [c] # '", None),
        ("<script>alert(1)--><b>]]>", None),
        ("&amp; &#60; &lt & &x;", None),
        ("<stdin>", None),
        ("naïve 文章 🦥", None),
        ("charset=", None),
        ("a\nb\r\x1b\uffff", r"a\nb\r\x1b\uffff"),
        ("caf\udce9", r"caf\udce9"),
    ],
)
def test_names_and_source_stay_text(name, spelt, run_file):
    spelt = spelt or name
    y = run_file(name, f"y = x.exp() # {spelt}")
    cited = f"{spelt}:1 y = x.exp() # {spelt}"
    assert as_json(lazyt.to_networkx(y))["nodes"][1]["file"] == spelt

    def structure(svg):
        return [(element.tag, sorted(element.attrib)) for element in svg.iter()]

    plain = picture(run_file("model.py", "y = x.exp()"))
    for drawable, plain_drawable in zip(picture(y)._drawable, plain._drawable, strict=True):
        svg, plain_svg = (
            ElementTree.fromstring(pygraphviz.AGraph().from_string(text).draw(format="svg", prog="dot"))
            for text in (drawable, plain_drawable)
        )
        assert structure(svg) == structure(plain_svg)
        assert cited in texts(svg)
        assert any(cited in link.get(TOOLTIP).split("\n") for link in svg.iter(f"{SVG}a"))
    assert cited in texts(shown(picture(y)))


def test_a_long_source_line_is_cut(run_file):
    text = picture(run_file("model.py", "y = x.exp() # " + "z" * 20_000))
    assert max(map(len, re.findall("z+", text))) < 120


def test_networkx_attributes(run_file):
    graph = lazyt.to_networkx(run_file("/home/ada/model.py", "h = x[1:, ::2] + 0.5\ny = h * h\n"))
    assert isinstance(graph, nx.MultiDiGraph)
    assert graph.nodes[3] == {
        "op": "mul",
        "dtype": "float32",
        "device": "cpu",
        "shape": [3, 4],
        "constant": None,
        "kernels": [0],
        "is_result": True,
        "file": "/home/ada/model.py",
        "line": 2,
    }
    assert graph.nodes[1]["constant"] == "0.5"
    assert list(graph.edges) == [(0, 2, 0), (1, 2, 1), (2, 3, 0), (2, 3, 1)]
    assert graph.edges[0, 2, 0] == {"shape": [3, 4], "strides": [8, 2], "offset": 8, "dtype": "float32"}


def test_networkx_survives_json():
    x = data(4, 8)
    graph = lazyt.to_networkx(x.masked_fill(x > math.nan, -math.inf).softmax(-1), x[x > 0] * 2j)
    assert nx.utils.graphs_equal(nx.node_link_graph(as_json(graph)), graph)


def test_neither_holds_a_tensor_s_memory():
    x = data(4, 8)
    node, y = weakref.ref(x._storage.node), x.exp()
    kept = picture(y), lazyt.to_networkx(y)
    del x, y
    gc.collect()
    assert all(kept) and node() is None


def test_networkx_refuses_other_arguments():
    with pytest.raises(TypeError, match="to_networkx: expected lazyt tensors"):
        lazyt.to_networkx(np.ones(3))
