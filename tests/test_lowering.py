"""What can be checked of the GPU path without a GPU."""

import re

import jax
import pytest

from lwr_jax.agents import Agent
from lwr_jax.presets import PRESETS
from lwr_jax.sweeps.engine.devices import lockstep_layout
from lwr_jax.sweeps.engine.programs import Programs
from lwr_jax.sweeps.engine.signature import signature_of
from lwr_jax.sweeps.settings import Setup

# Presets that differ only in floats or the step limit compile alike.
SETUPS = {
    (type(preset.task), jax.tree.structure(agent)): pytest.param(preset.task, agent, id=f"{task}-{name}")
    for task, preset in PRESETS.items()
    for name in preset.agents
    for agent in [preset.agent(name)]
}


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


def faults(traced, plans=False):
    used = list(primitives(traced.jaxpr.jaxpr))
    if any("callback" in name or name == "debug_print" for name in used):
        return {"host callback"}
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    dots = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    found = {
        # Fixed-length loops are `scan`s, so any `while` depends on data. One gathers the lanes due to plan.
        "data-dependent loop": used.count("while") > plans,
        "default-precision dot": any("HIGHEST" not in dot for dot in dots),
    }
    return {fault for fault, present in found.items() if present}


@pytest.mark.parametrize(("task", "agent"), SETUPS.values())
@pytest.mark.slow
def test_every_preset_lowers_for_cuda_cleanly(task, agent):
    signature = signature_of(Setup(task=task, agent=agent), "float32")
    programs = Programs(signature, lockstep_layout(tuple(jax.local_devices()[:1]), jobs=64, most_lanes=64))
    for program in (programs.initialise, programs.train, programs.evaluate):
        plans = program is programs.train and type(agent).plan is not Agent.plan
        assert faults(program.jitted.trace(*program.example), plans) == set()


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
