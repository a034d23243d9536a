"""Settings by name: finding them in a task and an agent, changing them, and making grids of them."""

import dataclasses
import difflib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from lwr_jax.agents.base import Agent
from lwr_jax.config import Config, convert_field
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError

MAX_SETTINGS = 100_000
C = TypeVar("C", bound=Config)


class Setup(Config):
    """One point of a grid."""

    task: Environment
    agent: Agent


class Place(NamedTuple):
    """Where a setting lives."""

    path: tuple[str, ...]
    owner: Config

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.path[-1])

    @property
    def kind(self) -> type:
        return self.owner.field_kinds[self.path[-1]]

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.owner.__dataclass_fields__[self.path[-1]].metadata

    @property
    def choices(self) -> Any:
        return self.metadata["allowed"].choices if self.metadata else ()

    @property
    def shown(self) -> Any:
        """The value as it would be typed."""
        if isinstance(self.value, Config):
            named = [name for name, choice in dict(self.choices).items() if type(choice) is type(self.value)]
            exact = [name for name in named if self.choices[name] == self.value]
            return (exact or named or [type(self.value).__name__])[0]
        if self.kind is tuple:
            return ":".join(f"{part:g}" for part in self.value)
        return self.value if isinstance(self.value, bool | int | float | str) else repr(self.value)


def _walk(config: Config, path: tuple[str, ...] = ()) -> Iterator[Place]:
    for field in dataclasses.fields(config):
        place = Place((*path, field.name), config)
        if not isinstance(place.value, Config) or place.choices:
            yield place
        if isinstance(place.value, Config):
            yield from _walk(place.value, place.path)


def _matches(places: list[Place], parts: tuple[str, ...]) -> list[Place]:
    """Places whose path ends in `parts`. An agent's own setting hides those of the same name within it."""
    found = [place for place in places if place.path[-len(parts) :] == parts]
    return [
        place
        for place in found
        if not any(other.path[0] == place.path[0] and len(other.path) < len(place.path) for other in found)
    ]


def named_places(setup: Config) -> dict[str, Place]:
    """Every setting, under the shortest name that finds it."""
    places = list(_walk(setup))
    named = {}
    for place in places:
        endings = (place.path[-length:] for length in range(1, len(place.path) + 1))
        named[".".join(next(end for end in endings if _matches(places, end) == [place]))] = place
    return named


def find(setup: Config, name: str) -> Place:
    found = _matches(list(_walk(setup)), tuple(str(name).strip().replace("-", "_").split(".")))
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"setting {name!r} is ambiguous; use {' or '.join('.'.join(p.path) for p in found)}")
    raise unknown("setting", name, named_places(setup))


def unknown(kind: str, name: Any, allowed: Mapping[str, Any]) -> UsageError:
    hint = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(str(name), allowed, 1))
    return UsageError(f"unknown {kind} {name!r}{hint}; allowed: {', '.join(allowed)}")


def _replaced(config: Any, path: tuple[str, ...], value: Any) -> Any:
    inner = _replaced(getattr(config, path[0]), path[1:], value) if path[1:] else value
    return config.replace(**{path[0]: inner})


def changed(setup: C, values: Mapping[str, Any]) -> C:
    """`setup` with the named settings changed and checked."""
    # A setting that selects a nested config goes first, since the others may be that config's.
    selectors = {name for name, place in named_places(setup).items() if isinstance(place.value, Config)}
    seen = set()
    for name in sorted(values, key=lambda name: str(name).split(".")[-1].replace("-", "_") not in selectors):
        place = find(setup, name)
        if place.path in seen:
            raise UsageError(f"setting {name!r} is given twice")
        seen.add(place.path)
        setup = _replaced(setup, place.path, convert_field(type(place.owner), place.path[-1], values[name]))
    return setup.validated()


def grid(setup: C, settings: Mapping[str, Any]) -> list[tuple[C, dict[str, Any]]]:
    """Each combination of the settings, the last varying fastest, with the values as they would be typed."""
    if not isinstance(settings, Mapping):
        raise UsageError(f"settings must be a dict of names and values; got {settings!r}")
    vectors = {name for name, place in named_places(setup).items() if place.kind is tuple}
    axes = {name: _alternatives(name, value, name in vectors) for name, value in settings.items()}
    if (size := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        raise UsageError(f"the grid has {size:,} settings; at most {MAX_SETTINGS:,} are allowed")
    points = (changed(setup, dict(zip(axes, row, strict=True))) for row in itertools.product(*axes.values()))
    return [(point, {name: find(point, name).shown for name in axes}) for point in points]


def _alternatives(name: str, value: Any, is_vector: bool) -> list[Any]:
    if isinstance(value, np.ndarray | jax.Array):
        value = value.tolist()
    if not isinstance(value, list | tuple | range) or (is_vector and isinstance(value, tuple)):
        return [value]
    if not value:
        raise UsageError(f"{name} needs at least one value")
    return list(value)
