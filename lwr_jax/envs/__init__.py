"""Tasks behind one protocol."""

from lwr_jax.envs.acrobot import Acrobot
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.cartpole import CartPole
from lwr_jax.envs.gymnax_adapter import Gymnax
from lwr_jax.envs.mountain_car import MountainCar
from lwr_jax.envs.mountain_car_continuous import MountainCarContinuous
from lwr_jax.envs.parking import Parking
from lwr_jax.envs.pendulum import Pendulum

__all__ = [
    "Acrobot",
    "Box",
    "CartPole",
    "Environment",
    "Gymnax",
    "MountainCar",
    "MountainCarContinuous",
    "Outcome",
    "Parking",
    "Pendulum",
    "Spaces",
]
