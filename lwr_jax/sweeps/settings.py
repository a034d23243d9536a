"""Settings by name: finding them in a task and an agent, changing them, and making grids of them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, final

from lwr_jax.agents.base import Agent
from lwr_jax.config import Config, convert_field
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError, unknown
from lwr_jax.static_arrays import ARRAYS
from lwr_jax.sweeps.encoding import describe

MAX_SETTINGS = 100_000
C = TypeVar("C", bound=Config)
Path = tuple[str, ...]


@final
class Setup(Config, tag="setup"):
    """One point of a grid."""

    task: Environment
    agent: Agent


class Place(NamedTuple):
    """Where a setting lives."""

    path: tuple[str, ...]
    owner: Config

    @property
    def value(self) -> Any:
        """Its value in this setup."""
        return getattr(self.owner, self.path[-1])

    @property
    def kind(self) -> type:
        """Its declared type."""
        return self.owner.field_kinds[self.path[-1]]

    @property
    def metadata(self) -> Mapping[str, Any]:
        """Its `help`, and what is `allowed`."""
        return self.owner.__dataclass_fields__[self.path[-1]].metadata

    @property
    def choices(self) -> Any:
        """The names that it may take, if it is a choice."""
        return self.metadata["allowed"].choices if "allowed" in self.metadata else ()

    @property
    def shown(self) -> Any:
        """The value as it would be typed."""
        if isinstance(self.value, Config):
            named = [name for name, choice in dict(self.choices).items() if type(choice) is type(self.value)]
            exact = [name for name in named if self.choices[name] == self.value]
            return (exact or named or [type(self.value).__name__])[0]
        if self.kind is tuple:
            return ":".join(f"{part:.15g}" for part in self.value)
        return self.value if isinstance(self.value, bool | int | float | str) else describe(self.value)


def _walk(config: Config, path: tuple[str, ...] = ()) -> Iterator[Place]:
    for field in dataclasses.fields(config):
        place = Place((*path, field.name), config)
        if not isinstance(place.value, Config) or place.choices:
            yield place
        if isinstance(place.value, Config):
            yield from _walk(place.value, place.path)


def parts_of(name: str) -> Path:
    """The parts of a setting's name, as typed."""
    return tuple(part.strip() for part in str(name).replace("-", "_").split("."))


def candidates(setup: Config, name: str) -> list[Place]:
    """The settings that `name` could mean, shallowest first.

    A name is the end of a setting's path, or failing that any of its parts in order, as in `agent.alpha`.
    A config's own setting hides those of the same name within it.
    """
    return _matches(list(_walk(setup)), parts_of(name))


def _matches(places: list[Place], parts: Path) -> list[Place]:
    def in_order(path: Path) -> bool:
        remaining = iter(path)
        return all(part in remaining for part in parts)

    named = [place for place in places if place.path[-1] == parts[-1]]
    found = [p for p in named if p.path[-len(parts) :] == parts] or [p for p in named if in_order(p.path)]
    owners = {place.path[:-1] for place in found}
    visible = [p for p in found if not any(p.path[:depth] in owners for depth in range(len(p.path) - 1))]
    return sorted(visible, key=lambda place: len(place.path))


def named_places(setup: Config) -> dict[str, Place]:
    """Every setting, under the shortest name that finds it."""
    places = list(_walk(setup))
    named = {}
    for place in places:
        endings = (place.path[-length:] for length in range(1, len(place.path) + 1))
        end = next(end for end in endings if [found.path for found in _matches(places, end)] == [place.path])
        named[".".join(end)] = place
    return named


def find(setup: Config, name: str) -> Place:
    """The one setting that `name` means. Raises `UsageError` if there is none, or several."""
    found = candidates(setup, name)
    if len(found) == 1:
        return found[0]
    if found:
        short = {place.path: shortest for shortest, place in named_places(setup).items()}
        raise UsageError(f"setting {name!r} is ambiguous; use {' or '.join(short[p.path] for p in found)}")
    raise unknown("setting", name, named_places(setup))


