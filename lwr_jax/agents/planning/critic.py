"""Action values from value iteration on a learnt model."""

import functools
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.planning import simplex
from lwr_jax.agents.planning.lattice import Lattice
from lwr_jax.agents.planning.world import Forecast
from lwr_jax.config import Config, setting


class Plan(NamedTuple):
    values: Array  # [node] of arriving there
    action_values: Array  # [choice, node]


@final
class ValueIteration(Config, tag="value-iteration"):
    """Bellman backups at every node of a lattice, going on from the last plan."""

    alpha: float = setting(1.0, "step size α of a backup", low=0, high=1)
    gamma: float = setting(0.995, "discount γ", low=0, high=1)
    backups: int = setting(30, "passes over the lattice in one plan", low=1, high=10**5)
    hold: int = setting(3, "steps for which a backup holds its action", low=1, high=1000)
    unseen_value: float = setting(0.0, "value of a place never visited; a high one draws the agent there")
    curiosity: float = setting(0.01, "visits nearby at which a place stops counting as unseen", low=0)
    curiosity_decay: float = setting(
        0.5, "factor on curiosity for each episode that terminated", low=0, high=1
    )

    def init(self, lattice: Lattice, choices: int) -> Plan:
        values = jnp.full(lattice.size, self.unseen_value, float)
        return Plan(values, jnp.stack([values] * choices))

    def improve(self, plan: Plan, lattice: Lattice, forecast: Forecast, terminations: Array) -> Plan:
        threshold = self.curiosity * self.curiosity_decay**terminations
        trust = jnp.where(forecast.visits < threshold, forecast.visits / threshold, 1)
        settled = (1 - trust) * self.unseen_value + trust * forecast.prize
        going_on = trust * (1 - forecast.ending)
        held = _held(lattice, forecast.effects, self.hold)
        landing = simplex.around(lattice, lattice.points()[:, None] + held[:-1])

        # The slopes are carried because XLA would otherwise work them out again for every read.
        def backup(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            values, slopes = carry
            options = held[-1] + self.gamma**self.hold * landing.read_curved(values, slopes)
            values += self.alpha * (settled + going_on * functools.reduce(jnp.maximum, options) - values)
            return values, lattice.slopes(values)

        values, slopes = lax.fori_loop(0, self.backups, backup, (plan.values, lattice.slopes(plan.values)))
        following = simplex.around(lattice, lattice.points()[:, None] + forecast.effects[:-1])
        return Plan(values, forecast.effects[-1] + self.gamma * following.read_curved(values, slopes))


def _held(lattice: Lattice, effects: Array, steps: int) -> Array:
    """The effects of repeating each action for `steps` steps, so that a backup reaches beyond its cell."""
    if steps == 1:
        return effects
    table_start = jnp.arange(effects.shape[1], dtype=jnp.uint32)[:, None] * lattice.size

    def extend(_: Array, total: Array) -> Array:
        corners = simplex.around(lattice, lattice.points()[:, None] + total[:-1])
        corners = corners._replace(nodes=[table_start + node for node in corners.nodes])
        return total + jax.vmap(corners.read)(effects.reshape(len(effects), -1))

    return lax.fori_loop(1, steps, extend, effects)
