"""Read a regression problem from a CSV file, and split it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

LEAST_ROWS = 25


class Split(NamedTuple):
    train_x: np.ndarray
    train_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    target: str = "y"


def read(path: Path, targets: list[str]) -> tuple[np.ndarray, np.ndarray, str]:
    """The target is the first column named in `targets`, or the last. Inputs are the columns before it."""
    try:
        cells = np.loadtxt(
            path, str, delimiter=",", quotechar='"', comments=None, ndmin=2, encoding="utf-8-sig"
        )
        if cells.shape[1] < 2 or len(cells) <= LEAST_ROWS:
            raise ValueError(f"found {len(cells)} rows of {cells.shape[1]} columns")
        names = [name.strip() for name in cells[0].tolist()]
        if any(not name or _is_number(name) for name in names):
            raise ValueError(f"the first row must name every column; found {names}")
        target = next((i for i, name in enumerate(names) if i and name in targets), len(names) - 1)
        for row, values in enumerate(cells[1:, : target + 1].tolist(), 2):
            for name, value in zip(names, values, strict=False):
                if not _is_number(value):
                    raise ValueError(f"row {row}, column {name}: {value!r} is not a finite number")
    except (OSError, ValueError) as error:
        raise SystemExit(
            f"{path}: {error}\nExpected UTF-8 text: one header row, then at least {LEAST_ROWS} rows of "
            "numbers with decimal points, in two or more columns separated by commas."
        ) from None
    table = cells[1:, : target + 1].astype(float)
    return table[:, :-1], table[:, -1], names[target]


def split(x: np.ndarray, y: np.ndarray, target: str, last: bool) -> Split:
    """Test on every fifth row, or with `last` on the final fifth."""
    index = np.arange(len(x))
    test = index >= 0.8 * len(x) if last else index % 5 == 4
    return Split(x[~test], y[~test], x[test], y[test], target)


def _is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
