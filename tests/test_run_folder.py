import errno
import json
import os
import random
import shutil
import signal
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import filelock
import jax
import numpy as np
import pytest

import lwr_jax
from lwr_jax import RunFolderError, UsageError
from lwr_jax.sweeps.engine import devices, memory
from lwr_jax.sweeps.storage import checkpoints
from lwr_jax.sweeps.storage.folder import RunFolder
from tests.helpers import assert_same_run, contents, finish

CAR = ("mountain-car-paper", "lwr-paper-fixed")
SMALL = {"seeds": 40, "episodes": 20}
COMMAND = ("-m", "lwr_jax", "sweep", CAR[0], "--agent", CAR[1])


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A finished run in several files."""
    monkeypatch.setattr(checkpoints, "UNSAVED_BYTES", 0)
    monkeypatch.setattr("lwr_jax.sweeps.engine.devices.worker_count", lambda: 4)
    return lwr_jax.sweep(*CAR, **SMALL, out=tmp_path / "run")


def finished_files(run):
    return RunFolder(run.folder).files("finished")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_saved_run_loads_whole_and_describes_itself(saved):
    assert_same_run(lwr_jax.load(saved.folder), saved)
    manifest = json.loads((saved.folder / "run.json").read_text())
    assert manifest["format_version"] == 2 and manifest["machines"][0]["device"]
    assert manifest["request"]["setups"][0]["agent"]["values"]["alpha"] == 0.05
    assert {"jax", "numpy", "lwr-jax"} <= manifest["machines"][0]["versions"].keys()


def test_nothing_is_ever_overwritten(saved, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("mine")
    before = contents(tmp_path)
    assert_same_run(lwr_jax.sweep(*CAR, **SMALL, settings={"alpha": 0.05}, out=saved.folder), saved)
    for change, message in [
        ({"seeds": 39}, "its seeds is 40, not 39"),
        ({"settings": {"alpha": 0.1}}, "its alpha is 0.05, not 0.1"),
        ({"settings": {"alpha": [0.05, 0.1]}}, "its grid has 1 settings, not 2"),
        ({"out": tmp_path / "notes"}, "not empty"),
        ({"out": tmp_path / "notes" / "mine.txt"}, "cannot write"),
    ]:
        with pytest.raises(RunFolderError, match=message):
            lwr_jax.sweep(*CAR, **SMALL | {"out": saved.folder} | change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped"])
def test_a_damaged_file_is_named_and_costs_only_its_own_seeds(saved, damage):
    victim, *others = finished_files(saved)
    data = bytearray(victim.read_bytes())
    data[data.index(b"learner.values.coefficients") + 500] ^= damage == "flipped"
    victim.write_bytes(data[: {"empty": 0, "truncated": len(data) // 2, "flipped": None}[damage]])
    before = contents(saved.folder)
    for attempt in (
        lambda: lwr_jax.load(saved.folder),
        lambda: lwr_jax.sweep(*CAR, **SMALL, out=saved.folder),
    ):
        with pytest.raises(RunFolderError, match=f"{victim.name} is damaged"):
            attempt()
    assert contents(saved.folder) == before
    victim.unlink()
    with pytest.raises(RunFolderError, match="unfinished"):
        lwr_jax.load(saved.folder)
    assert_same_run(lwr_jax.sweep(*CAR, **SMALL, out=saved.folder), lwr_jax.sweep(*CAR, **SMALL))
    assert others and all(path.read_bytes() == before[path] for path in others)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 7', "format version 7"),
        ('"alpha": 0.05', '"alpha": 0.06', "damaged"),
        ("}", "", "damaged"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(saved, old, new, message):
    manifest = saved.folder / "run.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(RunFolderError, match=message):
        lwr_jax.load(saved.folder)


def test_a_full_disk_is_reported_and_loses_nothing(saved, monkeypatch):
    finished_files(saved)[0].unlink()
    before = contents(saved.folder)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(RunFolderError, match="No space left"):
        patch.setattr(os, "fsync", full)
        lwr_jax.sweep(*CAR, **SMALL, out=saved.folder)
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="GB of disk space"):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        lwr_jax.sweep(*CAR, **SMALL, out=saved.folder)
    assert contents(saved.folder) == before
    assert_same_run(lwr_jax.sweep(*CAR, **SMALL, out=saved.folder), lwr_jax.sweep(*CAR, **SMALL))


# Checkpoints and calls are made frequent, so that kills land in every phase of a short sweep.
RESTLESS = """
import sys, time
from lwr_jax import cli
from lwr_jax.sweeps.engine import devices, execution, programs, workers
from lwr_jax.sweeps.storage import checkpoints
checkpoints.SHORTEST_INTERVAL = checkpoints.LONGEST_INTERVAL = workers.WATCH_SECONDS = 0.002
checkpoints.SAVING_SHARE, programs.SECONDS_A_CALL, devices.worker_count = 1, 0.01, lambda: 2
run_blocks = execution.run_blocks
execution.run_blocks = lambda *arguments: (print("training", flush=True), run_blocks(*arguments))
cli.main()
"""


@pytest.mark.slow
def test_killed_at_twenty_random_moments_a_sweep_resumes_to_the_same_bits(python, tmp_path):
    command = ("-c", RESTLESS, *COMMAND[2:], "--seeds", 96, "--episodes", 700, "--set", "alpha=0.05,0.1")
    moments, folder, kinds = random.Random(0), RunFolder(tmp_path / "killed"), set()
    for _ in range(20):
        process = python(*command, "--out", "killed")
        assert process.stdout.readline() == "training\n"
        time.sleep(moments.uniform(0, 0.15))
        process.kill()
        finish(process, -signal.SIGKILL)
        kinds |= {path.name.split("-")[0] for path in folder.files("*")}
    assert "partial" in kinds
    finish(python(*command, "--out", "killed"))
    finish(python("-m", "lwr_jax", *command[2:], "--out", "whole"))
    assert_same_run(lwr_jax.load(folder.path), lwr_jax.load(tmp_path / "whole"))
    assert all(path.name.startswith("finished") for path in (folder.path / "seeds").iterdir())


@pytest.mark.slow
def test_a_second_process_is_refused_and_ctrl_c_keeps_what_is_done(python, tmp_path):
    command, folder = (
        (*COMMAND, "--seeds", 1, "--episodes", 3_000_000, "--out", "run"),
        RunFolder(tmp_path / "run"),
    )

    def episodes_saved():
        return folder.read(folder.files("partial")[-1], folder.manifest.request)["episode"][0]

    first = python(*command)
    wait_for(lambda: folder.files("partial"))
    assert "in use by another process" in finish(python(*command), 2)[1]
    first.send_signal(signal.SIGINT)
    err = finish(first, 130)[1]
    assert "the same command resumes" in err and "Traceback" not in err
    reached, files = episodes_saved(), folder.files("partial")
    second = python(*command)
    wait_for(lambda: folder.files("partial") != files)
    second.terminate()
    finish(second, 130)
    assert episodes_saved() > reached > 0


@pytest.mark.slow
def test_devices_and_processes_share_a_sweep_without_changing_it(python, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    sweep = f"lwr_jax.sweep(*{CAR}, seeds=21, episodes=20, settings={{'units': [25, 49]}}, out=sys.argv[1])"
    joined = f"""
