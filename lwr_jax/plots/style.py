"""The look of every figure. Figures are made without pyplot, so no display or global state is involved."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which is safe for colour-blind readers, less its pale yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLORMAP = "viridis"


def line_style(index: int) -> dict[str, Any]:
    """Colour and dashes for the `index`th line of a plot."""
    dashes = ("-", "--", ":", "-.")
    return {"color": COLORS[index % len(COLORS)], "linestyle": dashes[index // len(COLORS) % len(dashes)]}


def panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.2)) -> tuple[Figure, Any]:
    """A figure and a flat array of its axes, each of `size` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), dpi=120, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()
