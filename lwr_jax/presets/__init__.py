"""Tasks and agents by name."""

from lwr_jax.envs import Box, Environment
from lwr_jax.errors import UsageError, unknown
from lwr_jax.presets import control, mountain_car, parking
from lwr_jax.sweeps.importing import named_task
from lwr_jax.sweeps.preset import Preset

PRESETS = mountain_car.PRESETS | control.PRESETS | parking.PRESETS
DEFAULT_EPISODES, DEFAULT_EVALUATION_EPISODES = 500, 50


def preset_of(task: str | Environment) -> Preset:
    """The preset of a task's name, `gymnasium:ID`, `gymnax:ID`, `module:Class` or object.

    An object takes the agents and lengths of the first preset of its class, or else the untuned ones.
    """
    if isinstance(task, str) and ":" in task:
        task = named_task(task)
    if isinstance(task, str):
        if task not in PRESETS:
            raise unknown("task", task, PRESETS)
        return PRESETS[task]
    if not isinstance(task, Environment):
        raise UsageError(f"task must be a name or an instance of lwr_jax.envs.Environment; got {task!r}")
    if alike := [preset for preset in PRESETS.values() if isinstance(task, type(preset.task))]:
        return min(alike, key=lambda preset: preset.task != task)._replace(task=task)
    agents = control.CONTINUOUS_AGENTS if isinstance(task.spaces.actions, Box) else control.DISCRETE_AGENTS
    return Preset(task, agents, DEFAULT_EPISODES, DEFAULT_EVALUATION_EPISODES)
