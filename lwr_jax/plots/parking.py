"""The lot, and the car's paths and outlines in it. A path is poses [step, 3]."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from PIL import Image

from lwr_jax.envs import parking_geometry as geometry
from lwr_jax.plots.style import COLORS, panels

CAR_COLOR, PATH_COLOR, WALL_COLOR = COLORS[0], COLORS[1], "0.82"
STEPS_BETWEEN_OUTLINES, FRAME_MILLISECONDS, MOST_FRAMES = 4, 120, 120

_corners = jax.jit(geometry.car_corners)


def outlines(poses: np.ndarray) -> np.ndarray:
    """The car's outline at each pose, as [pose, point, 2]. A triangle in it points forward."""
    corners = np.array([_corners(pose) for pose in poses])
    left, right, rear_right, rear_left = corners.transpose(2, 0, 1)
    nose, back = (left + right) / 2, (rear_left - left) / 4
    return np.stack([nose, right, rear_right, rear_left, left, nose, left + back, right + back], 1)


def draw_lot(axes: Axes, garage_x: float) -> None:
    side, depth = geometry.LOT_HALF_WIDTH, geometry.LOT_DEPTH
    garage = np.stack(geometry.garage_corners(garage_x), -1)[[0, 3, 2, 1]]
    edge = [(-side, 0), (-side, -depth), (side, -depth), (side, 0), *garage]
    axes.add_patch(Polygon(edge, facecolor="white", edgecolor="black"))
    axes.set(xlim=(-side - 1, side + 1), ylim=(-depth - 1, geometry.GARAGE_DEPTH + 1), aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)", facecolor=WALL_COLOR)


def draw_paths(axes: Axes, paths: Sequence[np.ndarray]) -> None:
    """The rear axle's track and the first and last outline of each path, and more outlines of the first."""
    between = outlines(paths[0])[::STEPS_BETWEEN_OUTLINES]
    axes.add_collection(PolyCollection(list(between), facecolors="none", edgecolors=CAR_COLOR, alpha=0.35))
    for path in paths:
        start, end = outlines(path[[0, -1]])
        axes.add_patch(Polygon(start, fill=False, edgecolor="0.3", linestyle="--", linewidth=0.8))
        axes.add_patch(Polygon(end, fill=False, edgecolor=CAR_COLOR, linewidth=1.3))
        axes.plot(path[:, 0], path[:, 1], color=PATH_COLOR)


def paths_figure(garage_x: float, paths: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """The paper's Fig. 2: one lot for each title in `paths`."""
    figure, lots = panels(1, len(paths), (5.0, 4.9))
    for axes, (title, group) in zip(lots, paths.items(), strict=True):
        draw_lot(axes, garage_x)
        draw_paths(axes, group)
        axes.set_title(title)
    key = [
        Line2D([], [], color="0.3", linestyle="--", label="car at the start"),
        Line2D([], [], color=CAR_COLOR, label="car at the end"),
        Line2D([], [], color=PATH_COLOR, label="rear axle's track"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure


def save_animation(path: np.ndarray, garage_x: float, ending: str, file: Path) -> None:
    """A GIF of one path, which rests for a second on `ending`."""
    figure, (axes,) = panels(size=(3.6, 3.4))
    draw_lot(axes, garage_x)
    cars, last, canvas = outlines(path), len(path) - 1, FigureCanvasAgg(figure)
    car = axes.add_patch(Polygon(cars[0], facecolor=(CAR_COLOR, 0.25), edgecolor=CAR_COLOR, animated=True))
    (track,) = axes.plot([], [], color=PATH_COLOR, animated=True)
    label = axes.text(0.07, 0.08, "", transform=axes.transAxes, animated=True)
    canvas.draw()
    empty_lot, frames = canvas.copy_from_bbox(figure.bbox), []
    for step in [*range(0, last, 1 + last // MOST_FRAMES), last]:
        car.set_xy(cars[step])
        track.set_data(path[: step + 1, 0], path[: step + 1, 1])
        label.set_text(f"step {step}: {ending}" if step == last else f"step {step}")
        canvas.restore_region(empty_lot)
        for artist in (car, track, label):
            axes.draw_artist(artist)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())))
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [1000]
    frames[0].save(file, save_all=True, append_images=frames[1:], duration=durations, loop=0)