def place_at(setup: Config, path: Path) -> Place | None:
    """The setting with exactly this path, if `setup` has one."""
    owner: Any = setup
    for part in path[:-1]:
        owner = getattr(owner, part, None)
    return Place(path, owner) if isinstance(owner, Config) and path[-1] in owner.field_kinds else None


def replaced(config: Any, path: Path, value: Any) -> Any:
    """`config` with `value` at `path`, unchecked."""
    inner = replaced(getattr(config, path[0]), path[1:], value) if path[1:] else value
    return config.replace(**{path[0]: inner})


def changed(setup: C, values: Mapping[str, Any]) -> tuple[C, dict[str, Path]]:
    """`setup` with the named settings changed and checked, and the full path that each name stood for."""
    # A setting that selects a nested config goes first, since the others may be that config's.
    selectors = {place.path[-1] for place in _walk(setup) if isinstance(place.value, Config)}
    paths: dict[str, Path] = {}
    for name in sorted(values, key=lambda name: parts_of(name)[-1] not in selectors):
        place, value = find(setup, name), values[name]
        if place.path in paths.values():
            raise UsageError(f"setting {name!r} is given twice")
        paths[name] = place.path
        # Naming the choice that is in use keeps what has been set within it.
        if not (isinstance(place.value, Config) and isinstance(value, str) and value.strip() == place.shown):
            setup = replaced(setup, place.path, convert_field(type(place.owner), place.path[-1], value))
    return setup.validated(), {name: paths[name] for name in values}


def combinations(settings: Any, setups: Iterable[Config]) -> list[dict[str, Any]]:
    """The points that `settings` describes: a dict is a grid, with the last setting varying fastest, and a
    list of dicts is each one's grid in turn. `setups` show which settings are vectors or arrays.
    """
    grids = [settings] if isinstance(settings, Mapping) else settings
    if not isinstance(grids, list | tuple) or not grids or not all(isinstance(g, Mapping) for g in grids):
        raise UsageError(f"settings must be a dict of names and values, or a list of such; got {settings!r}")
    setups = list(setups)

    @functools.cache
    def rank(name: str) -> int:
        return next((_rank(place.value) for setup in setups for place in candidates(setup, name)), 0)

    axes = [{name: _alternatives(name, value, rank(name)) for name, value in grid.items()} for grid in grids]
    if (size := sum(math.prod(map(len, grid.values())) for grid in axes)) > MAX_SETTINGS:
        raise UsageError(f"the grid has {size:,} settings; at most {MAX_SETTINGS:,} are allowed")
    return [dict(zip(grid, row, strict=True)) for grid in axes for row in itertools.product(*grid.values())]


def grid(config: C, settings: Mapping[str, Any]) -> list[tuple[C, dict[str, Any]]]:
    """Each combination of the `settings` applied to `config`, with the values as they would be typed."""
    points = (changed(config, values)[0] for values in combinations(settings, [config]))
    return [(point, {name: find(point, name).shown for name in settings}) for point in points]


def _rank(value: Any) -> int:
    """How deeply sequences are nested in `value`."""
    if isinstance(value, ARRAYS):
        return value.ndim
    return 1 + max(map(_rank, value[:1]), default=0) if isinstance(value, list | tuple | range) else 0


def _alternatives(name: str, value: Any, rank: int) -> list[Any]:
    """A value nested deeper than its setting is a list of alternatives, and so is a list of typed texts."""
    typed = isinstance(value, list) and all(isinstance(part, str) for part in value)
    if _rank(value) <= rank and not typed:
        return [value.item() if isinstance(value, ARRAYS) and not value.ndim else value]
    if not len(value):
        raise UsageError(f"{name} needs at least one value")
    return value.tolist() if isinstance(value, ARRAYS) and not rank else list(value)
