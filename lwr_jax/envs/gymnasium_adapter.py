"""A Gymnasium environment as a task. It runs in Python, beside the agents. Needs the `gymnasium` extra."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, Self, final

from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Environment
from lwr_jax.envs.boundary import checked_spaces
from lwr_jax.envs.types import Box, Spaces
from lwr_jax.errors import UsageError

STEPS_IF_UNLIMITED = 1000


def import_gymnasium() -> Any:
    """The `gymnasium` module, or an error that names the extra."""
    try:
        import gymnasium
    except ImportError as error:
        raise UsageError(f"this needs the gymnasium extra, lwr-jax[gymnasium]: {error}") from error
    return gymnasium


@final
class Gymnasium(Environment, tag="gymnasium"):
    """Build one with `Gymnasium.make`. It records the spaces, so policies open without the simulator."""

    name: str = setting("", "the environment's ID in Gymnasium")
    options: tuple[tuple[str, Any], ...] = setting(
        (), "further arguments of gymnasium.make, as (name, value) pairs"
    )
    factory: Callable[[], Any] | None = setting(
        None, "a function that makes the environment, in place of an ID"
    )
    # As text, since a setting's numbers are finite.
    bounds: tuple[tuple[str, ...], ...] = setting(
        (), "low and high of the observations, then of continuous actions"
    )
    actions: int = setting(0, "the number of discrete actions", low=0)

    @classmethod
    def make(cls, source: str | Callable[[], Any], low: Any = None, high: Any = None, **options: Any) -> Self:
        """The task for a Gymnasium environment.

        Args:
            source: its ID, or a function without arguments that makes one.
            low, high: the range of its flattened observations, in place of its own.
            options: further arguments of `gymnasium.make`, for an ID.
        """
        gymnasium = import_gymnasium()
        world = _opened(
            functools.partial(gymnasium.make, source, **options) if isinstance(source, str) else source,
            source,
        )
        with world:
            if not isinstance(world.action_space, gymnasium.spaces.Box | gymnasium.spaces.Discrete):
                raise UsageError(f"the actions must be a Box or Discrete; got {world.action_space}")
            own, actions = checked_spaces((world.observation_space, world.action_space))
            box, _ = checked_spaces(
                (Box(own.low if low is None else low, own.high if high is None else high), 1)
            )
            if len(box.low) != len(own.low):
                raise UsageError(f"low and high must each have {len(own.low)} values, one an observation")
            options.pop("max_episode_steps", None)
            return cls(
                # Without a `module:` prefix, so that opening the run imports nothing.
                name=source.rpartition(":")[2] if isinstance(source, str) else "",
                options=tuple(sorted(options.items())),
                factory=None if isinstance(source, str) else source,
                bounds=tuple(
                    tuple(map(repr, end)) for end in (*box, *(actions if isinstance(actions, Box) else ()))
                ),
                actions=0 if isinstance(actions, Box) else actions,
                max_steps=_step_limit(world),
            ).validated()

    @property
    def spaces(self) -> Spaces:
        ends = [tuple(map(float, end)) for end in self.bounds]
        if not ends:
            raise UsageError("make a Gymnasium task with Gymnasium.make")
        return Spaces(Box(*ends[:2]), self.actions or Box(*ends[2:]))

    def display_name(self) -> str:
        return f"gymnasium:{self.name}" if self.name else getattr(self.factory, "__name__", "Gymnasium")

    def simulator_factory(self) -> Callable[[], Any]:
        def by_name() -> Any:
            options = dict(self.options) | {"max_episode_steps": self.max_steps}
            return import_gymnasium().make(self.name.rpartition(":")[2], **options)

        return functools.partial(_opened, self.factory or by_name, self.factory or self.name)

    def reset(self, key: Array) -> NoReturn:
        raise UsageError("a Gymnasium simulator is not in JAX, so it runs only through lwr_jax.sweep")

    def step(self, state: Any, action: Array, key: Array) -> NoReturn:
        self.reset(key)


def _opened(make: Callable[[], Any], source: Any) -> Any:
    """A new environment, with its observations flattened."""
    gymnasium = import_gymnasium()
    try:
        world = make()
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise UsageError(f"cannot make the Gymnasium environment {source!r}: {error}") from error
    if not isinstance(world, gymnasium.Env):
        raise UsageError(f"{source!r} must make a gymnasium.Env; got {world!r}")
    space = world.observation_space
    is_vector = isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1
    return world if is_vector else gymnasium.wrappers.FlattenObservation(world)


def _step_limit(world: Any) -> int:
    has_limit = world.has_wrapper_attr("_max_episode_steps")
    return world.get_wrapper_attr("_max_episode_steps") if has_limit else STEPS_IF_UNLIMITED


def to_gymnasium(task: Environment | str, render_mode: str | None = None) -> Any:
    """A task, or the name of one, as a `gymnasium.Env`.

    Args:
        task: it is stepped by compiled JAX code, one step a call.
        render_mode: "rgb_array" draws a task that has a `report_scene`, such as parking.
    """
    import_gymnasium()
    # Imported here, since one needs Gymnasium and the other needs this package.
    from lwr_jax.envs.gymnasium_export import TaskEnv
    from lwr_jax.presets import preset_of

    return TaskEnv(preset_of(task).task.validated(), render_mode)
