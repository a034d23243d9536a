"""Tasks and agents by name."""

from lwr_jax.sweeps.presets import control, mountain_car, parking
from lwr_jax.sweeps.presets.base import Preset

PRESETS = mountain_car.PRESETS | control.PRESETS | parking.PRESETS

__all__ = ["PRESETS", "Preset"]
