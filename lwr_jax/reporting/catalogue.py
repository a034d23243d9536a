"""The text of `lwr-jax list`."""

from lwr_jax.config import Allowed
from lwr_jax.presets import PRESETS, preset_of
from lwr_jax.reporting.text import table
from lwr_jax.sweeps.preset import Preset
from lwr_jax.sweeps.settings import Setup, named_places


def _settings(preset: Preset, agent: str | None, part: str) -> list[list[str]]:
    """Name, default, meaning and allowed values of each setting of the `part`, "task" or "agent"."""
    rows = []
    if methods := agent and list(preset.methods(agent)):
        rows.append(
            [
                "method",
                methods[0],
                "how to learn; each has its own settings",
                Allowed(choices=methods).describe(str),
            ]
        )
    for name, place in named_places(Setup(task=preset.task, agent=preset.agent(agent))).items():
        if place.path[0] == part:
            typed = str(place.shown).lower() if place.kind is bool else str(place.shown)
            allowed = place.metadata.get("allowed", Allowed()).describe(place.kind)
            rows.append([name, typed, place.metadata.get("help", ""), allowed])
    return rows


def overview() -> str:
    """Every task and agent with its defaults, as they would be typed after --set."""
    lines = []
    for task, preset in PRESETS.items():
        lines.append(f"{task}: {preset.episodes:,} episodes")
        parts = {"task": _settings(preset, None, "task")}
        parts |= {f"--agent {agent}": _settings(preset, agent, "agent") for agent in preset.agents}
        lines += [
            f"  {title}: " + " ".join(f"{row[0]}={row[1]}" for row in rows) for title, rows in parts.items()
        ]
        lines.append("")
    return "\n".join(
        [*lines, "A task's first agent is its default. `lwr-jax list TASK` explains each setting."]
    )


def details(task: str, agent: str | None) -> str:
    """A table of the settings of `task`, and one for `agent` or else for each of its agents."""
    preset, header = preset_of(task), ["setting", "default", "meaning", "allowed"]
    parts = [f"Task {task}", table(header, _settings(preset, None, "task"))]
    for name in [agent] if agent else preset.agents:
        parts += [f"Agent {name}", table(header, _settings(preset, name, "agent"))]
    return "\n\n".join(parts)
