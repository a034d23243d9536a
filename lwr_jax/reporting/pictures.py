"""The pictures and notes that are particular to a run's task."""

from pathlib import Path

from lwr_jax.reporting import control, parking
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.storage.folder import writing


def draw_agent(run: Run, folder: Path) -> list[Path]:
    """A typical trained agent of the first setting, if the task is one that can be drawn."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        return [path for kind in (control, parking) if kind.applies(run) for path in kind.draw(run, folder)]


def notes(run: Run) -> list[str]:
    return parking.notes(run) if parking.applies(run) else []
