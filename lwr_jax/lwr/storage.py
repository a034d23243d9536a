"""Models on disk: one `.npz` file of named arrays and a format version, without pickle."""

import contextlib
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.lwr import format_1
from lwr_jax.lwr.adaptive.state import started
from lwr_jax.lwr.model import Scaling, State, untrained

FORMAT_VERSION = 2
# A model is refused in float32 if rounding would move its inputs or targets by this much of their scale.
LARGEST_ROUNDING = 1e-3

File = str | os.PathLike[str]


def save(path: File, state: State) -> None:
    """Write one model to exactly `path`. An earlier file there is replaced only once the new one is whole.

    Args:
        path: the file, in a folder that exists.
        state: the model. Its settings are not saved.
    """
    write(path, to_arrays(state))


def load(path: File) -> State:
    """Read a model that `save` wrote, in this release or an earlier one.

    Args:
        path: the file.

    Returns:
        The model. `UsageError` names the cause if the file is damaged, or needs another precision.
    """
    with reading(path) as arrays:
        if "estimator" in arrays:
            raise ValueError("it holds an estimator; use LWRRegressor.load")
        state = from_arrays(arrays)
        if state.centers.dtype != jnp.result_type(float):
            raise ValueError(f"it holds {state.centers.dtype}; set jax_enable_x64 to match")
        precision = np.finfo(state.centers.dtype)
        for shift, scale in (state.inputs, state.targets):
            rounding = np.abs(shift, dtype=float) * float(precision.eps) + float(precision.tiny)
            lost = (scale > 0) & ((rounding > LARGEST_ROUNDING * scale) | (scale > float(precision.max)))
            if shift.dtype != precision.dtype and lost.any():
                raise ValueError("its offsets or magnitudes are beyond float32; use LWRRegressor.save")
    return jax.tree.map(jnp.asarray, state)


def to_arrays(state: State) -> dict[str, np.ndarray]:
    """One model as NumPy arrays, named by their fields, with the format's version."""
    if not isinstance(state, State) or state.centers.ndim != 2:
        raise UsageError("save takes one lwr.State, and not a batch of them")
    header = {"format_version": FORMAT_VERSION, "learner": "adaptive" if state.learner else "paper"}
    return {name: np.asarray(array) for name, array in (header | _named(state)).items()}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> State:
    """The model that `to_arrays` was given. Raises `ValueError` if the `arrays` do not fit together."""
    version = arrays["format_version"]
    if version == 1:
        return from_arrays(to_arrays(format_1.from_arrays(arrays)))
    if version != FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, and this release reads up to {FORMAT_VERSION}")

    def untrained_like(centers: jax.Array) -> State:
        inputs, targets = Scaling.identity(centers.shape[:1]), Scaling.identity(arrays["targets.shift"].shape)
        state = untrained(centers, centers[:, None] * centers[None], 1.0, inputs, targets)
        return state if arrays["learner"] == "paper" else started(state, arrays["learner.store.weight"].size)

    template = jax.eval_shape(untrained_like, arrays["centers"])
    for name, expected in _named(template).items():
        if arrays[name].shape != expected.shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {expected.shape}")
    return jax.tree.unflatten(jax.tree.structure(template), [arrays[name] for name in _named(template)])


def write(path: File, arrays: Mapping[str, Any]) -> None:
    """Write named `arrays` to `path`, replacing what is there only once they are whole."""
    path = Path(path)
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"cannot save to {path}: it must name a file in a folder that exists")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "model.npz")
        np.savez_compressed(draft, allow_pickle=False, **arrays)
        draft.replace(path)


@contextlib.contextmanager
def reading(path: File) -> Iterator[dict[str, np.ndarray]]:
    """The arrays of the file `path`. Whatever is then found wrong with them is raised as a `UsageError`."""
    with open(path, "rb") as file:
        try:
            # NumPy would trust a damaged header, and stop reading before the checksum.
            if damaged := zipfile.ZipFile(file).testzip():
                raise ValueError(f"{damaged} fails its CRC check")
            file.seek(0)
            yield dict(np.load(file, allow_pickle=False))
        # One wrong byte can raise any of a dozen exceptions from zipfile, zlib and NumPy.
        except Exception as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UsageError(f"cannot load a model from {path}: {cause}") from error


def _named(state: State) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
