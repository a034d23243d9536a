"""Compiled code and run folders follow the code that is traced, and survive upgrades."""

import dataclasses
import enum
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from lwr_jax import RunFolderError, UsageError
from lwr_jax.agents import Sarsa
from lwr_jax.agents.values import Table
from lwr_jax.config import Config, setting
from lwr_jax.envs import MountainCar
from lwr_jax.presets import PRESETS
from lwr_jax.sweeps import fingerprint
from lwr_jax.sweeps.storage import resuming
from tests.helpers import assert_same_run, finish
from tests.tasks import Corridor, Counter

TABLE = Sarsa(values=Table(bins=10))
TINY = {"seeds": 1, "episodes": 2, "evaluation_episodes": 0}
COST = 1.0


class Costly(Corridor):
    factors = np.ones(2)

    def step(self, position, action, key):
        position, outcome = super().step(position, action, key)
        return position, outcome._replace(reward=-COST * jnp.asarray(self.factors)[action])


def cost_of_a_step(run):
    return -run.returns.sum() / run.steps.sum()


@pytest.mark.parametrize(
    ("name", "value"), [(f"{__name__}.COST", 5.0), (f"{__name__}.Costly.factors", np.full(2, 5.0))]
)
def test_an_edit_gives_new_results_and_cannot_resume_the_old(name, value, tmp_path, monkeypatch):
    assert cost_of_a_step(lwr_jax.sweep(Costly(), TABLE, **TINY, out=tmp_path)) == 1
    monkeypatch.setattr(name, value)
    assert cost_of_a_step(lwr_jax.sweep(Costly(), TABLE, **TINY)) == 5
    with pytest.raises(RunFolderError, match="the code of its task or agent differs"):
        lwr_jax.sweep(Costly(), TABLE, **TINY, out=tmp_path)


def test_a_policy_follows_an_edit_too(monkeypatch):
    class Constant(Counter):
        def greedy(self, state, observation):
            return int(COST)

    assert lwr_jax.sweep(Corridor(), Constant(), **TINY).policy()([0.5]) == 1
    monkeypatch.setattr(f"{__name__}.COST", 0.0)
    assert lwr_jax.sweep(Corridor(), Constant(), **TINY).policy()([0.5]) == 0


SCRIPT = """
import lwr_jax
from collections.abc import Callable
from tests.tasks import Corridor, Counter

def reward(position):
    return -1.0

class Task(Corridor):
    reward: Callable = lambda position: 0.0

    def step(self, position, action, key):
        position, outcome = super().step(position, action, key)
        return position, outcome._replace(reward=self.reward(position))

run = lwr_jax.sweep(Task(reward=reward), Counter(), seeds=1, episodes=2, evaluation_episodes=0, out="run")
print(run.timing["training"] > 0, lwr_jax.load("run").tasks[0].reward is reward)
"""
UPGRADED = "import lwr_jax.sweeps.fingerprint as f; f.toolchain = lambda: 'newer'\n"


@pytest.mark.slow
def test_a_script_with_a_function_as_a_setting_resumes_until_it_is_edited(python, tmp_path):
    def run(text, code=0):
        (tmp_path / "script.py").write_text(text)
        return finish(python("script.py"), code)

    edited = SCRIPT.replace("-1.0", "-5.0")
    assert run(SCRIPT)[0] == "True True\n"
    assert run("# A comment moves everything.\n" + SCRIPT)[0] == run(UPGRADED + SCRIPT)[0] == "False True\n"
    assert all("code of its task or agent differs" in run(text, 1)[1] for text in (edited, UPGRADED + edited))


