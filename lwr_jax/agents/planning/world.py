"""What an agent has learnt of its task: how it moves, what it pays, and where it ends."""

from typing import NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.planning.lattice import Lattice, spread
from lwr_jax.agents.planning.regression import Fit, GridRegression
from lwr_jax.config import Config, setting
from lwr_jax.envs.base import Outcome
from lwr_jax.loops import with_row

# The kernel's product over the axes stays above exp(−60), so that no count underflows in float32.
FAINTEST = 60.0


class Experience(NamedTuple):
    fit: Fit  # of each coordinate's change, then of the reward less `first_reward`
    first_reward: Array  # [] taken off, so that a constant reward is predicted exactly everywhere
    arrivals: Array  # [node, 3] steps that led nearest to the node, those that ended there, and their reward


class Forecast(NamedTuple):
    """The model at every node of the lattice."""

    effects: Array  # [dimension + 1, choice, node] a step's change of each coordinate, then its reward
    visits: Array  # [node] arrivals nearby
    ending: Array  # [node] chance that the episode ends on arrival
    prize: Array  # [node] what that is expected to add to the step's reward


@final
class WorldModel(Config, tag="world-model"):
    """Local linear models of motion and reward, and a kernel average of where episodes ended."""

    dynamics: GridRegression = setting(GridRegression(), "the local models")
    blur: float = setting(1.0, "range over which an ending is generalised, in node spacings", positive=True)
    saturation: float = setting(1000.0, "most arrivals that count at one node", positive=True)
    retention: float = setting(0.95, "share of the tally of endings kept at a plan", positive=True, high=1)

    def init(self, lattice: Lattice, code_size: int) -> Experience:
        fit = self.dynamics.init(lattice.dimensions, code_size, lattice.dimensions + 1)
        return Experience(fit, jnp.zeros(()), jnp.zeros((lattice.size, 3)))

    def observe(
        self, seen: Experience, lattice: Lattice, point: Array, code: Array, outcome: Outcome
    ) -> Experience:
        """Learn from a step. `outcome.observation` is the point of the unit cube that it led to."""
        arrival, reward, ended = outcome.observation, outcome.reward, outcome.terminated
        first_reward = jnp.where(seen.fit.samples == 0, reward, seen.first_reward)
        target = jnp.append(lattice.shortest(arrival - point), reward - first_reward)
        # A last reward is often a jump, which a linear model would smear.
        given = (jnp.arange(len(target)) < len(point)) | ~ended
        fit = self.dynamics.learn(seen.fit, lattice, point, code, target, given)
        node = lattice.nearest(arrival)
        tally = seen.arrivals[node] + jnp.stack([1, ended, ended * reward])
        return Experience(fit, first_reward, with_row(seen.arrivals, node, tally))

    def forecast(self, seen: Experience, lattice: Lattice, choices: Array) -> Forecast:
        effects = self.dynamics.tabulate(seen.fit, lattice, choices)
        effects += seen.first_reward * (jnp.arange(len(effects)) == lattice.dimensions)[:, None, None]
        distance = jnp.abs(lattice.gaps(lattice.ticks)) * (lattice.side - 1) / self.blur
        kernels = jnp.exp(-jnp.minimum(distance, FAINTEST / lattice.dimensions))
        crowding = jnp.maximum(seen.arrivals[:, 0] / self.saturation, 1)
        visits, endings, rewards = spread(seen.arrivals.T / crowding, kernels)
        total = jnp.maximum(visits, 1e-30)
        return Forecast(effects, visits, endings / total, (rewards - endings * effects[-1].mean(0)) / total)

    def age(self, seen: Experience) -> Experience:
        return seen._replace(arrivals=self.retention * seen.arrivals)