import sys, jax, lwr_jax
jax.distributed.initialize("{address}", 2, int(sys.argv[2]), cluster_detection_method="deactivate",
                           coordinator_bind_address="{address}")
print({sweep}.steps.sum())
try:
    lwr_jax.sweep(*{CAR}, seeds=2, episodes=1, out=sys.argv[1])
except lwr_jax.RunFolderError:
    print("refused")
"""
    pair = [python("-c", joined, "pair", index, JAX_NUM_CPU_DEVICES="2") for index in range(2)]
    outputs = [finish(process)[0].split()[-2:] for process in pair]
    finish(python("-c", f"import sys, lwr_jax; {sweep}", "alone"))
    run = lwr_jax.load(tmp_path / "pair")
    assert_same_run(run, lwr_jax.load(tmp_path / "alone"))
    assert outputs == [[str(run.steps.sum()), "refused"]] * 2
    assert (run.machines[0]["processes"], run.machines[0]["devices"]) == (2, 4)
    assert {path.stem[-1] for path in finished_files(run)} == {"0", "1"}


CLUSTER = """
import sys, time, jax, lwr_jax
from lwr_jax.sweeps.engine import devices
from lwr_jax.sweeps.storage.folder import RunFolder
index = int(sys.argv[2])
jax.distributed.initialize(sys.argv[1], 2, index, cluster_detection_method="deactivate",
                           coordinator_bind_address=sys.argv[1])
