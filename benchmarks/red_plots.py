"""Prints and draws the density benchmarks' curves."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

# Each curve's points, by its label.
Curves = dict[str, dict[float, float]]


def draw(
    panels: dict[str, Curves], x: str, y: str, folder: Path | None, name: str, log_y: bool = False
) -> None:
    """Prints every curve and, given a folder, draws the panels side by side in NAME.png."""
    for title, curves in panels.items():
        for label, points in curves.items():
            print(f"{title:<18}{label:<16}", *(f"{at:g}: {value:.2f} " for at, value in points.items()))
    if folder is None:
        return
    figure = Figure(figsize=(max(2.7 * len(panels), 8), 2.9), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for label, points in curves.items():
            level = len(set(points.values())) == 1
            axes.plot(list(points), list(points.values()), "--" if level else ".-", label=label)
        axes.set(title=title, xlabel=x, xscale="log", yscale="log" if log_y else "linear")
        if max(ticks := sorted({at for points in curves.values() for at in points})) < 100:
            axes.set_xticks(ticks, [f"{at:g}" for at in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(y)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(folder / f"{name}.png", dpi=80)
