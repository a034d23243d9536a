"""Bellman backups over a lattice."""

import functools
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.elementwise import not_hoisted
from lwr_jax.agents.planning import simplex
from lwr_jax.agents.planning.lattice import Lattice, spread
from lwr_jax.agents.planning.world import Forecast
from lwr_jax.config import Config, setting

# A backup repeats its action, at most so many times, until it has crossed so many cells.
MOST_REPEATS, CELLS_A_BACKUP = 3, 1.5
# A policy that is blocked sees the same state, and is blocked again. It is charged so many lost steps for it.
BLOCKED_STEPS = 20
HALF_KNOWN = 0.1  # visited nodes nearby at which a place is half as novel
HALF_TRIED = 0.1  # the same for the endings nearby, and the cost of one


class Tables(NamedTuple):
    """The values of one policy."""

    values: Array  # [node] of arriving there
    action_values: Array  # [choice, node]


@final
class ValueIteration(Config, tag="value-iteration"):
    """Bellman backups at every node of a lattice, going on from the last plan."""

    alpha: float = setting(1.0, "step size α of a backup", low=0, high=1)
    gamma: float = setting(0.995, "discount γ", low=0, high=1)
    backups: int = setting(30, "passes over the lattice in one plan", low=1, high=10**5)

    def improve(self, values: Array, lattice: Lattice, world: Forecast, bonus: Array) -> Tables:
        """Back up `values` [node] in `world`, where a step from an unvisited place pays `bonus` [] more."""
        points, blur = lattice.points()[:, None], _gaussian(lattice, world.process_noise)
        arrivals, exceptions, exploring = world.arrivals, world.exceptions, bonus > 0
        following = simplex.around(lattice, points + world.moves)
        novelty = exploring * HALF_KNOWN / (HALF_KNOWN + arrivals.visits)
        ending = (1 - novelty) * arrivals.ending
        # A goal can lie right beside a costly ending, so an explorer discounts the cost where it is untried.
        untried = exploring * HALF_TRIED / (HALF_TRIED + arrivals.endings)
        final_reward = arrivals.final_reward - untried * jnp.minimum(arrivals.final_reward, 0)
        rewards = world.rewards + following.read(spread(arrivals.reward[None], blur)[0])
        rewards = _bounded_rewards(world, rewards, (1 - self.gamma) * values.max()) + (bonus * novelty)[None]
        moves, repeated_rewards, discount = _repeated(lattice, world, rewards, self.gamma)
        if exceptions:
            chance = jnp.where(exploring, exceptions.chance, exceptions.feared)
            astray = [points + world.moves + offset for offset in exceptions.offsets]

        # The options are carried to the next pass because the reads vectorise only apart from their maximum.
        def backup(i: Array, tables: Tables) -> Tables:
            best = functools.reduce(jnp.maximum, tables.action_values)
            target = ending * final_reward + (1 - ending) * best
            values = tables.values + jnp.where(i > 0, self.alpha * (target - tables.values), 0)
            return Tables(values, repeated_rewards + discount * expected(not_hoisted(moves, i), values, i))

        def expected(moves: Array, values: Array, i: Array) -> Array:
            blurred = spread(values[None], blur)[0]
            # Without the barrier, XLA works the slopes out again for every read.
            values, models = lax.optimization_barrier((values, lattice.with_slopes(blurred)))
            usual = simplex.around(lattice, points + moves).read_curved(models)
            if not exceptions:
                return usual
            low, high = (simplex.around(lattice, not_hoisted(end, i)).read(values) for end in astray)
            # The likelier an exception, the less its spread is trusted to help, as by leaking through a wall.
            gain = (low + high - chance * jnp.abs(high - low)) / 2 - usual
            return usual + jnp.where(gain > 0, exceptions.hoped, chance) * gain

        values = lax.fori_loop(0, self.backups + 1, backup, Tables(values, rewards)).values
        action_values = rewards + self.gamma * expected(world.moves, values, jnp.int32(0))
        return Tables(values, spread(action_values, _gaussian(lattice, world.sensor_noise)))


def _bounded_rewards(world: Forecast, rewards: Array, best_rate: Array) -> Array:
    """`rewards` [choice, node] with the exceptions' share. `best_rate` [] is the best mean reward known."""
    # A model that is extrapolated past the best reward ever seen would be believed, and exploited.
    if not (exceptions := world.exceptions):
        return jnp.clip(rewards, *world.reward_range)
    rewards = jnp.clip(rewards + exceptions.reward, *world.reward_range)
    blocked = jnp.abs(world.moves[None] + exceptions.offsets).max((0, 1)) < 0.4 * jnp.abs(world.moves).max(0)
    return rewards + BLOCKED_STEPS * blocked * exceptions.chance * jnp.minimum(rewards - best_rate, 0)


def _gaussian(lattice: Lattice, deviations: Array) -> Array:
    """Kernels for `spread` that average over Gaussian noise of `deviations` [dimension]."""
    gaps = lattice.gaps() / (deviations[:, None, None] + 1e-9)
    return jax.nn.softmax(-0.5 * jnp.minimum(gaps**2, 100), 1)


def _repeated(lattice: Lattice, world: Forecast, rewards: Array, gamma: float) -> tuple[Array, Array, Array]:
    """The move, reward and discount of repeating each action until it has left its cell.

    With short moves the errors of interpolation add up, and values spread slowly. An action whose result is
    uncertain is not repeated.
    """
    table_start = jnp.arange(len(rewards), dtype=jnp.uint32)[:, None] * lattice.size
    cells, effects = lattice.side - 1, jnp.concatenate([world.moves, rewards[None]])
    certain = world.process_noise.max() * cells < 0.5
    if world.exceptions:
        certain &= world.exceptions.chance < 0.05

    def extend(_: Array, so_far: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        moves, total, discount = so_far
        corners = simplex.around(lattice, lattice.points()[:, None] + moves)
        corners = corners._replace(nodes=[table_start + node for node in corners.nodes])
        again = certain & (functools.reduce(jnp.maximum, jnp.abs(moves)) * cells < CELLS_A_BACKUP)
        more = again[None] * jax.vmap(corners.read)(effects.reshape(len(effects), -1))
        return moves + more[:-1], total + discount * more[-1], jnp.where(again, gamma * discount, discount)

    return lax.fori_loop(1, MOST_REPEATS, extend, (world.moves, rewards, jnp.full_like(rewards, gamma)))
