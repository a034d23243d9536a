"""What an experiment finds, and how a paper's claim is judged."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lwr_jax.sweeps.statistics import FEWEST_SEEDS, Interval, interval


class Measurement(NamedTuple):
    """A quantity as the paper gives it, and as it is measured here."""

    what: str
    paper: float | None  # the paper's figure, if it gives one
    ours: Interval


class Claim(NamedTuple):
    """The claim is true if the quantity `test` lies between `low` and `high`."""

    text: str
    test: str
    found: Interval
    seeds: int
    low: float = -math.inf
    high: float = math.inf

    @property
    def verdict(self) -> str:
        """Whether the claim holds, does not hold, or is undecided."""
        if self.seeds >= FEWEST_SEEDS:
            if self.low < self.found.low and self.found.high < self.high:
                return "holds"
            if self.found.high <= self.low or self.high <= self.found.low:
                return "does not hold"
        return "undecided"

    @property
    def criterion(self) -> str:
        """What must be true of the interval, in words."""
        if math.isinf(self.low):
            return f"{self.test} < {self.high:g}"
        return (
            f"{self.test} > {self.low:g}"
            if math.isinf(self.high)
            else f"{self.low:g} < {self.test} < {self.high:g}"
        )


def claim(text: str, test: str, values: np.ndarray, low: float = -math.inf, high: float = math.inf) -> Claim:
    """A claim about the mean of `values` [seed]."""
    return Claim(text, test, interval(values), len(values), low, high)


def relative(values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Each seed's paired change, as a share of the baseline's mean."""
    return (values - baseline) / baseline.mean()


@dataclasses.dataclass
class Finding:
    """The result of one experiment."""

    title: str
    method: str
    measurements: Sequence[Measurement] = ()
    claims: Sequence[Claim] = ()
    figure: Figure | None = None
    numbers: dict[str, Any] = dataclasses.field(default_factory=dict)  # the raw arrays, seeds first
