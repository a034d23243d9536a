"""The parking tasks and their agents."""

from lwr_jax.sweeps.presets.base import Preset

PRESETS: dict[str, Preset] = {}
