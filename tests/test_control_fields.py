import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.agents.values import AdaptiveModels, BlendedModels, Lesson
from lwr_jax.envs import Box

POINTS = np.random.default_rng(0).uniform(size=(6000, 1)).astype(np.float32)


def taught(values, function, points=POINTS):
    """The state after one-step lessons on `function`, and the error of each prediction made before one."""

    def teach(state, point):
        code = values.encode(state, point)
        expected, target = values.values(state, code)[1], function(point[0])
        return values.learn(state, Lesson(code, jnp.int32(1), expected, target, 0.5)), target - expected

    start = values.init(jax.random.key(0), Box((0.0,), (1.0,)), 2)
    return jax.lax.scan(teach, start, jnp.asarray(points, float))


def bump(x):
    return 10 * jnp.exp(-100 * (x - 0.4) ** 2)


def test_with_every_rule_off_it_is_plain_sarsa_lambda():
    with jax.enable_x64(True):
        adaptive = taught(AdaptiveModels(units=5, spare=3, reshape=False, grow=False, prune=False), bump)[1]
        np.testing.assert_allclose(adaptive, taught(BlendedModels(units=5), bump)[1], atol=1e-9)


def test_growth_and_the_own_error_rule_each_fit_what_a_coarse_grid_cannot():
    fixed = AdaptiveModels(units=4, trace_decay=0.0, reshape=False, grow=False, prune=False)
    variants = (fixed, fixed.replace(reshape=True), fixed.replace(grow=True, spare=12))
    results = [taught(values, bump) for values in variants]
    still, reshaped, grown = (np.square(errors[-1000:]).mean() for _, errors in results)
    assert reshaped < still / 2
    assert grown < still / 4
    assert (results[1][0].fields.metric > 0).all()
    assert results[2][0].active.sum() > 4


def test_pruning_thins_a_grid_that_is_finer_than_a_noisy_target_needs():
    values = AdaptiveModels(alpha=0.02, units=16, width=1.0, trace_decay=0.0, reshape=False, grow=False)
    state, errors = taught(values, lambda x: x + jnp.sin(1e4 * x))
    assert 1 <= state.active.sum() < 10
    assert np.square(errors[-1000:]).mean() < 0.6
