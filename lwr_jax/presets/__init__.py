"""Tasks and agents by name."""

import jax

from lwr_jax.envs import Environment
from lwr_jax.errors import UsageError, unknown
from lwr_jax.presets import control, mountain_car, parking, untuned
from lwr_jax.sweeps.importing import named_task
from lwr_jax.sweeps.preset import Preset

PRESETS = mountain_car.PRESETS | control.PRESETS | parking.PRESETS


def preset_of(task: str | Environment) -> Preset:
    """The preset of a task's name, `gymnasium:ID`, `gymnax:ID`, `module:Class` or object.

    An object takes the agents and lengths of the preset that it equals, or else of the first of its class.
    Every agent that the preset does not list is added untuned.
    """
    preset = _own_preset(task)
    others = untuned.agents_for(preset.task.spaces)
    return preset._replace(
        agents={name: preset.agents.get(name) or others[name] for name in (*preset.agents, *others)}
    )


def _own_preset(task: str | Environment) -> Preset:
    if isinstance(task, str) and ":" in task:
        task = named_task(task)
    if isinstance(task, str):
        if task not in PRESETS:
            raise unknown("task", task, PRESETS)
        return PRESETS[task]
    if not isinstance(task, Environment):
        raise UsageError(f"task must be a name or an instance of lwr_jax.envs.Environment; got {task!r}")
    if alike := [preset for preset in PRESETS.values() if isinstance(task, type(preset.task))]:
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(task))
        return min(alike, key=lambda preset: traced or preset.task != task)._replace(task=task)
    return Preset(task, {}, untuned.EPISODES, untuned.EVALUATION_EPISODES)
