"""Tasks and agents by name."""

from lwr_jax.presets import control, mountain_car, parking
from lwr_jax.sweeps.preset import Preset

PRESETS = mountain_car.PRESETS | control.PRESETS | parking.PRESETS

__all__ = ["PRESETS", "Preset"]