def test_a_run_keeps_its_defaults_when_another_release_has_others(tmp_path, monkeypatch):
    arguments = TINY | {"settings": {"epsilon": 0.5}}
    first = lwr_jax.sweep("mountain-car", "tabular", **arguments, out=tmp_path)
    expected = lwr_jax.sweep("mountain-car", "tabular", **arguments | {"seeds": 2})
    for module in (fingerprint, resuming):
        monkeypatch.setattr(module, "package_digest", lambda: "newer")
    monkeypatch.setitem(PRESETS["mountain-car"].agents, "tabular", Sarsa(values=Table(bins=7)))
    assert_same_run(lwr_jax.sweep("mountain-car", "tabular", **arguments, out=tmp_path), first)
    assert_same_run(
        lwr_jax.sweep("mountain-car", "tabular", **arguments | {"seeds": 2}, out=tmp_path), expected
    )
    with pytest.raises(RunFolderError, match="holds a different run"):
        lwr_jax.sweep("mountain-car", "tabular", **TINY | {"seeds": 2}, out=tmp_path)


def test_an_override_needs_no_annotation_and_keeps_its_limits():
    class Moon(MountainCar):
        gravity = 0.0004
        max_steps: int = 50
        dust = setting(0.5, "a new setting")

    class Mixin:
        force = 0.002

    class Strong(Mixin, Moon):
        pass

    assert dataclasses.asdict(Strong()) == {
        "max_steps": 50,
        "force": 0.002,
        "gravity": 0.0004,
        "goal": 0.5,
        "dust": 0.5,
    }
    assert jax.tree.leaves(Moon()) == [0.001, 0.0004, 0.5, 0.5] and not Moon.confined
    for wrong in (Moon(gravity=-1), Moon(max_steps=0)):
        with pytest.raises(UsageError, match="at least"):
            wrong.validated()


class Side(enum.Enum):
    LEFT, RIGHT = 0, 1


class Tolled(Corridor):
    side: Side = Side.LEFT
    tolls: jax.Array = jnp.ones(2)
    shape: Callable = jnp.negative

    def step(self, position, action, key):
        position, outcome = super().step(position, action, key)
        return position, outcome._replace(reward=self.shape(self.tolls[action]))


def test_arrays_are_settings(tmp_path):
    settings = {"tolls": [np.full(2, 2.0), [3.0, 3.0]], "side": Side.RIGHT}
    run = lwr_jax.sweep(Tolled(), TABLE, **TINY, settings=settings, out=tmp_path, dtype="float64")
    np.testing.assert_array_equal(run.returns, -run.steps * np.array([2, 3])[:, None, None])
    assert lwr_jax.load(tmp_path).tasks == run.tasks != [Tolled()] * 2
    assert cost_of_a_step(lwr_jax.sweep(Tolled(), TABLE, **TINY, settings={"tolls": np.full(2, 3.0)})) == 3
    with pytest.raises(RunFolderError, match="array tolls has other values"):
        lwr_jax.sweep(
            Tolled(),
            TABLE,
            **TINY,
            settings=settings | {"tolls": [[2.0, 2.0], [3.0, 4.0]]},
            out=tmp_path,
            dtype="float64",
        )


def test_a_run_opens_after_its_class_has_lost_one_setting_and_gained_another(tmp_path):
    class Changing(Corridor, tag="changing"):
        old: float = 1.0

    actions = lwr_jax.sweep(Changing(), TABLE, **TINY, settings={"old": 2}, out=tmp_path).policy()(
        [[0.1], [0.9]]
    )

    class Changed(Corridor, tag="changing"):
        new: int = 3

    run = lwr_jax.load(tmp_path)
    assert run.tasks == [Changed()] and run.policy()([[0.1], [0.9]]).tolist() == actions.tolist()
    assert "policy.png" in [path.name for path in lwr_jax.report(run, out=tmp_path / "report").files]


def test_every_concrete_class_of_the_package_has_a_tag_that_names_no_module():
    own = [cls for cls in Config.classes.values() if cls.__module__.startswith("lwr_jax")]
    concrete = [cls for cls in own if not cls.__abstractmethods__]
    assert len(concrete) > 20 and [cls for cls in concrete if "." in cls.class_tag] == []
