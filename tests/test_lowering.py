"""What can be checked of the GPU path without a GPU."""

import re

import jax
import pytest

from lwr_jax.presets import PRESETS
from lwr_jax.sweeps.engine.devices import lockstep_layout
from lwr_jax.sweeps.engine.programs import Programs, shapes_for
from lwr_jax.sweeps.settings import Setup

# Presets that differ only in floats or the step limit compile alike.
SETUPS = {
    (type(preset.task), jax.tree.structure(agent)): pytest.param(preset.task, agent, id=f"{task}-{name}")
    for task, preset in PRESETS.items()
    for name, agent in preset.agents.items()
}


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


def faults(traced):
    used = set(primitives(traced.jaxpr.jaxpr))
    if any("callback" in name or name == "debug_print" for name in used):
        return {"host callback"}
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    dots = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    found = {
        # Fixed-length loops are `scan`s, so any `while` depends on data.
        "data-dependent loop": "while" in used,
        "default-precision dot": any("HIGHEST" not in dot for dot in dots),
    }
    return {fault for fault, present in found.items() if present}


@pytest.mark.parametrize(("task", "agent"), SETUPS.values())
def test_every_preset_lowers_for_cuda_cleanly(task, agent):
    shapes = shapes_for(jax.tree.structure(Setup(task=task, agent=agent)), "float32")
    programs = Programs(shapes, lockstep_layout(tuple(jax.local_devices()[:1]), jobs=64, most_lanes=64))
    for program in (programs.initialise, programs.train, programs.evaluate):
        assert faults(program.jitted.trace(*program.example)) == set()


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda x: jax.debug.callback(print, x), "host callback"),
        (lambda x: jax.lax.while_loop(lambda x: x.sum() < 9, lambda x: x + x, x), "data-dependent loop"),
        (lambda x: x @ x, "default-precision dot"),
    ],
)
def test_the_check_finds_each_fault(function, fault):
    assert faults(jax.jit(function).trace(jax.numpy.ones((2, 2)))) == {fault}
