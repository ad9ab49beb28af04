"""The CPU's table and chart, from made-up times."""

from benchmarks import limits
from benchmarks.chart import draw
from benchmarks.engines import PEERS
from benchmarks.limits import Limits
from benchmarks.measure import Row
from benchmarks.report import report
from benchmarks.suite import SUITES
from benchmarks.workload import Work

MACHINE = Limits(read_rate=10e9, mixed_rate=16e9, float32_rate=100e9)


def row(name, peer_seconds, work):
    rounds = {"lazyt": [1e-3], **{peer: [seconds] for peer, seconds in zip(PEERS, peer_seconds, strict=True)}}
    return Row(SUITES["cpu"][name], rounds, work=work)


ROWS = [
    row("softmax 4000x1000", [9e-3, 8e-3, 10e-3], Work(4_000_000, 4_000_000, 0, 4)),
    row("argmax 256x50257", [0.5e-3, 1e-3, 2e-3], Work(8_000_000, 0, 0, 4)),
    row("matmul 700x700x700 float64", [1e-3] * 3, Work(1000, 1000, 45_000_000, 8)),
]


def test_each_row_has_its_fastest_peer_and_its_share_of_the_limit_that_binds():
    lines = report(ROWS, ["lazyt"], 1, "cpu", "A made-up CPU.", MACHINE).splitlines()
    cells = [[cell.strip() for cell in line.split("|")[3:-1]] for line in lines[2:5]]
    assert cells == [
        ["8.00x torch.compile", "0.95x fastest peer", "met", "50%"],
        ["0.50x torch", "0.95x fastest peer", "missed", "80%"],
        ["1.00x torch", "0.9x fastest peer", "met", "90%"],
    ]
    assert "Fused programs: a geometric mean of 2.00x over 2 (target 1.5x)." in lines


def test_the_chart_shows_losses_too(tmp_path):
    draw(ROWS, str(tmp_path / "chart.svg"))
    text = (tmp_path / "chart.svg").read_text()
    assert all(part in text for part in ("argmax 256x50257", ">0.50<", ">8.00<"))


def test_the_loops_that_find_the_limits_run(monkeypatch):
    monkeypatch.setattr(limits, "STREAM_BYTES", 1 << 16)
    monkeypatch.setattr(limits, "STEPS", 100)
    found = limits.measure_limits(2)
    assert 0 < found.read_rate <= found.mixed_rate
