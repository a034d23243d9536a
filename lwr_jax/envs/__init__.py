"""Tasks behind one protocol."""

from lwr_jax.envs.acrobot import Acrobot
from lwr_jax.envs.base import Environment
from lwr_jax.envs.cartpole import CartPole
from lwr_jax.envs.gymnasium_adapter import Gymnasium, to_gymnasium
from lwr_jax.envs.gymnax_adapter import Gymnax
from lwr_jax.envs.mountain_car import MountainCar
from lwr_jax.envs.mountain_car_continuous import MountainCarContinuous
from lwr_jax.envs.parking import Parking
from lwr_jax.envs.pendulum import Pendulum
from lwr_jax.envs.puddle_world import PuddleWorld
from lwr_jax.envs.swing_up import CartPoleSwingUp
from lwr_jax.envs.types import Box, Outcome, Spaces
from lwr_jax.envs.views import Scene, View

__all__ = [
    "Acrobot",
    "Box",
    "CartPole",
    "CartPoleSwingUp",
    "Environment",
    "Gymnasium",
    "Gymnax",
    "MountainCar",
    "MountainCarContinuous",
    "Outcome",
    "Parking",
    "Pendulum",
    "PuddleWorld",
    "Scene",
    "Spaces",
    "View",
    "to_gymnasium",
]
