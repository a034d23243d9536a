import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax.agents import Coordinates, Planner, PlanningActorCritic
from lwr_jax.agents.planning import GridRegression, ValueIteration, WorldModel, simplex
from lwr_jax.agents.planning.lattice import Lattice, side_within
from lwr_jax.agents.planning.world import Forecast
from lwr_jax.envs import Acrobot, Box, MountainCar, Outcome, Pendulum, Spaces
from lwr_jax.errors import UsageError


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
        return corners.read(lattice.points().sum(0)), corners.read_curved(table, lattice.slopes(table))

    with jax.enable_x64(True):
        plane, curved = read(points)
    np.testing.assert_allclose(plane, points.sum(0), atol=1e-12)
    np.testing.assert_allclose(curved, rising(points), atol=1e-12)


def test_angles_wrap_and_other_coordinates_stop_at_the_edge():
    lattice = Lattice(9, 2, 1)
    table = jnp.sin(2 * jnp.pi * lattice.points()[0]) + lattice.points()[1]
    read = simplex.around(lattice, jnp.array([[0.3, 1.3, -0.7], [1.0, 5.0, 1.0]])).read(table)
    np.testing.assert_allclose(read, read[0], atol=1e-5)


def test_the_table_of_a_regression_is_its_prediction_and_recovers_a_linear_law():
    regression, lattice, random = GridRegression(units=9), Lattice(5, 2, 0), np.random.default_rng(0)
    samples, law = random.uniform(size=(400, 3)), np.array([[1.0, -2.0, 0.5], [0.0, 3.0, -1.0]])

    @jax.jit
    def fitted(samples):
        def learn(fit, sample):
            return regression.learn(
                fit, lattice, sample[:2], sample[2:], law @ sample, jnp.ones(2, bool)
            ), None

        fit, half = jax.lax.scan(learn, regression.init(2, 1, 2), samples)[0], jnp.array([0.5])
        both = [
            (
                regression.tabulate(fit, grid, half[None])[:, 0],
                jax.vmap(lambda point, grid=grid: regression.predict(fit, grid, point, half), 1, 1)(
                    grid.points()
                ),
            )
            for grid in (lattice, Lattice(6, 2, 1))
        ]
        return both

    (table, predicted), (circular_table, circular_predicted) = fitted(samples)
    np.testing.assert_allclose(table, predicted, atol=1e-5)
    np.testing.assert_allclose(table, law[:, :2] @ lattice.points() + 0.5 * law[:, 2:], atol=1e-2)
    np.testing.assert_allclose(circular_table, circular_predicted, atol=1e-5)


@pytest.mark.parametrize("terminated", [True, False])
def test_only_termination_counts_as_an_ending_and_its_reward_stays_out_of_the_regression(terminated):
    model, lattice, code = (
        WorldModel(dynamics=GridRegression(units=2), blur=0.2),
        Lattice(5, 1, 0),
        jnp.ones(1),
    )

    @jax.jit
    def forecast(last):
        seen = model.init(lattice, 1)
        seen = model.observe(
            seen,
            lattice,
            jnp.zeros(1),
            code,
            Outcome(jnp.full(1, 0.25), -1.0, jnp.array(False), False, False),
        )
        return model.forecast(
            model.observe(seen, lattice, jnp.full(1, 0.75), code, last), lattice, code[None]
        )

    known = forecast(Outcome(jnp.ones(1), 9.0, terminated, True, False))
    np.testing.assert_allclose(known.ending[np.array([1, 4])], [0, terminated], atol=1e-3)
    np.testing.assert_allclose(known.effects[-1, 0, 3], -1 if terminated else 9, atol=0.1)
    np.testing.assert_allclose(known.prize[4], 10 * terminated, atol=1e-2)


@pytest.mark.parametrize("hold", [1, 2])
def test_value_iteration_solves_a_corridor(hold):
    lattice, critic = Lattice(9, 1, 0), ValueIteration(gamma=1.0, hold=hold, curiosity=0.0)
    effects = jnp.array([[-1 / 8, 1 / 8], [-1, -1]])[..., None] * jnp.ones(9)
    forecast = Forecast(effects, jnp.ones(9), jnp.zeros(9).at[8].set(1), jnp.zeros(9))
    plan = jax.jit(lambda: critic.improve(critic.init(lattice, 2), lattice, forecast, 0))()
    np.testing.assert_allclose(plan.values[::2], [-8, -6, -4, -2, 0], atol=1e-4)
    assert (plan.action_values[1, 1:-1] > plan.action_values[0, 1:-1]).all()


def test_coordinates_turn_pairs_into_angles_and_back():
    coordinates, point = Coordinates(angles=2, reach=(1, 1, 0.5, 1)), jnp.array([3.0, -1.0, 2.0, -5.0])
    np.testing.assert_allclose(coordinates.read(coordinates.observation(point)), point, atol=1e-6)
    np.testing.assert_allclose(
        coordinates.box(Acrobot().spaces.observations).high, np.pi * np.array([1, 1, 2, 9])
    )


@pytest.mark.parametrize(
    ("agent", "spaces", "message"),
    [
        (Planner(), Pendulum().spaces, "needs discrete actions"),
        (PlanningActorCritic(), MountainCar().spaces, "needs continuous actions"),
        (Planner(), Spaces(Box((0.0,) * 20, (1.0,) * 20), 2), "20 observations"),
        (Planner(nodes=3), MountainCar().spaces, "nodes must be at least 4"),
        (Planner(coordinates=Coordinates(angles=2)), MountainCar().spaces, "angles must be at most 1"),
        (Planner(coordinates=Coordinates(reach=(1.0,))), MountainCar().spaces, "reach must have 2 values"),
        (PlanningActorCritic(), Spaces(Box((0.0,), (1.0,)), Box((0.0,) * 7, (1.0,) * 7)), "actions"),
    ],
)
def test_unsuitable_tasks_are_refused_by_name(agent, spaces, message):
    with pytest.raises(UsageError, match=message):
        jax.eval_shape(lambda key: agent.init(key, spaces), jax.random.key(0))
