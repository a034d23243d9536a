"""The paper's kernels against the NumPy reference, and under a caller's transformations."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax import lwr
from lwr_jax.errors import UsageError
from lwr_jax.lwr import cross, rules, units
from lwr_jax.reference.regression import Regression, Settings

KEY = jax.random.key(0)


def start(config, inputs=2, key=KEY, outputs=None):
    return lwr.init(key, config, -np.ones(inputs), np.ones(inputs), outputs)


def samples(count, inputs=2, seed=0):
    rng = np.random.default_rng(seed)
    xs = rng.uniform(-1, 1, (count, inputs))
    return xs, np.sin(3 * xs[:, 0]) * xs[:, -1] + 0.1 * rng.normal(size=count)


def reference_for(config, state):
    settings = Settings(**{field.name: getattr(config, field.name) for field in dataclasses.fields(Settings)})
    return Regression(settings, state.centers.T, np.moveaxis(state.metric, -1, 0))


def assert_same(first, second, tolerance=0.0):
    for a, b in zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("inputs", "config"),
    [
        (2, lwr.Config()),
        (2, lwr.Config(placement="random", rule="delta", center_rate=0.1, metric_rate=0.03)),
        (2, lwr.Config(adapt=False, forgetting=1.0)),
        (1, lwr.Config(units=3, ranked=5)),
        (12, lwr.Config(units=10, placement="random", width=1.0)),
    ],
)
def test_float64_follows_the_reference(inputs, config):
    xs, ys = samples(2000, inputs)
    with jax.enable_x64(True):
        state = start(config, inputs)
        reference = reference_for(config, state)
        state, _ = lwr.fit(config, state, xs, ys)
        predictions = lwr.predict(state, xs)
    reference.fit(xs, ys)
    assert predictions.dtype == np.float64
    assert_same(predictions, reference.predict(xs), 1e-9)
    root = np.asarray(state.covariance_root)
    ours = [np.moveaxis(np.asarray(array), -1, 0) for array in state[:3]] + [
        np.einsum("ilk,jlk->kij", root, root)
    ]
    assert_same(
        ours, [reference.centers, reference.metric, reference.coefficients, reference.covariance], 1e-9
    )


# Rounding can swap two nearly equal errors in eq. 7's ranking, which moves a field by a whole step.
@pytest.mark.parametrize(("config", "tolerance"), [(lwr.Config(adapt=False), 1e-4), (lwr.Config(), 5e-3)])
def test_float32_follows_the_reference(config, tolerance):
    xs, ys = samples(1000)
    state = start(config)
    reference = reference_for(config, state)
    reference.fit(xs, ys)
    predictions = lwr.predict(lwr.fit(config, state, xs, ys)[0], xs)
    assert predictions.dtype == np.float32
    np.testing.assert_allclose(predictions, reference.predict(xs), atol=tolerance)


def test_learns_the_cross_function():
    config = lwr.Config()
    state, _ = lwr.fit(config, start(config), *cross.samples(KEY, 10_000))
    assert cross.normalized_error(lwr.predict(state, cross.grid()), cross.cross(cross.grid())) < 0.025


def test_scanned_fit_equals_single_updates():
    config, (xs, ys) = lwr.Config(), samples(100)
    scanned, info = lwr.fit(config, start(config), xs, ys)
    state, update = start(config), jax.jit(lwr.update)
    for x, y, prediction in zip(xs, ys, np.asarray(info.prediction), strict=True):
        assert_same(lwr.predict(state, x), prediction, 1e-4)
        state, _ = update(config, state, x, y)
    assert_same(state, scanned, 1e-3)


# The larger model takes the path for arrays that XLA would hand to a library.
@pytest.mark.parametrize("count", [441, 484])
def test_seeds_and_settings_batch_under_a_callers_jit(count):
    config, (xs, ys) = lwr.Config(units=count, placement="random"), samples(100)

    def run(key, forgetting):
        own = config.replace(forgetting=forgetting)
        return lwr.predict(lwr.fit(own, start(own, key=key), xs, ys)[0], xs)

    keys, rates = jax.random.split(KEY, 2), jnp.array([0.99, 1.0])
    assert_same(jax.jit(jax.vmap(run))(keys, rates)[1], run(keys[1], 1.0), 1e-3)


def test_gradient_through_learning_matches_finite_differences():
    xs, ys = samples(60)
    with jax.enable_x64(True):
        config = lwr.Config(units=9)
        state = start(config)

        def loss(rates):
            own = config.replace(forgetting=rates[0], center_rate=rates[1], metric_rate=rates[2])
            return jnp.square(lwr.predict(lwr.fit(own, state, xs, ys)[0], xs) - ys).mean()

        rates = np.array([0.98, 0.05, 0.02])
        expected = [(loss(rates + step) - loss(rates - step)) / 2e-7 for step in 1e-7 * np.eye(3)]
        np.testing.assert_allclose(jax.jit(jax.grad(loss))(rates), expected, rtol=1e-4)


def test_outputs_learn_as_separate_models_when_fields_are_fixed():
    config, (xs, ys) = lwr.Config(adapt=False), samples(300)
    both, _ = lwr.fit(config, start(config, outputs=2), xs, np.stack([xs[:, 0], ys], 1))
    single, _ = lwr.fit(config, start(config), xs, ys)
    assert_same(lwr.predict(both, xs)[:, 1], lwr.predict(single, xs), 1e-4)


def test_bad_and_weightless_samples_change_nothing():
    config, (xs, ys) = lwr.Config(), samples(100)
    state, _ = lwr.fit(config, start(config), xs, ys)
    weights = np.zeros(100)
    xs[0, 1], ys[1], weights[:4] = np.nan, np.inf, (1, 1, -1, np.nan)
    after, info = lwr.fit(config, state, xs, ys, weights)
    assert_same(after, state)
    assert list(np.flatnonzero(info.skipped)) == [0, 1, 2, 3]


def test_updates_and_fits_outside_jit_compile_once(caplog):
    config, (xs, ys) = lwr.Config(), samples(100)
    state, _ = lwr.fit(config, lwr.update(config, start(config), xs[0], ys[0])[0], xs, ys)
    with jax.log_compiles():
        for rows in range(1, 4):
            state, _ = lwr.update(config.replace(forgetting=1 - rows / 100), state, xs[rows], ys[rows])
            state, _ = lwr.fit(config, state, xs[:rows], ys[:rows])
    assert "Compiling" not in caplog.text


def test_the_papers_model_holds_nothing_of_another_learner():
    assert start(lwr.Config()).learner is None


def test_divergence_is_flagged():
    config = lwr.Config(rule="delta", alpha=50.0)
    _, info = lwr.fit(config, start(config), *samples(1000))
    assert not info.diverged[0]
    assert info.diverged[-1]


def test_eq_7_scales_distances_by_rank_and_keeps_the_metric_definite():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(3, 3, 6))
    metric = jnp.asarray(np.einsum("ilk,jlk->ijk", factor, factor))
    offset = jnp.asarray(rng.normal(size=(3, 6)))
    before = units.squared_distances(metric, offset)
    error = before.max() - before
    after = rules.reshape_fields(metric, offset, rules.most_active(before, 3), error, 0.5)
    ratio = (units.squared_distances(after, offset) / before)[np.argsort(before)]
    np.testing.assert_allclose(ratio, [1.5, 1, 1 / 1.5, 1, 1, 1], rtol=1e-4)
    assert np.linalg.eigvalsh(np.moveaxis(after, -1, 0)).min() > 0


def test_a_sample_on_a_centre_is_harmless():
    config = lwr.Config()
    state, _ = lwr.fit(config, start(config), *samples(100))
    state, _ = lwr.fit(config, state, np.tile(state.centers[:, 24], (100, 1)), np.linspace(-5, 5, 100))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: start(lwr.Config(units=50)), "49 or 64"),
        (lambda: start(lwr.Config(forgetting=1.5)), "forgetting"),
        (lambda: lwr.init(KEY, lwr.Config(), [1, 0], [0, 1]), "low at most high"),
        (lambda: lwr.init(KEY, lwr.Config(), [0, 0], [1]), "one bound per input"),
        (lambda: lwr.update(lwr.Config(rule="Delta"), start(lwr.Config()), [0, 0], 0), "rule must be one of"),
        (lambda: lwr.fit(lwr.Config(alpha=-1.0), start(lwr.Config()), [[0, 0]], [0]), "alpha"),
        (
            lambda: lwr.update(lwr.Refinement(), start(lwr.Config()), [0, 0], 0),
            "lwr.Config or an lwr.Adaptive",
        ),
        (lambda: start(lwr.Config(placement="random"), 5000), "at most 512 inputs"),
        (lambda: start(lwr.Config(placement="random", units=2**20), 100), "at most 26314 units"),
        (lambda: lwr.predict(start(lwr.Config()), np.zeros((4, 3))), "2 inputs"),
        (lambda: lwr.fit(lwr.Config(), start(lwr.Config()), np.zeros((4, 2)), np.zeros(5)), "targets"),
    ],
)
def test_impossible_requests_are_named(call, named):
    with pytest.raises(UsageError, match=named):
        call()


@pytest.mark.parametrize(("inputs", "count"), [(3, 8), (4, 64), (11, 32), (11, 33), (33, 8)])
def test_every_way_of_summing_over_inputs_gives_the_quadratic_form(inputs, count):
    rng = np.random.default_rng(0)
    metric, offset = rng.normal(size=(inputs, inputs, count)), rng.normal(size=(inputs, count))
    expected = np.einsum("iju,iu,ju->u", metric, offset, offset)
    np.testing.assert_allclose(jax.jit(units.squared_distances)(metric, offset), expected, atol=1e-4)


@pytest.mark.parametrize("query", [lwr.predict, lwr.deviation, lwr.coverage, lwr.jacobian])
def test_queries_are_one_cpu_kernel_and_survive_a_callers_jit(query):
    """The state is small, but the Jacobian of so many outputs has sums that `jit` gives to a library."""
    state, xs = start(lwr.Config(), outputs=25), np.linspace(-1, 1, 8).reshape(4, 2)
    state = state._replace(coefficients=jax.random.normal(KEY, state.coefficients.shape))
    np.testing.assert_allclose(jax.jit(query)(state, xs), query(state, xs), atol=1e-3)
    if jax.default_backend() == "cpu":
        assert "xla_cpu_small_call" in jax.jit(query).lower(start(lwr.Config()), xs).as_text()


def test_a_large_model_is_right_under_a_callers_jit_vmap_and_grad():
    """These are sizes at which jaxlib 0.10.2, left to itself, returns wrong sums."""
    state, xs = start(lwr.Config(units=5000, placement="random"), 8), jax.random.uniform(KEY, (9, 8))
    state = state._replace(coefficients=jax.random.normal(KEY, state.coefficients.shape))
    batched = jax.vmap(lwr.predict, (None, 0))
    np.testing.assert_allclose(jax.jit(batched)(state, xs), lwr.predict(state, xs), atol=1e-4)

    def slope(predict):
        return jax.grad(lambda metric: predict(state._replace(metric=metric), xs).sum())

    in_turn = slope(lwr.predict)(state.metric)
    np.testing.assert_allclose(jax.jit(slope(batched))(state.metric), in_turn, atol=1e-4)