jax.devices()
"""


def start_pair(python, script):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [python("-c", CLUSTER + script, address, index) for index in range(2)]


@pytest.mark.slow
def test_a_late_process_with_other_blocks_and_a_stale_view_of_the_folder_still_does_its_share(
    python, tmp_path
):
    script = """
if index:
    time.sleep(35)  # A collective gives up after 30 s.
    devices.CORE_LANES, exists, fresh = 3, RunFolder.exists.fget, time.monotonic() + 1
    RunFolder.exists = property(lambda folder: time.monotonic() > fresh and exists(folder))
lwr_jax.sweep("mountain-car", "tabular", seeds=21, episodes=5, out="run")
"""
    pair, expected = (
        start_pair(python, script),
        lwr_jax.sweep("mountain-car", "tabular", seeds=21, episodes=5),
    )
    for process in pair:
        finish(process)
    assert_same_run(lwr_jax.load(tmp_path / "run"), expected)


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_sigterm_to_one_process_makes_all_save_and_leave(victim, python, tmp_path):
    pair = start_pair(
        python, 'lwr_jax.sweep("mountain-car", "tabular", seeds=4, episodes=3_000_000, out="run")'
    )
    folder = RunFolder(tmp_path / "run")
    wait_for(lambda: {path.stem[-1] for path in folder.files("partial")} == {"0", "1"})
    before = set(folder.files("partial"))
    pair[victim].terminate()
    for process in pair:
        finish(process, 128 + signal.SIGTERM)
    assert {path.stem[-1] for path in set(folder.files("partial")) - before} == {"0", "1"}


def test_files_do_not_collide_under_a_coarse_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1)
    monkeypatch.setattr(checkpoints, "UNSAVED_BYTES", 0)
    run = lwr_jax.sweep(*CAR, **SMALL, out=tmp_path)
    assert len(finished_files(run)) > 1 or jax.default_backend() != "cpu"
    assert_same_run(lwr_jax.load(tmp_path), run)


def test_a_lock_left_on_a_file_system_without_flock_says_what_to_do(saved, monkeypatch):
    monkeypatch.setattr(filelock, "FileLock", filelock.SoftFileLock)
    (saved.folder / ".lock").write_text(f"{os.getpid()}\nanother-node\n")
    with pytest.raises(RunFolderError, match=r"if none is running.*delete .*\.lock"):
        lwr_jax.sweep(*CAR, **SMALL, out=saved.folder)
    (saved.folder / ".lock").unlink()
    assert_same_run(lwr_jax.sweep(*CAR, **SMALL, out=saved.folder), saved)


def test_odd_paths_work_or_are_named(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lwr_jax.sweep(*CAR, seeds=1, episodes=1, out="~runs/a").folder == tmp_path / "~runs" / "a"
    with pytest.raises(RunFolderError, match=r"cannot write .*too long"):
        lwr_jax.sweep(*CAR, seeds=1, episodes=1, out="a" * 300)
    saved.folder.rename(tmp_path / "moved")
    with pytest.raises(RunFolderError, match="has been moved, load the run again"):
        saved.policy()


@pytest.mark.parametrize(
    ("membership", "limit", "used"),
    [
        ("0::/job/step", "job/memory.max", "anon"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_memory_limit_is_respected(membership, limit, used, tmp_path, monkeypatch):
    (tmp_path / limit).parent.mkdir(parents=True)
    (tmp_path / limit).write_text("50000000\n")
    (tmp_path / limit).with_name("memory.stat").write_text(f"file 9\n{used} 20000000\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    with pytest.raises(UsageError, match=r"GB of memory, and 0\.030 GB is free"):
        lwr_jax.sweep(*CAR, seeds=100_000, episodes=100)


def test_a_device_that_reports_no_memory_gets_a_layout(monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(memory_stats=lambda: None)])
    assert devices.choose_layout(100, 1000).lanes == 100


def test_a_version_1_run_opens_whole():
    folder = Path(__file__).parent / "fixtures" / "run-v1"
    run, expected = lwr_jax.load(folder), json.loads(folder.with_suffix(".json").read_text())
    assert run.steps.tolist() == expected["steps"]
    assert run.evaluation.returns.tolist() == expected["evaluation_returns"]
    assert run.policy(seed=1, setting=1)(expected["observations"]).tolist() == expected["actions"]
    assert np.isfinite(lwr_jax.sweep(CAR[0], start=run, episodes=1).returns).all()
