import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax import UsageError
from lwr_jax.envs import Parking, parking_geometry
from lwr_jax.presets import PRESETS
from lwr_jax.reference import parking as reference

KEY, DOWN = jax.random.key(0), -math.pi / 2
TASKS = {name: PRESETS[name].task for name in ("parking-fixed", "parking", "parking-any-heading")}


@jax.jit
def step_from(task, poses, actions):
    return jax.vmap(lambda pose, action: task.step(task.start_at(pose)[0], action, KEY))(poses, actions)


def starts(task, count):
    return jax.jit(jax.vmap(task.reset))(jax.random.split(KEY, count))


def random_poses(garage_x):
    """All over the lot, and crowded in and before the garage."""
    random = np.random.default_rng(0)
    anywhere = random.uniform((-12, -16, -7), (12, 5, 7), (1500, 3))
    near = random.uniform((garage_x - 0.8, -2, DOWN - 0.3), (garage_x + 0.8, 4.5, DOWN + 0.3), (1500, 3))
    return np.concatenate([anywhere, near])


@pytest.mark.parametrize(("x64", "error"), [(True, 1e-11), (False, 1e-4)])
@pytest.mark.parametrize(
    ("task", "lot"),
    [
        (TASKS["parking"], reference.Lot()),
        (TASKS["parking-any-heading"].replace(garage_x=8.0), reference.Lot(8.0, 5.0, 0.5)),
    ],
)
def test_steps_match_the_reference(task, lot, x64, error):
    poses = random_poses(lot.garage_x)
    actions = np.random.default_rng(1).uniform(-1.5, 1.5, (len(poses), 2))
    actions[::10, 0] = actions[::7, 1] = 0
    with jax.enable_x64(x64):
        state, outcome = jax.device_get(step_from(task, poses, actions))
    results = [lot.step(pose, *action) for pose, action in zip(poses.tolist(), actions.tolist(), strict=True)]
    pose, observation, reward, collided, parked = map(np.array, zip(*results, strict=True))
    for ours, theirs in [(state.pose, pose), (outcome.observation, observation), (outcome.reward, reward)]:
        np.testing.assert_allclose(ours, theirs, atol=error)
    np.testing.assert_array_equal(outcome.terminated, collided | parked)
    np.testing.assert_array_equal(outcome.success, parked)
    assert min(collided.sum(), parked.sum(), (~collided & ~parked).sum()) > 40


def test_steps_worked_out_by_hand():
    poses = [(0, 3, DOWN), (0, 4, DOWN), (0, 1, -DOWN), (0, -8, 0), (2, -0.5, DOWN / 2 + math.pi)]
    actions = [(-1, 0), (-1, 0), (1, 0), (1, 9), (1, 0)]
    state, outcome = step_from(Parking(), np.array(poses, float), np.array(actions, float))
    # Parks; hits the back wall; stands in the garage nose first; turns; has the mouth's corner inside it.
    assert outcome.terminated.tolist() == [True, True, False, False, True]
    assert outcome.success.tolist() == [True, False, False, False, False]
    np.testing.assert_allclose(outcome.reward[0], 0.5 - 0.05 + 1, rtol=1e-6)
    front_left_to_garage = np.hypot([0.6, 2.4, 2.4, 0.6], [0.25, 0.25, 4.75, 4.75])
    np.testing.assert_allclose(outcome.observation[0, :4], front_left_to_garage, rtol=1e-5)
    radius = 2.5 / math.tan(math.radians(35))
    turn = 0.5 / radius
    on_the_circle = (radius * math.sin(turn), radius * (1 - math.cos(turn)) - 8, turn)
    np.testing.assert_allclose(state.pose[3], on_the_circle, rtol=1e-5)
    assert outcome.observation[3, 16:].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "low", "high", "limit"),
    [
        ("parking-fixed", (4, -7, -60), (4, -7, -60), 80),
        ("parking", (-4, -10, -120), (4, -7, -60), 80),
        ("parking-any-heading", (-6, -10, -270), (6, -5, 90), 120),
    ],
)
def test_starts_and_step_limits(name, low, high, limit):
    task = TASKS[name]
    state, observation = starts(task, 4000)
    poses = np.array(state.pose) * (1, 1, 180 / math.pi)
    slack = 0.005 * np.subtract(high, low) + 1e-4
    assert (np.abs(poses.min(0) - low) < slack).all() and (np.abs(poses.max(0) - high) < slack).all()
    assert not observation[:, 16:].any()
    for steps in (limit - 1, limit):
        before = task.reset(KEY)[0]._replace(steps=jnp.int32(steps - 1))
        outcome = jax.jit(Parking.step)(task, before, jnp.zeros(2), KEY)[1]
        assert outcome.truncated == (steps == limit) and not outcome.terminated


def test_the_distances_determine_the_pose():
    poses = random_poses(8.0)
    distances = np.array([reference.Lot(8.0).observe(pose)[:16] for pose in poses])
    x, y, heading = jax.jit(jax.vmap(parking_geometry.locate))(distances)
    np.testing.assert_allclose(np.stack([x + 8, y], 1), poses[:, :2], atol=1e-4)
    np.testing.assert_allclose(np.exp(1j * (heading + DOWN)), np.exp(1j * poses[:, 2]), atol=1e-4)


def scripted_driver(task, world, observation):
    """Pull forward onto the garage's centre line, then reverse along it. It makes one attempt."""

    def one_step(carry, _):
        world, observation, reversing, ended, parked = carry
        x, y, heading = parking_geometry.locate(observation[:16])
        nose = y - parking_geometry.FRONT * jnp.cos(heading)
        reversing |= (jnp.abs(heading) < 0.2) & (jnp.abs(x) < -0.25 * y) | (nose < -15)
        motion = jnp.where(reversing, -1.0, 1.0)
        wanted = jnp.clip(-motion * jnp.arctan(0.6 * x), -1.3, 1.3)
        world, outcome = task.step(world, jnp.stack([motion, 6 * motion * (wanted - heading)]), KEY)
        parked |= outcome.success & ~ended
        return (world, outcome.observation, reversing, ended | outcome.terminated, parked), None

    no = jnp.array(False)
    return jax.lax.scan(one_step, (world, observation, no, no, no), length=task.max_steps)[0][-1]


@pytest.mark.parametrize(("name", "share"), list(zip(TASKS, [1, 0.95, 0.7], strict=True)))
def test_a_scripted_driver_can_park(name, share):
    parked = jax.jit(jax.vmap(scripted_driver, (None, 0, 0)))(TASKS[name], *starts(TASKS[name], 300))
    assert np.mean(np.asarray(parked)) >= share


@pytest.mark.parametrize("bad", [{"garage_x": 11}, {"start_x": 9}, {"start_y": -1}, {"spread_heading": 181}])
def test_a_garage_or_start_outside_the_lot_is_refused(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        Parking(**bad).validated()
