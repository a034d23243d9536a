"""Models on disk: one `.npz` file of named arrays and a format version, without pickle."""

import os
import tempfile
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.lwr import scaling
from lwr_jax.lwr.state import State, untrained

FORMAT_VERSION = 1


def save(path: str | os.PathLike[str], state: State) -> None:
    """Write one model to exactly `path`. An earlier file there is replaced only once the new one is whole."""
    if state.centers.ndim != 2:
        raise UsageError(f"save takes one model; got a batch, with centers of shape {state.centers.shape}")
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder, "model.npz")
        np.savez(draft, allow_pickle=False, format_version=FORMAT_VERSION, **_named(state))
        draft.replace(path)


def load(path: str | os.PathLike[str]) -> State:
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        if arrays["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {arrays['format_version']}, not {FORMAT_VERSION}")
        if arrays["centers"].dtype != jnp.result_type(float):
            raise ValueError(f"it holds {arrays['centers'].dtype}; set jax_enable_x64 to match")
        scalings = (scaling.identity(arrays[f"{side}.shift"].shape) for side in ("inputs", "targets"))
        template = jax.eval_shape(untrained, arrays["centers"], arrays["metric"], 1.0, *scalings)
        for name, expected in _named(template).items():
            if arrays[name].shape != expected.shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}, not {expected.shape}")
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"cannot load a model from {path}: {cause}") from error
    return jax.tree.unflatten(
        jax.tree.structure(template), [jnp.asarray(arrays[name]) for name in _named(template)]
    )


def _named(state: State) -> dict[str, jax.Array]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
