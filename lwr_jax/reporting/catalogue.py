"""The text of `lwr-jax list`."""

from lwr_jax.config import Allowed
from lwr_jax.presets import PRESETS
from lwr_jax.reporting.text import table
from lwr_jax.sweeps.design import agent_of, preset_of
from lwr_jax.sweeps.settings import Place, Setup, named_places


def _places(task: str, agent: str | None, part: str) -> dict[str, Place]:
    preset = preset_of(task)
    setup = Setup(task=preset.task, agent=agent_of(preset, agent)[1])
    return {name: place for name, place in named_places(setup).items() if place.path[0] == part}


def _typed(place: Place) -> str:
    return str(place.shown).lower() if place.kind is bool else str(place.shown)


def overview() -> str:
    """Every task and agent with its defaults, as they would be typed after --set."""
    lines = []
    for task, preset in PRESETS.items():
        lines.append(f"{task}: {preset.episodes:,} episodes")
        parts = {"task": _places(task, None, "task")}
        parts |= {f"--agent {agent}": _places(task, agent, "agent") for agent in preset.agents}
        for title, places in parts.items():
            lines.append(
                f"  {title}: " + " ".join(f"{name}={_typed(place)}" for name, place in places.items())
            )
        lines.append("")
    return "\n".join(
        [*lines, "A task's first agent is its default. `lwr-jax list TASK` explains each setting."]
    )


def details(task: str, agent: str | None) -> str:
    def explained(places: dict[str, Place]) -> str:
        rows = (
            [
                name,
                _typed(p),
                p.metadata.get("help", ""),
                p.metadata.get("allowed", Allowed()).describe(p.kind),
            ]
            for name, p in places.items()
        )
        return table(["setting", "default", "meaning", "allowed"], rows)

    parts = [f"Task {task}", explained(_places(task, None, "task"))]
    for name in [agent] if agent else preset_of(task).agents:
        parts += [f"Agent {name}", explained(_places(task, name, "agent"))]
    return "\n\n".join(parts)
