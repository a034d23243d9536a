"""Learning curves and sensitivity plots."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from lwr_jax.plots.style import line_style

MOST_POINTS = 125


def plain(text: str) -> str:
    """`text` as Matplotlib will show it literally: no mathematics, and not hidden from a legend."""
    return text.replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))


def draw_curves(axes: Axes, curves: Mapping[str, tuple[np.ndarray, np.ndarray]], x: str, y: str) -> None:
    """Each curve is (positions [point], values [seed, point]): the mean over seeds, and its 95% t interval.

    Long curves are averaged in bins. A line breaks where a seed has no finite value.
    """
    for index, (label, (positions, values)) in enumerate(curves.items()):
        starts = np.arange(0, len(positions), -(-len(positions) // MOST_POINTS))
        sizes = np.diff(starts, append=len(positions))
        with np.errstate(invalid="ignore"):
            positions, values = (np.add.reduceat(a, starts, -1, float) / sizes for a in (positions, values))
            mean, seeds = values.mean(0), len(values)
            margin = special.stdtrit(seeds - 1, 0.975) * values.std(0) / np.sqrt(max(seeds - 1, 1))
        style = line_style(index)
        axes.plot(positions, mean, label=plain(label), marker="o" if len(mean) == 1 else "", **style)
        axes.fill_between(positions, mean - margin, mean + margin, color=style["color"], alpha=0.2, lw=0)
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


class Series(NamedTuple):
    """A score at some values of one setting."""

    values: Sequence[Any]  # [point]
    bounds: np.ndarray  # [point, 3] the estimate, and its interval's ends
    joined: bool = True  # other settings are the same at each point


def draw_sensitivity(axes: Axes, lines: Mapping[str, Series], x: str, y: str) -> None:
    """Each of `lines` under its label, with the axis labels `x` and `y`."""
    everything = [value for line in lines.values() for value in line.values]
    numeric = all(type(value) in (int, float) for value in everything)
    for index, (label, (values, bounds, joined)) in enumerate(lines.items()):
        order = np.argsort(values) if numeric else np.arange(len(values))
        positions = [values[i] if numeric else plain(str(values[i])) for i in order]
        estimate, low, high = bounds[order].T
        errors = np.abs([estimate - low, high - estimate])
        style: dict[str, Any] = line_style(index) | ({} if joined else {"linestyle": "", "alpha": 0.6})
        axes.errorbar(positions, estimate, errors, marker="o", capsize=3, label=plain(label), **style)
    if (
        numeric
        and max(everything) >= 20 * min(everything) > 0
        and np.median(everything) < max(everything) / 3
    ):
        axes.set_xscale("log")
    axes.set(xlabel=plain(x), ylabel=y)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def draw_groups(axes: Axes, groups: Mapping[str, Mapping[str, np.ndarray]], x: str, y: str) -> None:
    """A dot for each seed and a bar at their mean, for each group under each of the same conditions."""
    for index, (label, conditions) in enumerate(groups.items()):
        color, shift = line_style(index)["color"], 0.35 * (index - (len(groups) - 1) / 2)
        for place, values in enumerate(conditions.values()):
            spread = place + shift + np.linspace(-0.1, 0.1, len(values))
            axes.scatter(
                spread, values, 12, color, alpha=0.6, label=None if place else f"{plain(label)}: a seed"
            )
            axes.hlines(values.mean(), place + shift - 0.15, place + shift + 0.15, "black")
        axes.set_xticks(range(len(conditions)), list(conditions))
    axes.plot([], [], color="black", label="mean")
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3, axis="y")
    axes.legend(fontsize="small")
