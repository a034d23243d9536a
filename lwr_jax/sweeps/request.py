"""The complete description of a sweep, as plain data. Equal requests give equal results."""

import dataclasses
import functools
import hashlib
import importlib
import json
from typing import Any

from lwr_jax.config import Config
from lwr_jax.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Request:
    task: str
    agent: str
    seeds: int
    first_seed: int
    episodes: int
    evaluation_episodes: int
    dtype: str
    start: str | None  # the digest of the run that this one goes on from
    first_episode: int  # episodes trained before this run
    settings: list[dict[str, Any]]  # for each point of the grid, the values that the user named
    setups: list[dict[str, Any]]  # for each point, every setting of the task and the agent

    @property
    def jobs(self) -> int:
        """A job is one seed of one setting, numbered setting × seeds + seed."""
        return len(self.setups) * self.seeds

    @functools.cached_property
    def digest(self) -> str:
        # Naming a setting's default value does not make another sweep.
        return hashlib.sha256(json.dumps(self._identity(), sort_keys=True).encode()).hexdigest()

    def _identity(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name != "settings"}

    def difference(self, other: "Request") -> str:
        """The first thing that differs, in words."""
        mine, theirs = _flat(self._identity()), _flat(other._identity())
        if (self.task, self.agent) == (other.task, other.agent) and len(self.setups) != len(other.setups):
            return f"its grid has {len(self.setups)} settings, not {len(other.setups)}"
        path = next(path for path in mine | theirs if mine.get(path) != theirs.get(path))
        return f"its {path[-1]} is {mine.get(path)}, not {theirs.get(path)}"


def _flat(data: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if isinstance(data, list) and path == ("setups",):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {path: data}
    return {key: leaf for name, part in data.items() for key, leaf in _flat(part, (*path, str(name))).items()}


def encode(value: Any) -> Any:
    """A config as JSON data. What JSON cannot hold is recorded by its `repr`, and cannot be rebuilt."""
    if isinstance(value, Config):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"@class": f"{type(value).__module__}.{type(value).__qualname__}", **fields}
    if isinstance(value, tuple):
        return [encode(part) for part in value]
    return value if isinstance(value, bool | int | float | str | None) else {"@repr": repr(value)}


def decode(data: Any) -> Any:
    """The inverse of `encode`. A file never causes an import from outside this package."""
    if isinstance(data, list):
        return tuple(decode(part) for part in data)
    if not isinstance(data, dict):
        return data
    if "@repr" in data:
        raise UsageError(
            f"the setting {data['@repr']} is not plain data, so it cannot be rebuilt from a file"
        )
    name = data["@class"]
    if name.startswith("lwr_jax."):
        importlib.import_module(name.rpartition(".")[0])
    if name not in Config.classes:
        raise UsageError(f"this run used the class {name}; import or define it first")
    return Config.classes[name](**{key: decode(part) for key, part in data.items() if key != "@class"})
