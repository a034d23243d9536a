"""Whether a command may go on in a folder that holds a run, which an earlier release may have begun."""

import contextlib
import dataclasses
from typing import Any

from lwr_jax.errors import RunFolderError, UsageError
from lwr_jax.sweeps.design import Design, recorded_design
from lwr_jax.sweeps.encoding import decode, encode
from lwr_jax.sweeps.fingerprint import package_digest
from lwr_jax.sweeps.points import Point
from lwr_jax.sweeps.preset import Preset
from lwr_jax.sweeps.request import SEEDS, Request
from lwr_jax.sweeps.settings import Path
from lwr_jax.sweeps.storage.folder import RunFolder


def with_stored_defaults(design: Design, preset: Preset, stored: Request) -> Design:
    """`design`, with the defaults that `stored` was begun with, if another release began it.

    That holds only if the command is the same: it names the same task, agents and values.
    """
    request = design.request
    if stored.code.get("begun_by") == package_digest():
        return design
    with contextlib.suppress(UsageError):
        old = recorded_design(preset, stored, [decode(setup) for setup in stored.setups])
        if [_named(point) for point in old.points] == [_named(point) for point in design.points]:
            points = [
                new._replace(
                    setup=new.setup.replace(**{part: getattr(kept.setup, part) for part in design.by_name})
                )
                for new, kept in zip(design.points, old.points, strict=True)
            ]
            setups = [encode(point.setup) for point in points]
            return design._replace(request=dataclasses.replace(request, setups=setups), points=points)
    return design


def _named(point: Point) -> tuple[str, dict[Path, Any]]:
    return point.agent, {path: point.shown(path) for path in point.names}


def continued_request(folder: RunFolder, request: Request, earlier_id: str | None) -> Request:
    """What `folder` will hold once `request` has run in it. Raises unless it is the same sweep, or that
    with more seeds. `earlier_id` is that of the folder of the run that `request` goes on from.
    """
    stored = folder.manifest.request
    comparable = dataclasses.replace(stored, setups=[_in_current_form(setup) for setup in stored.setups])
    if earlier_id and stored.start == earlier_id:  # As format 1 named the earlier run.
        comparable = dataclasses.replace(comparable, start=request.start)
    old, new = stored.seed_numbers, request.seed_numbers
    more_seeds = new.start <= old.start and old.stop <= new.stop
    if reason := comparable.difference(request, SEEDS if more_seeds else ()):
        raise RunFolderError(f"{folder.path} holds a different run: {reason}; choose another folder")
    traces = stored.code.get("traces", {}) | request.code["traces"]
    code = request.code | {"traces": traces, "begun_by": stored.code.get("begun_by")}
    return dataclasses.replace(
        request, setups=stored.setups, start=stored.start, earlier_episodes=stored.earlier_episodes, code=code
    )


def _in_current_form(setup: dict[str, Any]) -> dict[str, Any]:
    """With the settings that its classes have gained since, and without those they have lost."""
    with contextlib.suppress(UsageError):
        return encode(decode(setup))
    return setup
