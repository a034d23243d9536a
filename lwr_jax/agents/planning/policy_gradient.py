"""A locally weighted actor and critic, trained by differentiating short rollouts of a learnt model.

With r the reward and p the chance of ending at each imagined step, the actor ascends

    J = Σₜ γᵗ Aₜ rₜ + γᴴ A_H V(x_H),    Aₜ = (1 − p₀) ⋯ (1 − pₜ₋₁)

and the critic V descends its squared distance from the λ-returns of the same rollouts.
"""

from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from lwr_jax.agents.numerics import draw_evenly
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.actions import Actions
from lwr_jax.agents.planning.imagination import Simulator, imagine, simulator
from lwr_jax.agents.planning.model import Fitting, fit_model
from lwr_jax.agents.planning.regression import Coefficients, Fields
from lwr_jax.agents.planning.replay import Transitions
from lwr_jax.agents.planning.reward import fit_reward
from lwr_jax.config import Config, setting
from lwr_jax.errors import UsageError

UNITS, MODEL_PASSES, REFITS = 64, 8, 1
# With many observations, samples lie far apart, and narrow fields fit each episode in place of the law.
MANY_OBSERVATIONS, WIDENING = 8, 1.5
LIMIT_OF_INPUTS = 96  # observations and action codes: the work of a fit grows with their fourth power
# Rollouts start from so many remembered observations, of which a share began an episode, with some jitter.
STARTS, FIRST_STEP_SHARE, JITTER = 2048, 0.1, 0.3
TRACE_DECAY = 0.95  # λ
# Outputs past this are penalised, since tanh would pass no gradient to bring them back.
SATURATED, SATURATION_COST = 1.5, 0.04
# Factors on the learning rate. A shared term acts everywhere at once, so it has to move more slowly.
LOCAL_RATE, QUADRATIC_RATE, CRITIC_RATE = 2.5, 0.1, 0.5


class ActorCritic(NamedTuple):
    """Two regressions over the observation, on the fields of the last model."""

    fields: Fields
    actor: Coefficients  # of each action before its tanh, or of each discrete action's preference
    critic: Coefficients  # of the value, as a mean reward: (1 − γ) V
    key: Array  # the data of the random key for the next plan

    def best(self, observation: Array, actions: Actions) -> Array:
        """The actor's action [action] at `observation` [observation]."""
        output = regression.predict_one(self.fields, self.actor, observation)
        return output.argmax().astype(output.dtype)[None] if actions.discrete else jnp.tanh(output)


class Heads(NamedTuple):
    """What the gradient steps change."""

    actor: Coefficients
    critic: Coefficients


def untrained(key: Array, observations: int, actions: Actions, units: int) -> ActorCritic:
    """An actor and a critic that give 0 everywhere. `units` may be 0, for automatic."""
    if observations + actions.code_size > LIMIT_OF_INPUTS:
        raise UsageError(
            f"{observations} observations and {len(actions.codes) or actions.size} actions are too many to "
            f"model; together they must be at most {LIMIT_OF_INPUTS}"
        )
    fields, actor = regression.blank(observations, len(actions.codes) or actions.size, units or UNITS)
    _, critic = regression.blank(observations, 1, units or UNITS)
    return ActorCritic(fields, actor, critic, jax.random.bits(key, (2,), jnp.uint32))


