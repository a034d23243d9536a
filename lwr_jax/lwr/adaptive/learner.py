"""The adaptive learner's settings, and what it does with each row of a stream."""

import functools
from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.branches import skip_unless
from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.minima import least
from lwr_jax.config import Allowed, Config, setting
from lwr_jax.errors import UsageError
from lwr_jax.lwr import growth, own_error, placement, units
from lwr_jax.lwr.adaptive import change, detail, drift, intake, pacing, rehearsal, revision, spread, step
from lwr_jax.lwr.adaptive.state import relative_spread, started, with_statistics
from lwr_jax.lwr.model import Scaling, State, check_size, untrained
from lwr_jax.lwr.response import Response, respond

# The errors on new samples are averaged over about this many. None counts as more than so many variances,
# and the factor makes up for that, so that intervals suit errors with heavy tails as well as normal ones.
NOISE_MEMORY, LARGEST_SQUARE, CLIPPING_FACTOR = 35.0, 5.0, 1.05
# A model underfits if the curvature of the errors has this z-score in this fraction of its units.
CLEARLY_CURVED, UNDERFITTING = 3.0, 0.3
# A stream has moved on if this fraction of the units are at rest.
LEFT_BEHIND = 0.2
# A sample is in a new region if it is this many spreads, plus 4 usual spacings, from settled units.
NEW_REGION = 5.0
# Beyond this many inputs a step is costly, and the rehearsals are halved.
MANY_INPUTS = 12
# Beyond this many inputs, fields widen by this power of their number, or each would hold too few samples.
FEW_INPUTS, WIDENING = 6, 0.7


class Site(NamedTuple):
    """Where a unit may be added or split."""

    row: Array  # [column] where one is added. With no clear curvature, a split leans toward it.
    distance: Array  # [unit] dᵀDd of the sample that calls for it, or −1 if none does


