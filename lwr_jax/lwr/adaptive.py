"""The learner that finds how many units to use, where and how wide, from no units and no known bounds."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.config import Allowed, Config, setting
from lwr_jax.loops import when
from lwr_jax.lwr import detail, drift, growth, own_error, placement, rules, scaling, units
from lwr_jax.lwr.response import Response, respond, track_noise
from lwr_jax.lwr.state import State, rescaled, untrained

# Errors this small, as a fraction of the targets' variance, count as none.
LEAST_NOISE = 1e-7
# Errors this small are not worth more units.
CLOSE_ENOUGH = 1e-4
# Fields adapt at half speed once their unit's mass is this many samples a coefficient.
SETTLING_MASS = 25.0
# Each half of a split unit must relearn its model: it keeps this much mass, and S grows by this factor.
SPLIT_MASS, SPLIT_DOUBT = 0.1, 3.5


class Adaptive(Config):
    """Growth, pruning and the own-error rule. One set of defaults serves all data."""

    capacity: int = setting(0, "most units; 0 chooses by the number of inputs", low=0, high=2**16)
    width: float = setting(0.7, "width of the first field, in standard deviations", positive=True)
    memory: float = setting(80.0, "samples that a unit remembers, for each of its coefficients", low=1)
    covariance: float = setting(10.0, "first and greatest diagonal of P", positive=True)
    independence: float = setting(
        0.04, "part of its own error, beside the blend's, that β learns from", low=0, high=1
    )
    attraction: float = setting(0.5, "pull of a centre to the mean of its samples", low=0, high=1)
    drift_rate: float = setting(0.03, "part of a common shift of the target followed a sample", low=0, high=1)
    sharpening: float = setting(0.005, "narrowing a sample along an input with fine detail", low=0, high=1)
    fields: own_error.Rule = setting(own_error.Rule(), "how fields follow the errors")
    growing: growth.Rule = setting(growth.Rule(), "when units come and go")

    def slots(self, inputs: int) -> int:
        """More inputs need more units, but a unit's cost grows with their square."""
        return self.capacity or (60 if inputs <= 2 else min(max(2**15 // inputs**2 // 16 * 16, 16), 192))


def empty(config: Adaptive, inputs: int, outputs: int | None = None) -> State:
    """A model with no units. Targets are scalars, or vectors of length `outputs`."""
    count = Allowed(low=1).convert
    shape = () if outputs is None else (count("outputs", int, outputs),)
    return _empty(config.validated(), count("inputs", int, inputs), shape)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _empty(config: Adaptive, inputs: int, target_shape: tuple[int, ...]) -> State:
    slots = config.slots(inputs)
    metric = placement.diagonal(jnp.ones(inputs) / config.width**2, slots)
    scalings = scaling.unknown((inputs,)), scaling.unknown(target_shape)
    state = untrained(jnp.zeros((inputs, slots)), metric, config.covariance, *scalings)
    return state._replace(active=jnp.zeros(slots, bool))


def learn(config: Adaptive, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array, Array]:
    """The new state, the prediction made before it, and whether a unit was wanted in a full model."""

    def rescale(state: State) -> State:
        return rescaled(state, scaling.observe(state.inputs, x), scaling.observe(state.targets, y))

    # The prediction is made before the target has any say, even in the scaling.
    prediction = state.targets.restore(respond(state, state.inputs.standardize(x)).blend)
    warming = (state.inputs.changes < scaling.WARM_UP).any() | (state.targets.changes < scaling.WARM_UP).any()
    state = when((weight > 0) & warming, rescale, state)
    x, y = state.inputs.standardize(x), state.targets.standardize(y)
    state, full = when(
        weight > 0, lambda carry: _step(config, carry[0], x, y, weight), (state, jnp.array(False))
    )
    return state, prediction, full


def _step(config: Adaptive, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array]:
    at = respond(state, x)
    # Leaving out what lies beyond the horizon keeps one wild input from overflowing or bending a unit.
    within = at.distance < config.growing.horizon(len(x))
    at = at._replace(share=jnp.where(within, at.share, 0), offset=jnp.where(within, at.offset, 0))
    credit = weight * at.share
    kept = 1 / (1 + credit / (config.memory * (len(x) + 1)))
    new = track_noise(state, at, y, credit, kept)
    new = _fit_coefficients(config, new, at, y, weight, kept)
    new = _adapt_fields(config, new, at, x, y, credit, kept)
    noise = (new.noise + LEAST_NOISE).reshape(-1, len(kept)).mean(0)
    evidence, active = growth.prune(config.growing, new.evidence, new.active, noise + CLOSE_ENOUGH)
    new = new._replace(evidence=evidence, active=active)
    plan = growth.plan(config.growing, evidence, new.metric, at.distance, active, noise)
    return when(plan.wanted, lambda state: _grow(config, state, plan, x, y), new), plan.full


def _fit_coefficients(
    config: Adaptive, state: State, at: Response, y: Array, weight: Array, kept: Array
) -> State:
    """Eq. 5, weighted by share and mostly on the blend's error, so that units make up for each other."""
    error = (y - at.blend)[..., None] + config.independence * (at.blend[..., None] - at.local)
    emphasis = weight * at.share * jnp.sqrt(jnp.sqrt(at.share))
    root, gain = rules.absorb(state.covariance_root, at.feature, emphasis, 1.0)
    # Forgetting pauses for each coefficient on its own, so that a constant input does not stop the rest.
    root *= jnp.where(rules.variances(root) < config.covariance, lax.rsqrt(kept), 1)[:, None]
    return state._replace(
        coefficients=rules.delta_rule(state.coefficients, gain, error), covariance_root=root
    )


def _adapt_fields(
    config: Adaptive, state: State, at: Response, x: Array, y: Array, credit: Array, kept: Array
) -> State:
    """Move and reshape the fields, and gather the evidence for growth."""
    capacity, features = len(credit), len(at.feature)
    error, gap = (y - at.blend).reshape(-1, 1), (at.local - at.blend[..., None]).reshape(-1, capacity)
    noise = state.noise.reshape(-1, capacity) + LEAST_NOISE
    pressure = own_error.pressure(credit, error, error - gap, noise).sum(0) / len(error) ** 0.5
    rate = 1 / (state.mass + 1)
    power = own_error.track_power(state.power, pressure, credit, rate / 2)
    drive = own_error.drive(pressure, power) / (1 + state.mass / (SETTLING_MASS * features))
    attraction = jnp.where(state.active.sum() == 1, 1, config.attraction)
    move = own_error.displacement(config.fields, at.offset, drive) + attraction * credit * rate * at.offset

    slopes = state.coefficients.reshape(-1, features, capacity)[:, :-1]
    slope = (at.share * (slopes - gap[:, None] * units.contract(state.metric, at.offset))).sum(-1)
    common = drift.observe(state.drift, at.share, state.mass > 2 * features, slope, error[:, 0])

    # Each unit looks for structure in the output that it fits worst.
    surprise = jnp.where(noise == noise.max(0), error * lax.rsqrt(noise), 0).sum(0)
    disagreement = jnp.square(gap).mean(0)
    evidence = growth.observe(
        config.growing, state.evidence, state.metric, at.offset, at.share, surprise, disagreement, kept
    )
    # A repeated input, or a fit this close, is no reason to split.
    ageing = (x != state.detail.last).any() & (noise.max(0) > CLOSE_ENOUGH)
    evidence = evidence._replace(age=jnp.where(ageing, evidence.age, state.evidence.age))
    fine = detail.observe(state.detail, x, (at.share * surprise).sum() * lax.rsqrt(1 + at.leverage))
    metric = own_error.reshape(config.fields, state.metric, at.offset, drive)
    return _follow(state, move)._replace(
        centers=state.centers + move + config.drift_rate * drift.shift(common)[:, None],
        metric=detail.sharpen(metric, detail.detailed(fine), config.sharpening),
        power=power,
        evidence=evidence,
        drift=common,
        detail=fine,
    )


def _follow(state: State, move: Array) -> State:
    """Restate β and P about centres that move by `move`."""
    return state._replace(
        coefficients=own_error.recenter(state.coefficients, move),
        covariance_root=own_error.recenter(state.covariance_root.swapaxes(0, 1), move).swapaxes(0, 1),
    )


def _grow(config: Adaptive, state: State, plan: growth.Plan, x: Array, y: Array) -> State:
    centers, metric, evidence, move = growth.grow(
        config.growing, plan, state.centers, state.metric, state.evidence, x
    )
    names = ("coefficients", "covariance_root", "mass", "noise", "power")
    inherited: dict[str, Any] = {name: growth.inherit(plan, getattr(state, name)) for name in names}
    heir = _follow(state._replace(**inherited), move)
    changed = plan.changed(len(state.active))

    doubt = jnp.sqrt(config.covariance / (rules.variances(heir.covariance_root) + 1e-30))
    halved_root = heir.covariance_root * jnp.minimum(SPLIT_DOUBT, doubt)[:, None]
    # A unit at a new input passes through the sample. The wider it is, the flatter it starts.
    flatness = jnp.sqrt(jnp.minimum(jnp.concatenate([units.diagonals(metric), jnp.ones_like(move[:1])]), 1))
    is_offset = jnp.arange(len(flatness))[:, None] == len(x)
    fresh_coefficients = jnp.where(is_offset, y[..., None, None], heir.coefficients * flatness)
    fresh_root = jnp.eye(len(flatness), dtype=x.dtype)[..., None] * flatness * config.covariance**0.5
    return heir._replace(
        centers=centers,
        metric=metric,
        coefficients=jnp.where(changed & plan.novel, fresh_coefficients, heir.coefficients),
        covariance_root=jnp.where(
            changed, jnp.where(plan.novel, fresh_root, halved_root), heir.covariance_root
        ),
        active=state.active | changed,
        mass=jnp.where(changed, jnp.where(plan.novel, 1, SPLIT_MASS * heir.mass), heir.mass),
        evidence=evidence,
    )
