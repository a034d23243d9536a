"""A KFM memory's map, neuron by neuron."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from lwr_jax.plots.style import COLORMAP, panels


def map_figure(plasticity: np.ndarray, components: Mapping[str, np.ndarray]) -> Figure:
    """H with the fixed neurons dotted, then their weights for each component. All are [row, column]."""
    figure, (first, *others) = panels(1, 1 + len(components), (3.9, 3.4))
    fixed = plasticity == 0
    image = first.imshow(plasticity, cmap="Blues_r", vmin=0, vmax=1)
    first.scatter(*np.nonzero(fixed)[::-1], s=(75 / max(fixed.shape)) ** 2, color="white", linewidths=0)
    first.set_title(f"{fixed.sum():,} of {fixed.size:,} fixed (dots)")
    figure.colorbar(image, label="plasticity H", shrink=0.9)
    for axes, (name, values) in zip(others, components.items(), strict=True):
        image = axes.imshow(np.ma.masked_where(~fixed, values), cmap=COLORMAP)
        axes.set_title(name)
        figure.colorbar(image, label="weight of a fixed neuron", shrink=0.9)
    for axes in (first, *others):
        axes.set(xlabel="map column", ylabel="map row")
    return figure