@final
class Adaptive(Config, tag="lwr-adaptive"):
    """Rehearsal, growth, pruning and the own-error rule. One set of defaults serves all data."""

    capacity: int = setting(0, "most units; 0 chooses by the number of inputs", low=0, high=2**16)
    stored_rows: int = setting(4096, "samples kept for rehearsal", low=1, high=2**20)
    rehearsals: int = setting(2, "stored samples learnt again after each row", low=0, high=1024)
    resolution: float = setting(0.11, "successive rows within this many spreads are one sample", low=0)
    width: float = setting(0.61, "width of a new field, in spreads, for up to 6 inputs", positive=True)
    memory: float = setting(400.0, "samples that a unit remembers, for each of its coefficients", low=1)
    covariance: float = setting(21.0, "first diagonal of P, with d in field widths", positive=True)
    independence: float = setting(
        0.07, "part of its own error, beside the blend's, that β learns from", low=0, high=1
    )
    attraction: float = setting(0.093, "pull of a centre to the mean of its samples", low=0, high=1)
    drift_rate: float = setting(
        0.12, "part of a shift that is followed per sample, just after a change", low=0, high=1
    )
    sharpening: float = setting(0.02, "how fast fields narrow along an input with fine detail", low=0, high=1)
    fields: own_error.Rule = setting(own_error.Rule(), "how fields follow the errors")
    growing: growth.Rule = setting(growth.Rule(), "when units come and go")

    def slots(self, inputs: int) -> int:
        """The capacity for so many inputs. More need more units, but a unit costs their square."""
        return self.capacity or (64 if inputs <= 2 else min(max(2**14 // inputs**2 // 16 * 16, 16), 128))

    def field_width(self, inputs: int) -> float:
        """The width of a new field, in spreads, for so many inputs."""
        return self.width * max(inputs / FEW_INPUTS, 1) ** WIDENING

    def draws(self, inputs: int) -> int:
        """The rehearsals after each row for so many inputs: half as many where each is costly."""
        return self.rehearsals if inputs <= MANY_INPUTS else -(-self.rehearsals // 2)

    def learn(self, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array, Array]:
        """Learn one row. `lwr.update` checks the arguments and calls this.

        Args:
            state: any model.
            x, y, weight: the finite row, [input], [*output] and []. A weight of 0 changes nothing.

        Returns:
            The new state, the prediction made before it, and whether a unit was wanted in a full model.
        """
        config = jax.tree.map(lambda value: jnp.asarray(value, state.centers.dtype), self)
        state = _with_outputs(self.prepare(state), (y.size,))
        state, prediction, full = _learn(config, state, jnp.append(x, y), weight)
        return _with_outputs(state, y.shape), prediction.reshape(y.shape), full

    def prepare(self, state: State) -> State:
        """`state` with this learner's own state, which a model from another learner lacks."""
        return state if state.learner else started(state, self.stored_rows)


def empty(
    config: Adaptive,
    inputs: int,
    outputs: int | None = None,
    *,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
) -> State:
    """A model with no units.

    Args:
        config: the settings.
        inputs: the length of x.
        outputs: the length of y, or None for scalar targets.
        low, high: the range of each input [input], if known. It fixes the scale; inputs may leave it.

    Returns:
        The state to pass to `update` or `fit`.
    """
    count, config = Allowed(low=1).convert, config.validated()
    inputs, shape = count("inputs", int, inputs), () if outputs is None else (count("outputs", int, outputs),)
    check_size(inputs, config.slots(inputs))
    return blank(
        config, input_scaling(low, high, inputs), Scaling(*np.zeros((2, *shape), jnp.result_type(float)))
    )


def input_scaling(low: Any, high: Any, inputs: int) -> Scaling:
    """The mean and deviation of so many inputs, if they are uniform between `low` and `high` [input].

    Without bounds, the scale is 0, which leaves it to the rows.
    """
    if low is None and high is None:
        return Scaling(*np.zeros((2, inputs), jnp.result_type(float)))
    if low is None or high is None:
        raise UsageError("give both low and high, or neither")
    low, high = placement.checked_bounds(low, high)
    if len(low) != inputs:
        raise UsageError(f"low and high must have {inputs} values, one per input; got {len(low)}")
    return Scaling(low / 2 + high / 2, (high / 2 - low / 2) / 3**0.5)


@functools.partial(jax.jit, static_argnames="dtype")
def blank(config: Adaptive, inputs: Scaling, targets: Scaling, dtype: Any = float) -> State:
    """`empty` in given coordinates, with units in `dtype`. Columns with a scale of 0 find their own."""
    count, slots = len(inputs.shift), config.slots(len(inputs.shift))
    metric = placement.diagonal(jnp.ones(count, dtype), slots)
    state = untrained(jnp.zeros((count, slots), dtype), metric, config.covariance, inputs, targets)
    state = config.prepare(state._replace(active=jnp.zeros(slots, bool)))
    known = state.learner.spread._replace(samples=jnp.sign(state.learner.spread.samples) * spread.KNOWN)
    return state._replace(learner=state.learner._replace(spread=known))


def needs_room(state: State, may_refine: Array) -> Array:
    """Whether a full model that wants a unit should be given more slots.

    It should if the slot would otherwise come from a region that the stream has left.

    Args:
        state: the model, just after a row.
        may_refine: [] also give more slots where the units are plainly too few for the target.

    Returns:
        [] True to add slots.
    """
    learner = state.learner
    curved = growth.curved(learner.per_unit.evidence, CLEARLY_CURVED)
    x = state.inputs.standardize(learner.anchor[: len(state.centers)], state.centers.dtype)
    gaps = units.offsets(state.centers, x) / relative_spread(state)[: len(x), None]
    settled = jnp.where(state.mass > len(x) + 1, jnp.square(gaps).sum(0), jnp.inf)
    outside = settled.min() > (NEW_REGION + 4 * learner.store.spacing) ** 2
    moved_on = (learner.per_unit.pace.allowance < pacing.AT_REST).mean() > LEFT_BEHIND
    return outside | moved_on | (may_refine & (curved.mean() > UNDERFITTING))


def _learn(config: Adaptive, state: State, row: Array, weight: Array) -> tuple[State, Array, Array]:
    inputs, learner = len(state.centers), state.learner
    at, mixed = respond(state, row[:inputs]), pacing.is_mixed(learner.per_unit.pace, state.active)
    prediction, error = state.targets.restore(at.blend), step.plain_error(state, at, row[inputs:])
    new_weight, begins, run = intake.classify(learner, row, weight, config.resolution)
    state = skip_unless(
        new_weight > 0, lambda state: _learn_new(config, state, at, row, new_weight, mixed), state
    )

    # Once the target of a mixed stream has stood still for as long as the store lasts, a second rehearsal
    # adds little.
    oldest = change.oldest(learner.change, learner.store.clock, mixed)
    wanted = jnp.where(mixed, begins, weight > 0)
    settled = mixed & (learner.change.window > learner.store.weight.size)

    def rehearse(index: Array, carry: tuple[State, Site]) -> tuple[State, Site]:
        drawn = rehearsal.draw(carry[0].learner.store, index)
        drawn = drawn._replace(
            weight=jnp.where(wanted & (drawn.age <= oldest) & ~(settled & (index > 0)), drawn.weight, 0)
        )
        return skip_unless(drawn.weight > 0, lambda carry: _learn_again(config, *carry, drawn, begins), carry)

    state, rehearsed = lax.fori_loop(
        0, config.draws(inputs), rehearse, (state, Site(row, jnp.full_like(at.distance, -1)))
    )

    # Growth looks at the new sample and at a rehearsed one in turn.
    turn, may_split = learner.store.draws // (config.draws(inputs) + 1) % 2, rehearsed.distance[0] >= 0
    on_new = begins & ((turn == 0) | ~may_split | (least(at.distance) > config.growing.reach(inputs)))
    site = _chosen(on_new, Site(row, at.distance), rehearsed)
    state, full = revision.revise(config, state, *site, on_new | may_split)
    return intake.remember(state, row, error, weight, begins, run, config.draws(inputs)), prediction, full


def _learn_new(
    config: Adaptive, state: State, at: Response, row: Array, weight: Array, mixed: Array
) -> State:
    """Learn a new sample, whose error alone is an honest measure of the noise, or of a drift."""
    inputs, statistics = len(state.centers), state.learner.per_unit
    error, squared_error = step.clipped_error(state, at, row[inputs:])
    gaps = at.offset * computed_once(1 / relative_spread(state)[:inputs, None])
    at, presence = step.taught(config, at, weight), jnp.minimum(weight, 1)
    rate = jnp.minimum(presence * at.share * (3 / (state.mass + 4) + 1 / NOISE_MEMORY), 0.5)
    squared_error = jnp.minimum(squared_error, LARGEST_SQUARE)
    new_noise = statistics.new_noise * (1 + (CLIPPING_FACTOR * squared_error - 1)[:, None] * rate[None])
    bias = change.observe(statistics.bias, jnp.sign(error) * jnp.sqrt(squared_error), presence * at.share)
    changed = change.after_new(state.learner.change, bias, state.active, weight > 0)

    slopes = state.coefficients[:, :-1] - (at.local - at.blend[:, None])[:, None] * at.pulled[None]
    record, shift = drift.follow(statistics.drift, gaps, units.blend(slopes, at.share), error, presence)
    # Successive errors of a stream that lingers or explores agree for other reasons than a drift.
    drift_rate = jnp.where(
        mixed & ~state.learner.spread.warming_up(), config.drift_rate * change.recency(changed.window), 0
    )

    pace = pacing.after_new(statistics.pace, state.active, at.share, presence, mixed, inputs + 1)
    state = with_statistics(state, new_noise=new_noise, bias=bias, pace=pace, drift=record)
    state = step.teach(
        config, state._replace(learner=state.learner._replace(change=changed)), at, error, weight
    )
    state = state._replace(centers=state.centers + drift_rate * shift)
    return detail.follow(state, row[:inputs], error, at.share, presence, config.sharpening)


def _learn_again(
    config: Adaptive, state: State, site: Site, drawn: rehearsal.Drawn, compare: Array
) -> tuple[State, Site]:
    """Rehearse a row if it is due. It replaces the `site` if a unit may split there, or it teaches none."""
    (x, y), weight = jnp.split(drawn.row, [len(state.centers)]), drawn.weight
    at = respond(state, x)
    error, squared_error = step.clipped_error(state, at, y)
    state = _compared(state, at, drawn, compare & (weight > 0))
    at = step.taught(config, at, weight)
    pace, due, may_split = pacing.rehearse(state.learner.per_unit.pace, at.share, squared_error.max())
    state = skip_unless(
        due,
        lambda state: step.teach(config, state, at, error, jnp.where(due, weight, 0)),
        with_statistics(state, pace=pace),
    )
    abandoned = (weight > 0) & (least(at.distance) > step.OUTLYING * config.growing.reach(len(x)))
    here = Site(jnp.where(abandoned, drawn.row, site.row), at.distance)
    return state, _chosen(may_split | abandoned, here, site)


def _chosen(first: Array, *sites: Site) -> Site:
    return jax.tree.map(functools.partial(jnp.where, first), *sites)


def _compared(state: State, at: Response, drawn: rehearsal.Drawn, counts: Array) -> State:
    """`state` with a stored row's error recorded, and set against its earlier one, if it `counts` [].

    Only rehearsals after a new sample count, or a fast stream would find every passing disturbance.
    """
    inputs, learner = len(state.centers), state.learner
    error = jnp.where(counts, step.plain_error(state, at, drawn.row[inputs:]), drawn.error)
    noise = units.blend(state.noise, at.share) + change.NEGLIGIBLE * relative_spread(state)[inputs:] ** 2
    changed = change.compare(learner.change, error, counts * drawn.error, noise, learner.store.clock)
    store = rehearsal.with_error(learner.store, drawn.block, drawn.slot, error)
    return state._replace(learner=learner._replace(change=changed, store=store))


def _with_outputs(state: State, shape: tuple[int, ...]) -> State:
    """The same model with targets of this shape."""
    features, _, count = state.covariance_root.shape
    return with_statistics(state, new_noise=state.learner.per_unit.new_noise.reshape(*shape, count))._replace(
        coefficients=state.coefficients.reshape(*shape, features, count),
        noise=state.noise.reshape(*shape, count),
        targets=Scaling(*(array.reshape(shape) for array in state.targets)),
    )
