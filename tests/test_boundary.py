"""Tasks and agents written in ordinary ways work, and mistakes in them are named."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from lwr_jax import UsageError
from lwr_jax.agents import Agent, Planner, Sarsa
from lwr_jax.agents.values import BlendedModels, PaperModels, Table, Tiles
from lwr_jax.envs import Box, MountainCar, Outcome, Spaces
from lwr_jax.lwr import units
from lwr_jax.reporting.summary import summary
from tests.helpers import assert_same_run
from tests.tasks import Corridor, Counter

TABLE = Sarsa(values=Table(bins=10))
SMALL = {"seeds": 2, "episodes": 30, "evaluation_episodes": 20}


def variant(spaces=None, start=None, outcome=None, state=None):
    """A corridor with some of its results passed through the given functions."""

    class Variant(Corridor):
        @property
        def spaces(self):
            return super().spaces if own_spaces is None else own_spaces

        def reset(self, key):
            position, observation = super().reset(key)
            return start(position, observation) if start else (position, observation)

        def step(self, position, action, key):
            position, seen = super().step(position, action, key)
            return state(position) if state else position, seen._replace(**outcome(seen)) if outcome else seen

    own_spaces = spaces
    return Variant()


def test_loosely_typed_spaces_and_outcomes_give_the_same_run():
    loose = variant(
        Spaces(Box(np.zeros(1), [1]), np.int64(2)),
        outcome=lambda o: {
            "observation": o.observation[0],
            "reward": -jnp.ones(1, int),
            "terminated": o.terminated.astype(int),
            "success": o.success[None].astype(float),
        },
    )
    assert loose.spaces == Corridor().spaces and type(loose.spaces.actions) is int
    assert_same_run(lwr_jax.sweep(loose, TABLE, **SMALL), lwr_jax.sweep(Corridor(), TABLE, **SMALL))


@pytest.mark.parametrize("false", [False, 0, np.False_, np.zeros(1)], ids=repr)
def test_a_users_own_loop_gets_the_same_conversions(false):
    agent, here = Planner(nodes=16), np.array([0.5])
    state, _ = agent.begin(agent.init(jax.random.key(0), Corridor().spaces), [0.4], agent_noise(agent))
    after = agent.step(state, Outcome(here, -1, false, false, false), agent_noise(agent))
    exact = Outcome(jnp.array([0.5]), jnp.array(-1.0), *[jnp.array(False)] * 3)
    jax.tree.map(np.testing.assert_array_equal, after, agent.step(state, exact, agent_noise(agent)))


def agent_noise(agent):
    return jax.tree.map(lambda draws: draws[0], agent.noise(jax.random.key(0), Corridor().spaces, 1))


def test_a_state_that_starts_as_integers_is_not_rounded():
    from_zero = variant(start=lambda position, seen: (jnp.zeros(1, int), seen))
    assert lwr_jax.sweep(from_zero, TABLE, **SMALL).successes.any()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (variant(Spaces(Box((1.0,), (0.0,)), 2)), "low 1 and high 0"),
        (variant(Spaces(Box((np.nan,), (1.0,)), 2)), "low nan"),
        (variant(Spaces(Box((0.0, 0.0), (1.0, 1.0, 1.0)), 2)), "the same length"),
        (variant(Spaces(Box((0.0,), (1.0,)), 2.5)), "actions must be a whole number"),
        (variant(Spaces(Box((0.0,), (1.0,)), 0)), "at least 1"),
        (variant(Spaces(Box((0.0,), (np.inf,)), 2)), "a table needs finite bounds, and component 0"),
        (variant(Spaces(Box((-3.4e38,), (3.4e38,)), 2)), "a table needs finite bounds"),
        (
            variant(start=lambda x, seen: (x, jnp.zeros(2))),
            r"match its Box, must have shape \(1,\); got \(2,\)",
        ),
        (variant(start=lambda x, seen: (x, 50 + 500 * seen)), "far outside its Box, 0 to 1"),
        (variant(start=lambda x, seen: (x, seen * jnp.nan)), "NaN or infinite after every reset"),
        (variant(start=lambda x, seen: x), "reset must return two things"),
        (variant(outcome=lambda o: {"reward": jnp.ones(2)}), r"reward must have shape \(\); got \(2,\)"),
        (variant(outcome=lambda o: {"success": None}), "success must be a number"),
        (variant(state=lambda x: jnp.zeros(2)), "the task's state, as at its start, must have shape"),
        (variant(state=lambda x: (x, x)), "the task's state must keep its structure"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_task_is_named_before_anything_is_written(task, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        lwr_jax.sweep(task, TABLE, out=tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_mistakes_in_an_agent_are_named():
    class Floats(Counter):
        def greedy(self, state, observation):
            return 0.5

    class Growing(Counter):
        def finish(self, state):
            return state._replace(visits=jnp.zeros(3))

    class Unfinished(Agent):
        def init(self, key, spaces):
            return 0

    for agent, message in ((Floats(), "chose a float"), (Growing(), r"agent's state\.visits")):
        with pytest.raises(UsageError, match=message):
            lwr_jax.sweep(Corridor(), agent)
    with pytest.raises(TypeError, match=r"abstract.*begin"):
        Unfinished()


def test_a_box_that_depends_on_a_float_setting_is_explained():
    class Stretchy(Corridor):
        length: float = 2.0

        @property
        def spaces(self):
            return Spaces(Box((0.0,), (self.length,)), 2)

    with pytest.raises(UsageError, match="depends on a traced value"):
        lwr_jax.sweep(Stretchy(), TABLE)


@pytest.mark.parametrize(
    "values", [Table(), Tiles(), BlendedModels(units=16), PaperModels(units=16)], ids=type
)
def test_gymnasiums_own_infinite_box_is_refused_by_agents_that_need_bounds(values):
    world = gymnasium.make("CartPole-v1")
    with pytest.raises(UsageError, match="needs finite bounds, and component 1"):
        Sarsa(values=values).init(jax.random.key(0), Spaces(world.observation_space, world.action_space))


def test_the_summary_and_the_report_count_steps_outside_the_box():
    run = lwr_jax.sweep(variant(Spaces(Box((0.0,), (0.5,)), 2)), TABLE, **SMALL)
    assert 0 < run.outside.sum() < run.steps.sum()
    for text in (summary(run), str(lwr_jax.report(run))):
        assert f"outside its box, or NaN, on {run.outside.sum():,} training steps" in text


def test_an_action_that_does_not_exist_is_counted():
    class Wild(Counter):
        def begin(self, state, observation, key):
            return state, 2

    run = lwr_jax.sweep(Corridor(), Wild(), **SMALL)
    assert run.outside.sum() == run.steps.sum() and "an action that does not exist" in summary(run)


def test_the_summary_says_when_nothing_was_learnt_and_only_then():
    learnt, idle = (
        lwr_jax.sweep(Corridor(), TABLE, **SMALL | {"episodes": 200}, settings={"alpha": alpha})
        for alpha in (0.3, 0)
    )
    assert "learnt nothing" in summary(idle) and "learnt nothing" in str(lwr_jax.report(idle))
    assert not any(words in summary(learnt) for words in ("learnt nothing", "outside", "No episode"))
    assert "No episode of any seed ended in success" in summary(
        lwr_jax.sweep("mountain-car", "tabular", seeds=2, episodes=2)
    )


@pytest.mark.parametrize("adapt", [False, True])
def test_narrow_fields_give_the_nearest_units_value(adapt):
    values = PaperModels(width=0.03, adapt=adapt)
    state = values.init(jax.random.key(0), MountainCar().spaces.observations, 3)
    state = state._replace(coefficients=state.coefficients.at[:, -1].set(jnp.arange(49.0)[None]))
    fields = jax.tree.map(lambda field: field[0], state.fields) if adapt else state.fields
    for point in np.random.default_rng(0).uniform(*MountainCar().spaces.observations, (20, 2)):
        expected = units.blend(jnp.arange(49.0), units.shares(fields.evaluate(jnp.asarray(point))[0]))
        np.testing.assert_allclose(
            values.values(state, values.encode(state, jnp.asarray(point))), expected, rtol=1e-4, atol=1e-4
        )
