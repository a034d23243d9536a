"""Values, policies, receptive fields and trajectories over a plane of a task's states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lwr_jax.plots.curves import plain
from lwr_jax.plots.style import COLORMAP, COLORS, line_style, panels

HALF_ACTIVE = np.sqrt(2 * np.log(2))  # √(dᵀDd) where w = 0.5


class Plane(NamedTuple):
    """Arrays over a plane are [len(y), len(x)], and those over its x axis alone are [1, len(x)]."""

    x: np.ndarray
    y: np.ndarray
    x_label: str
    y_label: str

    def frame(self, axes: Axes) -> None:
        """Give `axes` the plane's labels and limits."""
        axes.set(
            xlabel=plain(self.x_label), ylabel=plain(self.y_label), xlim=self.x[[0, -1]], ylim=self.y[[0, -1]]
        )


def draw_value_surface(axes: Any, plane: Plane, values: np.ndarray, label: str = "value") -> None:
    """`axes` must have the 3d projection."""
    axes.plot_surface(*np.meshgrid(plane.x, plane.y), values, cmap=COLORMAP, linewidth=0, antialiased=False)
    plane.frame(axes)
    axes.set_zlabel(label)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_major_locator(MaxNLocator(4))
    axes.view_init(elev=40, azim=-120)


def draw_policy(axes: Axes, plane: Plane, actions: np.ndarray, names: Sequence[str]) -> None:
    """Whole-number `actions` have one name each; continuous ones have a single name."""
    names = [plain(name) for name in names]
    if len(actions) == 1:
        _draw_line(axes, plane, actions[0], "action" if names[1:] else names[0])
        if np.issubdtype(actions.dtype, np.integer):
            axes.set_yticks(range(len(names)), labels=names)
        return
    if np.issubdtype(actions.dtype, np.integer):
        colors = ListedColormap([line_style(action)["color"] for action in range(len(names))])
        image = axes.pcolormesh(plane.x, plane.y, actions, cmap=colors, vmin=-0.5, vmax=len(names) - 0.5)
        axes.figure.colorbar(image, ax=axes).set_ticks(range(len(names)), labels=names)
    else:
        limit = np.abs(actions).max() or 1.0
        image = axes.pcolormesh(plane.x, plane.y, actions, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.figure.colorbar(image, ax=axes, label=names[0])
    plane.frame(axes)


def _draw_line(axes: Axes, plane: Plane, values: np.ndarray, label: str) -> None:
    axes.plot(plane.x, values, color=COLORS[0], drawstyle="steps-mid")
    axes.set(xlabel=plain(plane.x_label), ylabel=label)


def field_outlines(centers: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Where w = 0.5, as [unit, point, 2], from `centers` [2, unit] and `metric` [2, 2, unit]."""
    curvature, directions = np.linalg.eigh(np.moveaxis(metric, -1, 0))
    turn = np.linspace(0, 2 * np.pi, 48)
    circle = HALF_ACTIVE * np.stack([np.cos(turn), np.sin(turn)])
    return (centers.T[..., None] + directions / np.sqrt(curvature)[:, None] @ circle).swapaxes(1, 2)


def draw_fields(axes: Axes, plane: Plane, centers: np.ndarray, metric: np.ndarray) -> None:
    """Each unit's centre, and its field's outline at w = 0.5."""
    outlines = list(field_outlines(np.asarray(centers, float), np.asarray(metric, float)))
    axes.add_collection(PolyCollection(outlines, facecolors="none", edgecolors=COLORS[0], linewidths=0.7))
    axes.plot(*centers, ".", color=COLORS[1], markersize=3)
    plane.frame(axes)


def draw_trajectories(axes: Axes, plane: Plane, paths: Sequence[np.ndarray]) -> None:
    """Each path is [step, 2]. A dot marks its start and a cross its end."""
    for index, path in enumerate(paths):
        style = line_style(index)
        # An angle that wraps round would draw a line across the whole plane.
        wraps = (np.abs(np.diff(path, axis=0)) > 0.6 * np.array([np.ptp(plane.x), np.ptp(plane.y)])).any(1)
        axes.plot(*np.insert(path, np.flatnonzero(wraps) + 1, np.nan, axis=0).T, linewidth=1, **style)
        axes.plot(*path[0], "o", *path[-1], "x", color=style["color"], markersize=5, clip_on=False)
    plane.frame(axes)


class Portrait(NamedTuple):
    """What there is to draw of one agent. An agent need not have values or fields to show."""

    plane: Plane
    values: np.ndarray | None
    actions: np.ndarray
    action_names: Sequence[str]
    fields: tuple[str, np.ndarray, np.ndarray] | None  # what they model, centres and metrics
    paths: Sequence[np.ndarray]


def portrait_figure(portrait: Portrait, title: str) -> Figure:
    """A panel each for the values, the policy, the fields and the trajectories that `portrait` has."""
    count = 2 + (portrait.values is not None) + (portrait.fields is not None)
    figure, grid = panels(*((2, 2) if count == 4 else (1, count)), size=(5.0, 3.9))
    remaining, plane = list(grid), portrait.plane

    def panel(name: str) -> Axes:
        remaining[0].set_title(name)
        return remaining.pop(0)

    if portrait.values is not None and len(portrait.values) == 1:
        _draw_line(panel("Value of the best action"), plane, portrait.values[0], "value")
    elif portrait.values is not None:
        flat = remaining.pop(0)
        solid = figure.add_subplot(flat.get_subplotspec(), projection="3d", title="Value of the best action")
        flat.remove()
        draw_value_surface(solid, plane, portrait.values)
    draw_policy(panel("Greedy action"), plane, portrait.actions, portrait.action_names)
    if portrait.fields is not None:
        draw_fields(panel(f"Fields of {portrait.fields[0]}, at w = 0.5"), plane, *portrait.fields[1:])
    draw_trajectories(panel("Frozen episodes, from ● to ×"), plane, portrait.paths)
    figure.suptitle(plain(title))
    return figure