@final
class PolicyGradient(Config, tag="policy-gradient"):
    """Gradient steps on imagined rollouts, going on from the last plan."""

    updates: int = setting(300, "gradient steps in one plan", low=1, high=10**5)
    rollouts: int = setting(32, "imagined in each of them", low=1, high=1024)
    horizon: int = setting(32, "steps in a rollout", low=1, high=256)
    discount: float = setting(0.94, "γ for an imagined step", low=0, high=0.999)
    learning_rate: float = setting(0.15, "Adam's greatest step size", low=0)

    def improve(
        self, plan: ActorCritic, seen: Transitions, actions: Actions, width: float
    ) -> tuple[ActorCritic, Array]:
        """Fit a model with fields of `width` to `seen`, and train on it. Also gives its `error` [2]."""
        width *= WIDENING if len(plan.fields.mean) > MANY_OBSERVATIONS else 1
        how = Fitting(plan.fields.centers.shape[1], width, MODEL_PASSES, True, REFITS, rewards=False)
        model = fit_model(seen, lambda steps: steps.following - steps.observation, how)
        reward, reward_error = fit_reward(seen)
        task = simulator(model, reward, seen, actions)
        key, for_starts, for_updates = jax.random.split(
            jax.random.wrap_key_data(plan.key, impl="threefry2x32"), 3
        )
        starts = _starts(seen, model.fields, for_starts)
        heads = _carried_over(plan, task, starts)
        rates, adam = _rates(heads, task), optax.scale_by_adam(0.7, 0.95)

        def update(carry: tuple[Heads, optax.OptState], turn: tuple[Array, Array]) -> tuple[Any, None]:
            (heads, moments), (key, size) = carry, turn
            for_choice, for_noise = jax.random.split(key)
            chosen = starts[:, jax.random.randint(for_choice, (self.rollouts,), 0, STARTS)]
            gradient = jax.grad(self._loss)(heads, task, chosen, for_noise)
            # A rollout of an unstable model can overflow, and then teaches nothing.
            gradient = jax.tree.map(
                lambda g, rate: jnp.where(jnp.abs(g * rate) < 1e12, g * rate, 0), gradient, rates
            )
            direction, moments = adam.update(gradient, moments)
            return (
                jax.tree.map(lambda h, d, rate: h - size * rate * d, heads, direction, rates),
                moments,
            ), None

        elapsed = jnp.arange(1.0, self.updates + 1)
        schedule = jnp.minimum(jnp.minimum(elapsed / 10, 1), 2 * (1.01 - elapsed / self.updates))
        turns = (jax.random.split(for_updates, self.updates), self.learning_rate * schedule)
        (heads, _), _ = lax.scan(update, (heads, adam.init(heads)), turns)
        plan = ActorCritic(model.fields, heads.actor, heads.critic, jax.random.key_data(key))
        return plan, jnp.append(model.error, reward_error)

    def _loss(self, heads: Heads, task: Simulator, starts: Array, key: Array) -> Array:
        """−J and the critic's error, in units of the reward's scale. Each moves only its own head."""
        fields, gamma = task.model.fields, self.discount
        imagined = imagine(task, heads.actor, starts, self.horizon, key)
        at = regression.design(fields, jnp.clip(imagined.observations.reshape(len(starts), -1), *task.bounds))
        shape = imagined.observations.shape[1:]
        estimates = regression.predict(fields, heads.critic, lax.stop_gradient(at)).reshape(shape)
        values = regression.predict(fields, lax.stop_gradient(heads.critic), at).reshape(shape)
        finals = task.endings.reward_range
        ranges = jnp.stack([task.reward_range, (1 - gamma) * jnp.stack([finals.min(), finals.max()])])
        values = jnp.clip(values, jnp.minimum(ranges[:, 0], 0).sum(), jnp.maximum(ranges[:, 1], 0).sum())

        def back(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            reward, ending, value = step
            following = jnp.stack([later[0], TRACE_DECAY * later[1] + (1 - TRACE_DECAY) * value])
            returns = ((1 - gamma) * reward)[None] + (gamma * (1 - ending))[None] * following
            return returns, returns[1]

        steps = (imagined.rewards, imagined.endings, values[1:])
        (objective, _), targets = lax.scan(back, jnp.stack([values[-1]] * 2), steps, reverse=True)
        alive = _survival(imagined.endings)
        misses = (estimates[:-1] - lax.stop_gradient(targets)) / task.reward_scale
        saturation = jnp.maximum(jnp.abs(imagined.outputs) - SATURATED, 0) ** 2
        critic_loss = (alive * misses**2).mean()
        return critic_loss + SATURATION_COST * saturation.mean() - objective.mean() / task.reward_scale


def _survival(endings: Array) -> Array:
    """The chance [step, rollout] of reaching each step, without a gradient."""
    return lax.stop_gradient(jnp.cumprod(jnp.pad(1 - endings[:-1], ((1, 0), (0, 0)), constant_values=1), 0))


def _starts(seen: Transitions, fields: Fields, key: Array) -> Array:
    """[observation, start]"""
    weight = (1 - FIRST_STEP_SHARE) * seen.coverage / seen.coverage.sum()
    weight += FIRST_STEP_SHARE * seen.first / (seen.first.sum() + 1e-30)
    starts = seen.raw.observation[:, draw_evenly(weight, STARTS)]
    jitter = JITTER * (jnp.arange(STARTS) % 8 / 4).astype(starts.dtype)[None] * fields.scale[:, None]
    return starts + jitter * jax.random.normal(key, starts.shape, starts.dtype)


def _carried_over(plan: ActorCritic, task: Simulator, starts: Array) -> Heads:
    """The last plan's actor and critic, fitted to the new model's fields."""
    fields, before = task.model.fields, regression.design(plan.fields, starts)
    outputs = jnp.clip(regression.predict(plan.fields, plan.actor, before), -2 * SATURATED, 2 * SATURATED)
    values = regression.predict(plan.fields, plan.critic, before)
    values = jnp.where(plan.critic.local.any(), values, task.reward_range.mean())
    both = regression.fit(
        fields, regression.design(fields, starts), jnp.vstack([outputs, values]), jnp.ones_like(values[0]), 4
    )
    return Heads(
        *(Coefficients(both.shared[rows], both.local[rows]) for rows in (slice(-1), slice(-1, None)))
    )


def _rates(heads: Heads, task: Simulator) -> Heads:
    """The step size of each coefficient, as a share of the learning rate."""
    terms, inputs = heads.actor.shared.shape[1], len(task.home)
    shared = jnp.where(jnp.arange(terms) < terms - inputs - 1, QUADRATIC_RATE / inputs, inputs**-0.5)[None]
    actor = Coefficients(shared, jnp.asarray(LOCAL_RATE))
    return Heads(
        jax.tree.map(lambda rate: task.gentleness * rate, actor),
        jax.tree.map(lambda rate: CRITIC_RATE * task.reward_scale * rate, actor),
    )
