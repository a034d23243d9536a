"""Frozen, documented settings that are pytrees: floats are leaves, sizes and rule choices are static."""

import abc
import dataclasses
import inspect
import math
import numbers
import typing
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.static_arrays import ARRAYS, register_with_static_arrays

LARGEST_FLOAT = float(np.finfo(np.float32).max)
TRUTH = {"true": True, "yes": True, "on": True, "1": True}
TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclasses.dataclass(frozen=True)
class Allowed:
    """The values that a setting may take."""

    low: float = -math.inf
    high: float = math.inf
    positive: bool = False
    choices: Sequence[str] | Mapping[str, "Config"] = ()

    def describe(self, kind: Any) -> str:
        """What a setting of type `kind` may be, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if kind is bool:
            return "true or false"
        if kind in ARRAYS:
            return "an array of numbers"
        if kind not in (int, float, tuple):
            return f"a hashable {kind.__name__}"
        noun = {int: "a whole number", float: "a finite number", tuple: "numbers joined by ':'"}[kind]
        lower = "above 0" if self.positive else f"at least {self.low:.10g}" if self.low > -math.inf else ""
        upper = f"at most {self.high:.10g}" if self.high < math.inf else ""
        return ", ".join(filter(None, [noun, " and ".join(filter(None, [lower, upper]))]))

    def convert(self, name: str, kind: Any, value: Any) -> Any:
        """Turn a Python value or typed text into the setting's type, or say what is allowed."""
        try:
            return self._convert(kind, value.strip() if isinstance(value, str) else value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise UsageError(f"{name} must be {self.describe(kind)}; got {value!r}") from None

    def _convert(self, kind: Any, value: Any) -> Any:
        if kind is bool:
            return TRUTH[str(value).lower()]
        if kind is tuple:
            parts = filter(None, value.split(":")) if isinstance(value, str) else value
            return tuple(self._convert(float, part) for part in parts)
        if kind in (int, float):
            number = float(value)
            within = self.low <= number <= self.high and abs(number) <= LARGEST_FLOAT
            if not within or (self.positive and number <= 0) or kind(number) != number or value is True:
                raise ValueError
            return kind(number)
        if kind in ARRAYS or (kind is object and isinstance(value, ARRAYS)):
            array = np.array(value)
            if array.dtype.kind not in "biuf":
                raise ValueError
            return array
        if isinstance(value, str) and isinstance(self.choices, Mapping):
            return self.choices[value]
        if not isinstance(value, Config):
            hash(value)  # Static settings are part of the key of compiled code.
        if not isinstance(value, kind) or (kind is str and self.choices and value not in self.choices):
            raise ValueError
        return value


def setting(
    default: Any,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    positive: bool = False,
    choices: Sequence[str] | Mapping[str, "Config"] = (),
) -> Any:
    """A field of a `Config`, with its help text and the values it may take.

    Args:
        default: the value unless another is given.
        help: what `lwr-jax list` says of it.
        low, high, positive: limits of a number, or of each number of a tuple.
        choices: the allowed strings, or names mapped to the nested configs that they select.
    """
    allowed = Allowed(low, high, positive, choices)
    return dataclasses.field(default=default, metadata={"help": help, "allowed": allowed})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Config(abc.ABC):
    """Subclasses become frozen dataclasses, registered as pytrees.

    Fields annotated `float` are leaves, so they vmap and never recompile. Nested configs are subtrees.
    Everything else is static, and must be hashable or an array.

    Files name a class by its `tag`, as in `class Sarsa(Agent, tag="sarsa")`, so that it can be moved or
    renamed. Without one they use its module and name.
    """

    classes: ClassVar[dict[str, type["Config"]]] = {}  # by tag
    class_tag: ClassVar[str]
    field_kinds: ClassVar[dict[str, type]]
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        _declare_fields(cls)
        dataclasses.dataclass(cls, frozen=True, kw_only=True)
        cls.field_kinds = kinds = _field_kinds(cls)
        dynamic = [name for name, kind in kinds.items() if kind is float or issubclass(kind, Config)]
        static = [name for name in kinds if name not in dynamic]
        may_hold_arrays = any(kind in (*ARRAYS, object) for kind in kinds.values())
        register = register_with_static_arrays if may_hold_arrays else jax.tree_util.register_dataclass
        register(cls, dynamic, static)
        cls.class_tag = tag or f"{cls.__module__}.{cls.__qualname__}"
        Config.classes[cls.class_tag] = cls

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, unchecked so that it works under `jit` and `vmap`."""
        return dataclasses.replace(self, **changes)

    def validated(self) -> Self:
        """A copy whose values all have their declared types. Raises `UsageError` on an impossible one.

        Traced values are passed through. Override `check` for rules that involve several settings.
        """
        values = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, jax.core.Tracer):
                value = convert_field(type(self), field.name, value)
            values[field.name] = value.validated() if isinstance(value, Config) else value
        result = self.replace(**values)
        if all(isinstance(leaf, numbers.Real) for leaf in jax.tree.leaves(result)):
            result.check()
        return result

    def check(self) -> None:  # noqa: B027
        """Raise `UsageError` if the settings contradict each other."""


def _declare_fields(cls: type[Config]) -> None:
    """Make each class attribute that overrides a setting its new default, with the same help and limits.

    A dataclass would ignore one without an annotation, and refuse an array as a default.
    """
    annotations, inherited = dict(inspect.get_annotations(cls)), getattr(cls, "__dataclass_fields__", {})
    declared = (name for name, value in vars(cls).items() if isinstance(value, dataclasses.Field))
    for name in dict.fromkeys([*inherited, *annotations, *declared]):
        owner = next((base for base in cls.__mro__ if name in vars(base)), None)
        is_inherited = name in inherited and owner and "__dataclass_fields__" in vars(owner)
        if owner is None or is_inherited or "ClassVar" in str(annotations.get(name)):
            continue
        if name in inherited and "ClassVar" in str(inherited[name].type):
            continue
        field = vars(owner)[name]
        if not isinstance(field, dataclasses.Field):
            field = dataclasses.field(default=field, metadata=getattr(inherited.get(name), "metadata", None))
        annotations.setdefault(name, inherited[name].type if name in inherited else type(field.default))
        if type(field.default).__hash__ is None:
            field = dataclasses.field(default_factory=_returning(field.default), metadata=field.metadata)
        setattr(cls, name, field)
    cls.__annotations__ = annotations


def _returning(value: Any) -> Any:
    return lambda: value


def _field_kinds(cls: type[Config]) -> dict[str, type]:
    """The plain type of each field: `tuple` for `tuple[float, ...]`, `object` for unions and the like."""
    hints = typing.get_type_hints(cls)
    kinds = {}
    for field in dataclasses.fields(cls):
        hint = tuple if hints[field.name] == tuple[float, ...] else hints[field.name]
        kinds[field.name] = hint if isinstance(hint, type) and hint is not Any else object
        if issubclass(kinds[field.name], jax.Array):
            kinds[field.name] = jax.Array
    return kinds


def convert_field(cls: type[Config], name: str, value: Any) -> Any:
    """`value` as the type of the field `name`, checked against what the field allows."""
    allowed = cls.__dataclass_fields__[name].metadata.get("allowed", Allowed())
    return allowed.convert(name, cls.field_kinds[name], value)
