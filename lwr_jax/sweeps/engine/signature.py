"""What tracing a task and an agent shows, without computing anything: one seed's arrays, and their code."""

import functools
from typing import Any

import jax
import numpy as np

from lwr_jax.envs.boundary import checked_action
from lwr_jax.errors import UsageError
from lwr_jax.sweeps import fingerprint
from lwr_jax.sweeps.draws import seed_key
from lwr_jax.sweeps.engine.arrays import Arrays, named, pack, size_in_bytes, under
from lwr_jax.sweeps.progress import at_start, begin, dry_run, logged
from lwr_jax.sweeps.relay import Relay, in_jax
from lwr_jax.sweeps.settings import Setup

STARTS_CHECKED = 16


class Signature:
    """Serves all settings of one structure, whatever their floats. Equal signatures compile alike.

    Attributes:
        setup, progress: one seed's, with shapes in place of arrays.
        packed, logged: the arrays of its progress, and what is kept of an episode, by name.
        constant: the names of the agent's arrays that training never changes.
        simulated: whether the task runs in Python, and `setup` has a `Relay` in its place.
        code: a digest of everything traced.
    """

    def __init__(self, structure: Any, dtype: str) -> None:
        self.structure, self.dtype = structure, dtype
        with jax.enable_x64(dtype == "float64"):
            self.setup = structure.unflatten([jax.ShapeDtypeStruct((), dtype)] * structure.num_leaves)
            trace = jax.make_jaxpr(self._dry_run, return_shape=True)
            traced, (self.progress, self.logged, _) = trace(self.setup, np.uint32(0))
            self.packed: Arrays = jax.eval_shape(pack, self.progress)
        self.simulated = isinstance(self.setup.task, Relay)
        self.code = fingerprint.trace_digest(traced)
        self.bytes = size_in_bytes(self.packed.values())

    def _dry_run(self, setup: Setup, seed: Any) -> Any:
        task, agent, key = setup.task, setup.agent, seed_key(seed)
        first, *_, last = dry_run(task, agent, key)
        before, after = named(first.learner, "learner"), named(last.learner, "learner")
        self.constant = frozenset(name for name in before if before[name] is after[name])
        action = checked_action(agent.greedy(last.learner, task.reset(key)[1]), task.spaces.actions)
        return last, logged(task, last), (action, agent.plan_due(last.learner))

    @functools.cached_property
    def transient(self) -> frozenset[str]:
        """The names of the agent's arrays that matter only within an episode: `begin` does not read them."""

        def between_episodes(learner: Any, setup: Setup, seed: Any) -> Any:
            started = begin(setup.task, setup.agent, at_start(learner, None, None), seed_key(seed))
            return started, setup.agent.greedy(learner, setup.task.reset(seed_key(seed))[1])

        with jax.enable_x64(self.dtype == "float64"):
            jaxpr = jax.make_jaxpr(between_episodes)(self.progress.learner, self.setup, np.uint32(0)).jaxpr
        read = {id(v) for variables in (jaxpr.outvars, *(e.invars for e in jaxpr.eqns)) for v in variables}
        names = named(self.progress.learner, "learner")
        return frozenset(name for name, v in zip(names, jaxpr.invars, strict=False) if id(v) not in read)

    def fitted(self, stored: Arrays) -> Arrays:
        """The agents' `stored` arrays [job, ...], between episodes, as this agent keeps them on this device.

        Devices and releases differ in what an agent keeps within an episode. Any other misfit is refused.
        """
        jobs, arrays = len(next(iter(stored.values()), ())), {}
        for name, leaf in under(self.packed, "learner").items():
            found = stored[name].shape[1:] if name in stored else None
            if found != leaf.shape and name not in self.transient:
                raise UsageError(f"the trained agents do not fit: {name} has shape {found}, not {leaf.shape}")
            arrays[name] = (
                stored[name].astype(leaf.dtype, copy=False)
                if found == leaf.shape
                else np.zeros((jobs, *leaf.shape), leaf.dtype)
            )
        return arrays

    def __eq__(self, other: Any) -> bool:
        return (self.structure, self.dtype, self.code) == (other.structure, other.dtype, other.code)

    def __hash__(self) -> int:
        return hash((self.structure, self.dtype, self.code))


_remembered = functools.lru_cache(maxsize=256)(Signature)


def signature_of(setup: Setup, dtype: str) -> Signature:
    """A user's code is traced anew each time, since what it reads may have changed."""
    setup = in_jax(setup)
    return (Signature if any(fingerprint.users_code(setup)) else _remembered)(
        jax.tree.structure(setup), dtype
    )


def check_starts(setup: Setup, signature: Signature) -> None:
    """Refuse a user's task whose first observations are all NaN, or all far outside its box."""
    if signature.simulated or not any(fingerprint.users_code(setup.task)):
        return
    with jax.enable_x64(signature.dtype == "float64"):
        starts = np.asarray(_starts(signature, setup.task))
    low, high = np.array(setup.task.spaces.observations)
    for index in np.flatnonzero(~np.isfinite(starts).any(0)):
        raise UsageError(f"observation {index} is NaN or infinite after every reset")
    # Less than a box's width outside it may be meant, and the summary counts those steps.
    for index in np.flatnonzero(((starts < low - (high - low)) | (starts > high + (high - low))).all(0)):
        raise UsageError(
            f"observation {index} starts between {starts[:, index].min():.3g} and "
            f"{starts[:, index].max():.3g}, far outside its Box, {low[index]:g} to {high[index]:g}; "
            "give the range that is really visited"
        )


@functools.partial(jax.jit, static_argnums=0)
def _starts(signature: Signature, task: Any) -> Any:
    return jax.vmap(lambda key: task.reset(key)[1])(jax.random.split(seed_key(0), STARTS_CHECKED))
