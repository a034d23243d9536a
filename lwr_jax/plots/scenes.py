"""Episodes seen from above: the free space, and the track and outlines of what moves in it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from PIL import Image

from lwr_jax.envs.views import Scene
from lwr_jax.plots.curves import plain
from lwr_jax.plots.style import COLORS, panels

BODY_COLOR, TRACK_COLOR, WALL_COLOR = COLORS[0], COLORS[1], "0.82"
STEPS_BETWEEN_OUTLINES, FRAME_MILLISECONDS, MOST_FRAMES = 4, 120, 120


def draw_floor(axes: Axes, floor: np.ndarray) -> None:
    """The free space within the outline `floor` [point, 2], on a grey ground."""
    axes.add_patch(Polygon(floor, facecolor="white", edgecolor="black"))
    margin = np.ptp(floor, axis=0).max() / 24
    low, high = floor.min(0) - margin, floor.max(0) + margin
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)", facecolor=WALL_COLOR)


def draw_paths(axes: Axes, scenes: Sequence[Scene]) -> None:
    """The track and the first and last outline of each episode, and more outlines of the first."""
    between = list(scenes[0].bodies[::STEPS_BETWEEN_OUTLINES])
    axes.add_collection(PolyCollection(between, facecolors="none", edgecolors=BODY_COLOR, alpha=0.35))
    for scene in scenes:
        axes.add_patch(Polygon(scene.bodies[0], fill=False, edgecolor="0.3", linestyle="--", linewidth=0.8))
        axes.add_patch(Polygon(scene.bodies[-1], fill=False, edgecolor=BODY_COLOR, linewidth=1.3))
        axes.plot(*scene.track.T, color=TRACK_COLOR)


def paths_figure(groups: Mapping[str, Sequence[Scene]]) -> Figure:
    """One panel for each title in `groups`, as in Fig. 2 of the KFM paper."""
    figure, grid = panels(1, len(groups), (5.0, 4.9))
    for axes, (title, scenes) in zip(grid, groups.items(), strict=True):
        draw_floor(axes, scenes[0].floor)
        draw_paths(axes, scenes)
        axes.set_title(plain(title))
    key = [
        Line2D([], [], color="0.3", linestyle="--", label="at the start"),
        Line2D([], [], color=BODY_COLOR, label="at the end"),
        Line2D([], [], color=TRACK_COLOR, label="track"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure


class Camera:
    """Draws frames over one floor, which is drawn only once."""

    def __init__(self, floor: np.ndarray) -> None:
        figure, (self._axes,) = panels(size=(3.6, 3.4))
        draw_floor(self._axes, floor)
        self._body = Polygon(floor, facecolor=(BODY_COLOR, 0.25), edgecolor=BODY_COLOR, animated=True)
        self._axes.add_patch(self._body)
        (self._track,) = self._axes.plot([], [], color=TRACK_COLOR, animated=True)
        self._label = self._axes.text(0.07, 0.08, "", transform=self._axes.transAxes, animated=True)
        self._canvas = FigureCanvasAgg(figure)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)

    def frame(self, body: np.ndarray, track: np.ndarray, label: str) -> np.ndarray:
        """The outline `body` [point, 2] and its `track` [step, 2], as RGB bytes [row, column, 3]."""
        self._body.set_xy(body)
        self._track.set_data(*track.T)
        self._label.set_text(plain(label))
        self._canvas.restore_region(self._background)
        for artist in (self._body, self._track, self._label):
            self._axes.draw_artist(artist)
        return np.array(self._canvas.buffer_rgba())[..., :3]


def save_animation(scene: Scene, ending: str, file: Path) -> None:
    """A GIF of one episode, which rests for a second on the words `ending`."""
    camera, last = Camera(scene.floor), len(scene.track) - 1
    frames = [
        Image.fromarray(
            camera.frame(
                scene.bodies[step], scene.track[: step + 1], f"step {step}" + f": {ending}" * (step == last)
            )
        )
        for step in [*range(0, last, 1 + last // MOST_FRAMES), last]
    ]
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [1000]
    frames[0].save(file, save_all=True, append_images=frames[1:], duration=durations, loop=0)
