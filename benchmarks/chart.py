"""A bar for each workload's ratio to its fastest peer, with a mark at its target."""

from benchmarks.measure import Row

WIN, LOSS = "#2a7f62", "#c1502e"
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16]


def draw(rows: list[Row], path: str) -> None:
    from matplotlib import pyplot  # engines' processes import this module too

    drawn = [(row.workload, ratio) for row in rows if (ratio := row.ratio())]
    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    figure, axes = pyplot.subplots(figsize=(8, 1 + len(drawn) / 6), layout="constrained")
    for place, (workload, ratio) in enumerate(drawn):
        axes.barh(place, ratio - 1, left=1, color=WIN if ratio >= 1 else LOSS)
        axes.annotate(f"{ratio:.2f}", (1.01, place), xycoords=("axes fraction", "data"), va="center")
        if workload.target.ratio:
            axes.plot(workload.target.ratio, place, "k|")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_yticks(range(len(drawn)), [workload.name for workload, _ in drawn])
    axes.set(
        ylim=(len(drawn), -1), xlabel="lazyt against the fastest peer (right is better; | is the target)"
    )
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)
