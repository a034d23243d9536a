"""Tasks behind one protocol."""

from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.mountain_car import MountainCar

__all__ = ["Box", "Environment", "MountainCar", "Outcome", "Spaces"]
