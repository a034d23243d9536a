import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def child_environment(tmp_path_factory):
    """For subprocesses: a compilation cache of their own, and the CPU even where there is a GPU."""
    cache = tmp_path_factory.mktemp("cache")
    return os.environ | {"XDG_CACHE_HOME": str(cache), "JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT)}


@pytest.fixture
def python(child_environment, tmp_path):
    """Starts Python in the test's folder. Whatever is still running at the end is killed."""
    started = []

    def start(*arguments, **variables):
        started.append(
            subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=tmp_path,
                env=child_environment | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
