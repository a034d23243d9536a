"""Carrying out a design: tracing it, claiming its folder, training, and gathering the results."""

import contextlib
import dataclasses
import os
import time

import jax
import numpy as np

from lwr_jax.errors import RunFolderError
from lwr_jax.files import Location
from lwr_jax.sweeps import fingerprint
from lwr_jax.sweeps.design import Design
from lwr_jax.sweeps.engine.arrays import within
from lwr_jax.sweeps.engine.blocks import Group, make_groups
from lwr_jax.sweeps.engine.capacity import check_disk, check_memory
from lwr_jax.sweeps.engine.cluster import Cluster, joined
from lwr_jax.sweeps.engine.execution import Execution
from lwr_jax.sweeps.preset import FindPreset, Preset
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.storage.checkpoints import Checkpoints
from lwr_jax.sweeps.storage.folder import RunFolder
from lwr_jax.sweeps.storage.resuming import continued_request, with_stored_defaults

# NFS remembers for up to a minute that a file was missing.
VISIBILITY_SECONDS = 90.0


def carry_out(
    design: Design,
    preset: Preset,
    find_preset: FindPreset,
    earlier: Run | None,
    out: Location | None,
    progress: bool,
) -> Run:
    """Run `design`, which was made from `preset`, going on from the `earlier` run if there is one."""
    folder = None if out is None else RunFolder(out)
    with joined() as cluster, contextlib.ExitStack() as held:
        if folder is None and cluster.size > 1:
            raise RunFolderError("a sweep over several processes needs a run folder that they all can see")
        if folder and not cluster.leader:
            _wait_for_leader(folder, cluster)
        if folder and folder.exists:
            design = with_stored_defaults(design, preset, folder.manifest.request)
        began = time.perf_counter()
        groups = make_groups(design.request, design.setups)
        request, tracing = _with_code(design.request, groups), time.perf_counter() - began
        parents = [point.parent for point in design.points]
        inherited = earlier.learners_for(groups, parents) if earlier else None
        check_memory(request, groups, keeps_states=folder is None)
        if folder:
            if not folder.exists:
                check_disk(request, groups, folder.path, np.zeros(request.jobs, bool))
            if cluster.leader:
                held.enter_context(folder.locked())
            if folder.exists:
                request = continued_request(folder, request, earlier.folder_id if earlier else None)
        results = Results(request)
        if earlier and request.earlier_episodes:
            for column, old in zip(within(results.columns, "earlier").values(), earlier.history, strict=True):
                column[:] = old[parents].reshape(len(column), -1)
        checkpoints = _opened(folder, request, groups, results, cluster) if folder else None
        timing = Execution(request, results, cluster, checkpoints, inherited).run(groups, progress)
        if folder and checkpoints:
            _wait_for_others(checkpoints, cluster)
    run = Run(
        request,
        results,
        folder,
        find_preset,
        design._replace(request=request),
        {jax.tree.structure(g.example): g.signature for g in groups},
    )
    run.timing = timing | {"compile": timing["compile"] + tracing}
    return run


def _with_code(request: Request, groups: list[Group]) -> Request:
    """`request`, with what tracing has shown."""
    simulators = [code for group in groups for code in fingerprint.simulator_code(group.example.task)]
    # A simulator cannot be traced, so its source stands in.
    traces = [*(group.signature.code for group in groups), fingerprint.source_digest(simulators)]
    classes = [code for group in groups for code in fingerprint.users_code(group.example)]
    code = {
        "traces": {fingerprint.toolchain(): fingerprint.digest(traces)},
        "source": fingerprint.source_digest(classes + simulators),
        "begun_by": fingerprint.package_digest(),
    }
    metrics = sorted({name for group in groups for name in within(group.signature.logged, "metrics")})
    return dataclasses.replace(request, code=code, metrics=metrics)


def _wait_for_leader(folder: RunFolder, cluster: Cluster) -> None:
    cluster.receive("claimed", 1)
    deadline = time.monotonic() + VISIBILITY_SECONDS
    while not folder.exists:
        if time.monotonic() > deadline:
            raise RunFolderError(f"not every process can see {folder.path}; use a shared file system")
        # Listing a folder makes NFS look again.
        for path in (folder.path.parent, folder.path):
            with contextlib.suppress(OSError):
                os.listdir(path)
        cluster.pause()


def _opened(
    folder: RunFolder, request: Request, groups: list[Group], results: Results, cluster: Cluster
) -> Checkpoints:
    """Read what is done already, and record that this machine does the rest."""
    checkpoints = Checkpoints(folder, request, results)
    checkpoints.absorb_finished()
    checkpoints.absorb_partial()
    check_disk(request, groups, folder.path, results.finished)
    if cluster.leader:
        if not results.finished.all():
            folder.record(request)
        cluster.send("claimed")
    if len(set(cluster.gather("request", request.digest))) > 1:
        raise RunFolderError(f"the processes working on {folder.path} run different commands")
    return checkpoints


def _wait_for_others(checkpoints: Checkpoints, cluster: Cluster) -> None:
    cluster.gather("trained")
    while not checkpoints.results.finished.all():
        cluster.pause()
        checkpoints.absorb_finished()
    cluster.gather("read")
    if cluster.leader:
        checkpoints.folder.remove_partial_files()
