"""How the action part of a KFM's pattern becomes an action, with or without exploration."""

import abc
from typing import Any, ClassVar, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.config import Config, setting
from lwr_jax.envs.base import Box


class ActionCoding(Config):
    """A code has one number of about ±1 for each component of the action."""

    pictured: ClassVar[str] = "last action"  # the name of a code's last component

    @abc.abstractmethod
    def init(self, actions: Box) -> Any:
        """What the other methods need to know of the `actions`. Raises `UsageError` if they do not suit."""

    @abc.abstractmethod
    def noise(self, key: Array, size: int, steps: int) -> Any:
        """The random input of `steps` calls to `explore`, for actions of `size` components."""

    @abc.abstractmethod
    def decode(self, state: Any, code: Array) -> Array:
        """The action [action] that `code` [action] stands for."""

    @abc.abstractmethod
    def explore(self, code: Array, share: Array, noise: Any) -> tuple[Array, Array]:
        """A random code near `code` [action], with the `share` [] of the first exploration that is left.

        Also gives the way [action] that it strayed from what was expected, with components of order 1.
        """


@final
class GaussianCoding(ActionCoding, tag="gaussian-coding"):
    """The action scaled to ±1 by its box, and explored with Gaussian noise."""

    action_noise: float = setting(1.1, "first standard deviation of the noise", low=0)

    def init(self, actions: Box) -> Array:
        return jnp.stack(actions.bounds("a KFM agent's range of actions"))

    def noise(self, key: Array, size: int, steps: int) -> Array:
        return jax.random.normal(key, (steps, size))

    def decode(self, state: Array, code: Array) -> Array:
        low, high = state
        return low + (jnp.clip(code, -1, 1) + 1) / 2 * (high - low)

    def explore(self, code: Array, share: Array, noise: Array) -> tuple[Array, Array]:
        return jnp.clip(code + share * self.action_noise * noise, -1, 1), noise
