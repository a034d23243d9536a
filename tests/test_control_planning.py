"""The parts of the planning agents."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax.agents import Coordinates, Planner, PlanningActorCritic, numerics
from lwr_jax.agents.planning import ValueIteration, regression, replay, simplex
from lwr_jax.agents.planning.chart import first_chart
from lwr_jax.agents.planning.cleaning import clean
from lwr_jax.agents.planning.endings import fit_endings
from lwr_jax.agents.planning.lattice import Lattice, side_within
from lwr_jax.agents.planning.model import Fitting, fit_model
from lwr_jax.agents.planning.replay import Step
from lwr_jax.agents.planning.reward import fit_reward
from lwr_jax.agents.planning.world import Arrivals, Forecast
from lwr_jax.envs import Acrobot, Box, CartPoleSwingUp, MountainCar, Pendulum, Spaces
from lwr_jax.errors import UsageError

KEY = jax.random.key(0)


def box(size, reach=1.0):
    return Box((-reach,) * size, (reach,) * size)


def move(steps):
    return steps.following - steps.observation


def remembered(path, codes, terminated=None, capacity=None, rewards=0.0):
    """The transitions along `path` [step + 1, observation], as one episode."""
    steps = Step(
        *(jnp.asarray(x, float) for x in (path[:-1], codes, path[1:], rewards + np.zeros(len(codes))))
    )
    ends = jnp.zeros(len(codes), bool) if terminated is None else terminated

    @jax.jit
    def remember(memory, steps, ends):
        memory = jax.lax.scan(lambda memory, row: (replay.add(memory, *row), None), memory, (steps, ends))[0]
        return replay.recall(memory, path.shape[1])

    memory = replay.empty(capacity or len(codes), path.shape[1], codes.shape[1])
    for part in np.split(np.arange(len(codes)), len(codes) // len(memory.rows)):
        memory, seen = remember(memory, *jax.tree.map(lambda x, part=part: x[part], (steps, ends)))
    return seen


def test_side_within_is_exact_at_powers():
    assert [side_within(count, 3) for count in (124, 125, 126, 1000)] == [4, 5, 5, 10]


@pytest.mark.parametrize("dimensions", [1, 2, 4])
def test_interpolation_is_exact_for_planes_and_curved_reading_for_quadratics(dimensions):
    random, lattice = np.random.default_rng(0), Lattice(7, dimensions, 0)
    points = random.uniform(0.17, 0.83, (dimensions, 200))
    points[:, :20] = points[0, :20]  # tied fractions
    curvature = random.uniform(0, 1, (dimensions, dimensions))

    def rising(x):  # no extremum inside a cell, where the reading is clipped
        return ((curvature @ x) * x).sum(0) + x.sum(0)

    @jax.jit
    def read(points):
        corners, table = simplex.around(lattice, points), rising(lattice.points())
        return corners.read(lattice.points().sum(0)), corners.read_curved(lattice.with_slopes(table))

    with jax.enable_x64(True):
        plane, curved = read(points)
    np.testing.assert_allclose(plane, points.sum(0), atol=1e-12)
    np.testing.assert_allclose(curved, rising(points), atol=1e-12)


def test_angles_wrap_and_other_coordinates_stop_at_the_edge():
    lattice = Lattice(9, 2, 1)
    table = jnp.sin(2 * jnp.pi * lattice.points()[0]) + lattice.points()[1]
    read = simplex.around(lattice, jnp.array([[0.3, 1.3, -0.7], [1.0, 5.0, 1.0]])).read(table)
    np.testing.assert_allclose(read, read[0], atol=1e-5)


def test_slopes_do_not_reach_across_a_step():
    slopes = Lattice(6, 1, 0).with_slopes(jnp.array([0.0, 1, 2, 50, 51, 52]))
    np.testing.assert_allclose(slopes[1], [1, 1, 2, 2, 1, 1])


def test_the_inverse_agrees_with_numpy():
    roots = np.random.default_rng(0).normal(size=(2, 3, 5, 9))
    matrices = roots @ roots.swapaxes(-1, -2)
    ours = numerics.inverse(jnp.asarray(np.moveaxis(matrices, 1, -1)))
    np.testing.assert_allclose(np.moveaxis(ours, -1, 1), np.linalg.inv(matrices), atol=1e-4)


def test_the_regression_fits_a_curved_law_in_any_units_and_invents_none_in_noise():
    random = np.random.default_rng(0)
    z, extra = random.uniform(-1, 1, (2, 3000)), random.uniform(-1, 1, (1, 3000))
    x = z * [[1e4], [1e-3]] + [[5e4], [0]]
    truth = np.stack([1e3 * np.sin(4 * z[0]) * (z[1] + extra[0]), 0.1 * extra[0]])
    weight = jnp.asarray(np.arange(3000) < 2500, float)

    @jax.jit
    def predictions(x, extra, y):
        fields = regression.place(x, weight, 48, 1.0)
        at = regression.design(fields, x, extra)
        plain = regression.fit(fields, regression.design(fields, x), y, weight)
        one = regression.predict_one(fields, plain, x[:, 0])
        batch = regression.predict(fields, plain, regression.design(fields, x[:, :1]))[:, 0]
        fits = [regression.fit(fields, at, y, weight, passes) for passes in (0, 8)]
        return [regression.predict(fields, fit, at) for fit in fits], one, batch

    fits, one, batch = predictions(x, extra, truth + [[0], [1]] * random.normal(size=3000))
    alone, blended = (np.square(fit - truth)[:, 2500:].mean(1) for fit in fits)
    assert blended[0] < alone[0] / 3 and blended[0] < 0.02 * truth[0].var()
    # Fitting all 192 local coefficients to the noise would leave an error of 0.08.
    assert blended[1] < 0.01
    np.testing.assert_allclose(one, batch, rtol=1e-3, atol=1e-3)


def test_a_full_replay_keeps_rare_places():
    path = np.zeros((2049, 1))
    path[:20, 0] = np.arange(1, 21)
    seen = remembered(path, np.zeros((2048, 1)), capacity=256)
    assert (seen.raw.observation > 0).sum() >= 15


@pytest.mark.parametrize(("sensor", "process"), [(0.1, 0.0), (0.0, 0.1)])
def test_noisy_sensors_are_told_from_noisy_dynamics_and_hide_no_law(sensor, process):
    random = np.random.default_rng(0)
    pushes, path = np.repeat(random.choice([-1.0, 1.0], 400), 10), [0.0]
    for push in pushes:
        path.append(0.98 * path[-1] + 0.02 * push + process * random.normal())
    seen = remembered((path + sensor * random.normal(size=4001))[:, None], pushes[:, None])
    steps, weight, _, share = jax.jit(lambda: clean(seen, move))()
    inputs = np.sqrt(weight) * np.vstack([steps.observation, steps.code])
    law = np.linalg.lstsq(inputs.T, np.sqrt(weight) * (steps.following - steps.observation)[0])[0]
    np.testing.assert_allclose(share, sensor > 0, atol=0.15)
    np.testing.assert_allclose(law, [-0.02, 0.02], atol=0.012)


def test_bursts_of_quick_swings_are_not_taken_for_a_noisy_sensor():
    time = np.arange(4001)
    swings = np.where(time % 400 < 30, 6, 1) * (np.sin(2 * time) + np.sin(2.9 * time))
    # Slow observations spread the calm steps out, so that they count as often as they occur.
    slow = [wave(rate * time) for wave in (np.sin, np.cos) for rate in (0.05, 0.031)]
    seen = remembered(np.stack([swings, *slow], 1), np.zeros((4000, 1)))
    assert not jax.jit(lambda: clean(seen, move))().sensor_share.any()


def test_endings_are_learnt_on_both_sides():
    path = np.random.default_rng(0).uniform(-1, 1, (1001, 2))
    seen = remembered(path, np.zeros((1000, 1)), jnp.abs(path[1:, 0]) > 0.8)

    @jax.jit
    def chance(points):
        fields = regression.place(seen.raw.observation, seen.weight, 4, 1.0)
        return fit_endings(fields, seen).predict(regression.design(fields, points))[0]

    np.testing.assert_allclose(chance(jnp.array([[-1.0, 0, 1], [0, 1, 0]])), [1, 0, 1], atol=0.05)


@pytest.mark.slow
def test_a_goal_and_a_surrounding_failure_are_told_apart_and_no_goal_is_made_up():
    path = np.random.default_rng(0).normal(size=(2001, 2))
    goal, failure = np.hypot(*path[1:].T) < 0.5, np.hypot(*path[1:].T) > 2.3
    seen = remembered(path, np.zeros((2000, 1)), goal | failure, rewards=10.0 * goal - 100 * failure - 1)

    @jax.jit
    def predict(points, made_up):
        fields = regression.place(seen.raw.observation, seen.weight, 4, 1.0)
        endings = fit_endings(fields, seen)
        endings = endings._replace(logit=endings.logit.at[0, -1].add(made_up))
        return endings.predict(regression.design(fields, points))

    points = jnp.array([[0, 1.4, -4], [0, 0, 1]])
    chance, reward = predict(points, 0.0)
    np.testing.assert_allclose(chance, [0.85, 0, 1], atol=0.15)
    np.testing.assert_allclose(reward, chance * np.array([9, 0, -101]), atol=0.1)
    assert predict(points, 1e3)[0][1] < 0.05


@pytest.mark.parametrize("moment", [0, 1], ids=["departure", "arrival"])
@pytest.mark.slow
def test_a_narrow_peak_of_reward_is_resolved_among_irrelevant_observations(moment):
    random = np.random.default_rng(0)
    path, codes = 50 * random.normal(size=(1501, 6)), random.uniform(-1, 1, (1500, 1))
    where = path[moment:][:1500]
    rewards = np.exp(-np.hypot(where[:, 0] - where[:, 3], where[:, 1]) / 40) - 0.1 * codes[:, 0] ** 2
    reward, error = jax.jit(fit_reward)(remembered(path[:1001], codes[:1000], rewards=rewards[:1000]))
    fresh = Step(path[1000:-1].T, codes[1000:].T, path[1001:].T, rewards[1000:])
    assert np.mean(np.square(reward.predict(fresh) - fresh.reward)) < 0.01 * rewards.var()
    assert 0 < error < 0.01


@pytest.mark.slow
def test_a_constant_reward_is_learnt_as_one():
    path = np.random.default_rng(0).normal(size=(1001, 6))
    seen = remembered(path, np.zeros((1000, 1)), rewards=3.0)
    np.testing.assert_allclose(jax.jit(fit_reward)(seen)[0].predict(seen.raw), 3, rtol=1e-5)


@pytest.mark.slow
def test_a_refit_takes_back_the_fast_swings_that_a_linear_law_misses():
    random, ones = np.random.default_rng(1), jnp.ones(2000)
    pushes, fast = random.uniform(-1, 1, (2000, 1)), random.random((2000, 1)) < 0.15
    states = random.normal(size=(2000, 4)) * np.where(fast, [2, 0.5, 1, 8], [0.2, 0.5, 1, 1]) + [
        np.pi,
        0,
        0,
        0,
    ]
    following = jax.vmap(CartPoleSwingUp().step, (0, 0, None))(states, pushes, KEY)[1].observation
    before = jnp.column_stack([np.cos(states[:, 0]), np.sin(states[:, 0]), states[:, 1:]])
    steps = Step(before.T, jnp.asarray(pushes.T), following.T, 0 * ones)
    seen = replay.Transitions(steps, steps, 0 * ones, ones, ones, ones)

    def error(refits):
        how = Fitting(64, 0.9, 8, True, refits, rewards=False)
        return jax.jit(lambda seen: fit_model(seen, move, how).error[0])(seen)

    assert error(1) < 0.9 * error(0) < 0.1


@pytest.mark.parametrize("on_a_circle", [True, False])
def test_a_chart_finds_a_pair_in_any_place_and_units(on_a_circle):
    angle, other, speed = np.random.default_rng(0).uniform(-3, 3, (3, 101))
    path = np.stack([5 + 2 * np.cos(angle), speed, 30 * np.sin(angle if on_a_circle else other)], 1)
    seen = remembered(path, np.zeros((100, 1)))
    chart, found = first_chart(Box((3, -math.inf, -30), (7, math.inf, 30)), 1, declared=False).paired(seen)
    assert found == on_a_circle
    if on_a_circle:
        chart = chart.around(seen, Lattice(9, 2, 1))
        points = chart.locate(seen.raw.observation)
        assert ((points >= 0) & (points <= 1)).all()
        np.testing.assert_allclose(chart.coordinates(seen.raw.observation)[0], angle[:-1], atol=1e-5)
        np.testing.assert_allclose(chart.observations(points), seen.raw.observation, atol=1e-4)


@pytest.mark.parametrize("stride", [1 / 8, 1 / 4])
def test_value_iteration_solves_a_corridor(stride):
    lattice, ones, calm = Lattice(9, 1, 0), jnp.ones(9), jnp.zeros(1)
    moves = jnp.array([[[-stride], [stride]]]) * ones[None, None]
    arrivals = Arrivals(ones, ones, 0 * ones, jnp.zeros(9).at[8].set(1), 0 * ones)
    world = Forecast(moves, -jnp.ones((2, 9)), -jnp.ones(2), calm, calm, None, arrivals)
    tables = jax.jit(lambda: ValueIteration(gamma=1.0).improve(0 * ones, lattice, world, jnp.zeros(())))()
    np.testing.assert_allclose(tables.values[::2], (np.linspace(0, 1, 5) - 1) / stride, atol=1e-4)
    assert (tables.action_values[1, 1:-1] > tables.action_values[0, 1:-1]).all()


@pytest.mark.parametrize(("tried", "bonus", "goes"), [(0.0, 0.1, True), (5.0, 0.1, False), (0.0, 0.0, False)])
def test_only_an_explorer_tries_a_costly_ending_and_only_where_it_is_untried(tried, bonus, goes):
    lattice, ones, calm = Lattice(9, 1, 0), jnp.ones(9), jnp.zeros(1)
    moves = jnp.array([[[-1 / 8], [1 / 8]]]) * ones[None, None]
    arrivals = Arrivals(99 * ones, tried * ones, 0 * ones, jnp.zeros(9).at[6:].set(1), -100 * ones)
    world = Forecast(moves, -jnp.ones((2, 9)), -jnp.ones(2), calm, calm, None, arrivals)
    tables = jax.jit(ValueIteration(gamma=0.9).improve, static_argnums=1)(
        0 * ones, lattice, world, jnp.array(bonus)
    )
    assert (tables.action_values[1, 5] > tables.action_values[0, 5]) == goes


def test_a_coarse_lattice_has_a_node_where_episodes_start():
    seen = remembered(np.random.default_rng(0).normal(size=(101, 4)), np.zeros((100, 1)))
    chart = first_chart(Box((-9,) * 4, (9,) * 4), 0, declared=False).around(seen, Lattice(15, 4, 0))
    start = 14 * chart.locate(seen.raw.observation[:, :1])
    np.testing.assert_allclose(start, np.round(start), atol=1e-3)


def test_coordinates_turn_pairs_into_angles_and_back():
    coordinates, point = Coordinates(angles=2, reach=(1, 1, 0.5, 1)), jnp.array([3.0, -1.0, 2.0, -5.0])
    np.testing.assert_allclose(coordinates.read(coordinates.observation(point)), point, atol=1e-6)
    np.testing.assert_allclose(
        coordinates.box(Acrobot().spaces.observations).high, np.pi * np.array([1, 1, 2, 9])
    )


@pytest.mark.parametrize(
    ("spaces", "lattice", "gradient"),
    [
        (MountainCar().spaces, True, False),
        (Pendulum().spaces, True, False),
        (Spaces(box(3, math.inf), 2), True, False),
        (Spaces(box(4, math.inf), 2), True, True),
        (Acrobot().spaces, True, True),
        (CartPoleSwingUp().spaces, True, True),
        (Spaces(box(6, math.inf), 3), False, True),
        (Spaces(box(16), box(4)), False, True),
    ],
)
def test_the_spaces_decide_which_solvers_are_kept(spaces, lattice, gradient):
    state = jax.eval_shape(lambda: Planner().init(KEY, spaces))
    assert (state.lattice is not None, state.gradient is not None) == (lattice, gradient)


@pytest.mark.parametrize(
    ("agent", "spaces", "message"),
    [
        (PlanningActorCritic(), MountainCar().spaces, "needs continuous actions"),
        (Planner(solver="lattice"), Spaces(box(20), 2), "20 observations"),
        (Planner(), Spaces(box(200), 2), "200 observations"),
        (Planner(), Spaces(box(2), box(1, math.inf)), "finite bounds"),
        (Planner(nodes=3), MountainCar().spaces, "nodes must be at least 4"),
        (Planner(nodes=2**14), Spaces(box(1), 2), "nodes must be at most 2,048"),
        (Planner(angles=2), MountainCar().spaces, "angles must be at most 1"),
        (Planner(solver="lattice"), Spaces(box(1), box(11)), "actions"),
    ],
)
def test_unsuitable_tasks_are_refused_by_name(agent, spaces, message):
    with pytest.raises(UsageError, match=message):
        jax.eval_shape(lambda: agent.plan(agent.init(KEY, spaces)))
