"""Open the models that release 0.1.0 saved or pickled.

Its pickles name classes by modules that have since gone. Importing this module makes it stand in for those.
"""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, final

import jax
import numpy as np

from lwr_jax.lwr import model
from lwr_jax.lwr.adaptive import Adaptive
from lwr_jax.lwr.adaptive.state import started, with_statistics
from lwr_jax.lwr.batch import Refinement
from lwr_jax.lwr.growth import Evidence

__all__ = ["Detail", "Drift", "Frame", "Refinement", "Scaling", "State", "from_arrays", "without_frames"]

for _name in ("state", "scaling", "drift", "detail", "refinement"):
    sys.modules[f"lwr_jax.lwr.{_name}"] = sys.modules[__name__]


class Scaling(NamedTuple):
    """A scaling with the statistics that estimated it."""

    shift: Any
    scale: Any
    changes: Any
    last: Any


class Frame(NamedTuple):
    """What the estimator subtracted from each column, and then divided it by, before a model saw it."""

    origin: Any
    unit: Any


@final
class Drift:
    """Recent sums that today's learner gathers anew, within a few hundred samples."""

    def __new__(cls, *fields: Any) -> Any:
        return fields


Detail = Drift


@final
class State:
    """Unpickles as today's `State`."""

    def __new__(cls, *fields: Any) -> Any:
        *arrays, inputs, targets, power, evidence, _, _ = fields
        return _upgraded(arrays, inputs, targets, power, evidence)


def from_arrays(arrays: Mapping[str, Any]) -> model.State:
    """Today's state, from the named `arrays` of a file of format 1."""
    inputs, targets, evidence = (
        kind(*(arrays[f"{name}.{field}"] for field in kind._fields))
        for name, kind in (("inputs", Scaling), ("targets", Scaling), ("evidence", Evidence))
    )
    units = [arrays[name] for name in model.State._fields[:7]]
    return _upgraded(units, inputs, targets, arrays["power"], evidence)


def without_frames(state: model.State, inputs: Frame, targets: Frame) -> model.State:
    """An estimator's `state` in the caller's units, given the frames of its `inputs` and `targets`."""
    outer_inputs, outer_targets = (
        model.Scaling(frame.origin + frame.unit * scaling.shift, frame.unit * scaling.scale)
        for frame, scaling in ((inputs, state.inputs), (targets, state.targets))
    )
    new = _restarted(state._replace(inputs=outer_inputs, targets=outer_targets))
    return new.with_per_unit(state.per_unit()) if state.learner else new


def _upgraded(units: list[Any], inputs: Any, targets: Any, power: Any, evidence: Any) -> model.State:
    state = model.State._make([*units, model.Scaling(*inputs[:2]), model.Scaling(*targets[:2]), None])
    # Both learners had the same arrays, but the paper's never scaled its inputs or gathered evidence.
    if not np.any(evidence.exposure) and np.all(inputs.scale == 1) and not np.any(inputs.shift):
        return state
    return with_statistics(_restarted(state), power=power, evidence=evidence)


def _restarted(state: model.State) -> model.State:
    with jax.enable_x64(True):
        return jax.device_get(started(state, Adaptive.stored_rows))
