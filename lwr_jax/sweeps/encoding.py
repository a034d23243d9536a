"""Tasks and agents as JSON data, and back."""

import dataclasses
import enum
import functools
import importlib
import re
import sys
from typing import Any

import numpy as np

from lwr_jax.config import Config
from lwr_jax.errors import UsageError
from lwr_jax.static_arrays import ARRAYS


def encode(value: Any) -> Any:
    """A config as JSON data. What JSON cannot hold is recorded by name, and can seldom be rebuilt."""
    if isinstance(value, Config):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"@class": value.class_tag, **fields}
    if isinstance(value, tuple):
        return [encode(part) for part in value]
    if isinstance(value, enum.Enum):
        return {"@enum": encode(type(value))["@function"], "name": value.name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, ARRAYS):
        # As text, since JSON has no NaN or infinity.
        return {
            "@array": np.asarray(value).astype(str).ravel().tolist(),
            "dtype": value.dtype.name,
            "shape": list(value.shape),
        }
    if isinstance(value, bool | int | float | str | None):
        return value
    if hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        return {"@function": f"{value.__module__}:{value.__qualname__}"}
    return {"@repr": describe(value)}


def describe(value: Any) -> str:
    """Text for a value that is not plain data, which is the same in every process."""
    if isinstance(value, ARRAYS):
        return " ".join(np.array2string(np.asarray(value), precision=4, threshold=8, edgeitems=2).split())
    return getattr(value, "__name__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def decode(data: Any) -> Any:
    """The inverse of `encode`. It imports nothing from outside this package.

    A setting that its class has since lost is left out, and one that it has gained takes its default.
    """
    if isinstance(data, list):
        return tuple(decode(part) for part in data)
    if not isinstance(data, dict):
        return data
    if "@array" in data:
        text = np.array(data["@array"], str).reshape(data["shape"])
        return np.asarray(text == "True") if data["dtype"] == "bool" else text.astype(data["dtype"])
    if "@function" in data:
        return _imported_already(data["@function"])
    if "@enum" in data:
        return _imported_already(data["@enum"])[data["name"]]
    if "@repr" in data:
        raise UsageError(
            f"the setting {data['@repr']} is not plain data, so it cannot be rebuilt from a file"
        )
    cls = _class(data["@class"])
    fields = (field for field in dataclasses.fields(cls) if field.name in data)
    values = {
        field.name: field.default if _is_default(field, data[field.name]) else decode(data[field.name])
        for field in fields
    }
    try:
        return cls(**values)
    except TypeError as error:
        raise UsageError(f"{cls.__name__} has changed since this run was saved: {error}") from error


def _is_default(field: dataclasses.Field[Any], data: Any) -> bool:
    """Whether `data` names the field's default, which may be something that has no name to be found by."""
    is_named = isinstance(data, dict) and data.keys() & {"@function", "@repr"}
    return bool(is_named) and field.default is not dataclasses.MISSING and encode(field.default) == data


def _class(tag: str) -> type[Config]:
    for package in ("lwr_jax.agents", "lwr_jax.envs"):
        importlib.import_module(package)
    if tag not in Config.classes:
        raise UsageError(f"this run used the class {tag}; import or define it first")
    return Config.classes[tag]


def _imported_already(name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        return functools.reduce(lambda owner, part: vars(owner)[part], path.split("."), sys.modules[module])
    except (KeyError, TypeError):
        raise UsageError(f"this run used {name}; import or define it first") from None
