"""The complete description of a sweep, as plain data. Equal requests give equal results."""

import dataclasses
import hashlib
import json
from collections.abc import Collection
from typing import Any

from lwr_jax.sweeps.fingerprint import same_code

SEEDS = ("seeds", "first_seed")
# Naming a setting's default value does not make another sweep, and code is compared on its own.
DESCRIPTIVE = ("settings", "given", "earlier_episodes", "metrics", "code")


@dataclasses.dataclass(frozen=True)
class Request:
    """What a sweep was asked to do. A job is one seed of one setting, numbered setting × seeds + seed."""

    task: str
    agent: str  # several are joined by commas
    seeds: int
    first_seed: int
    episodes: int
    evaluation_episodes: int
    dtype: str
    start: str | None  # the lineage of the run that this one goes on from
    first_episode: int  # episodes trained before this run
    settings: list[dict[str, Any]]  # for each setting, the values that the user named
    setups: list[dict[str, Any]]  # for each setting, every value of the task and the agent
    evaluate_every: int = 0
    given: dict[str, Any] | None = None  # the task and agent before any setting was applied
    earlier_episodes: int = 0  # how many of the episodes before this run it keeps
    metrics: list[str] = dataclasses.field(default_factory=list)  # names of what the task logs
    code: dict[str, Any] = dataclasses.field(default_factory=dict)  # see `fingerprint.same_code`

    @property
    def jobs(self) -> int:
        """Seeds of all settings together."""
        return len(self.setups) * self.seeds

    @property
    def seed_numbers(self) -> range:
        """The seeds of each setting."""
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def checkpoints(self) -> range:
        """The numbers of episodes after which the frozen policy is scored for a curve."""
        every, first = self.evaluate_every, self.first_episode
        return range(first - first % every + every, first + self.episodes + 1, every) if every else range(0)

    @property
    def digest(self) -> str:
        """Of everything that decides the results, but the code."""
        return checksum(self._identity())

    @property
    def lineage(self) -> str:
        """`digest` less the seeds, so that the parts of a split sweep share it."""
        return checksum(self._identity(SEEDS))

    def difference(self, other: "Request", ignoring: Collection[str] = ()) -> str | None:
        """The first thing that differs from `other`, in words, or None."""
        if (self.task, self.agent) == (other.task, other.agent) and len(self.setups) != len(other.setups):
            return f"its grid has {len(self.setups)} settings, not {len(other.setups)}"
        if self._identity(ignoring) != other._identity(ignoring):
            mine, theirs = _flat(self._identity(ignoring)), _flat(other._identity(ignoring))
            path = next(path for path in mine | theirs if mine.get(path, ...) != theirs.get(path, ...))
            if "@array" in path:
                return f"its array {path[-2]} has other values"
            return f"its {path[-1]} is {mine.get(path)}, not {theirs.get(path)}"
        if not same_code(self.code, other.code):
            return "the code of its task or agent differs, or a value that the code reads"
        return None

    def _identity(self, ignoring: Collection[str] = ()) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name not in (*DESCRIPTIVE, *ignoring)}


def checksum(data: Any) -> str:
    """SHA-256 of JSON `data`."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _flat(data: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if isinstance(data, list) and path == ("setups",):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {path: data}
    return {key: leaf for name, part in data.items() for key, leaf in _flat(part, (*path, str(name))).items()}
