"""A target of two inputs, and the receptive fields that a model has laid over it."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lwr_jax.plots.control import Plane, draw_fields, draw_value_surface


def _plane(points: np.ndarray) -> Plane:
    return Plane(np.asarray(points[:, 0, 0]), np.asarray(points[0, :, 1]), "$x_1$", "$x_2$")


def surfaces_figure(points: np.ndarray, heights: Mapping[str, np.ndarray]) -> Figure:
    """One surface for each title. `points` is [i, j, 2] on a grid, and each height is [i, j]."""
    figure = Figure(figsize=(5.2 * len(heights), 4.4), dpi=120, layout="constrained")
    for place, (title, height) in enumerate(heights.items(), 1):
        axes = figure.add_subplot(1, len(heights), place, projection="3d", title=title)
        draw_value_surface(axes, _plane(points), height.T, "y")
    return figure


def draw_fitted_fields(
    axes: Axes, points: np.ndarray, height: np.ndarray, centers: np.ndarray, metric: np.ndarray
) -> None:
    """The fields at w = 0.5, over the target in grey."""
    plane = _plane(points)
    image = axes.pcolormesh(plane.x, plane.y, height.T, cmap="Greys", alpha=0.45)
    axes.figure.colorbar(image, ax=axes, label="target", shrink=0.8)
    draw_fields(axes, plane, centers, metric)
    axes.set_aspect("equal")
    axes.locator_params(nbins=4)
