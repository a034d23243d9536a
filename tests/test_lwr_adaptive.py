"""Growth, the own-error rule, refinement and storage. Most tests share one shape, and so one compilation."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from lwr_jax import lwr
from lwr_jax.errors import UsageError
from lwr_jax.lwr import cross, own_error, units

CONFIG, ROWS = lwr.Adaptive(), 5000


def samples(seed, shift=(0.0, 0.0)):
    return tuple(np.array(array) for array in cross.samples(jax.random.key(seed), ROWS, shift))


def learn(state, *batches):
    for xs, ys in batches:
        state, _ = lwr.fit(CONFIG, state, xs, ys)
    return state


def error(state, shift=(0.0, 0.0)):
    return cross.normalized_error(lwr.predict(state, cross.grid()), cross.cross(cross.grid(), shift))


def assert_sound(state):
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
    root, metric = (
        np.moveaxis(np.asarray(array, float), -1, 0) for array in (state.covariance_root, state.metric)
    )
    assert np.linalg.svd(root, compute_uv=False).min() > 0
    np.linalg.cholesky(metric)


def assert_equal(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


@pytest.fixture(scope="module")
def trained():
    return learn(lwr.empty(CONFIG, 2), samples(0), samples(1))


def test_one_pass_learns_the_cross_function(trained):
    xs, ys = samples(2)
    assert error(trained) < 0.01
    assert trained.active.sum() <= 60
    assert 0.9 < np.mean(np.abs(lwr.predict(trained, xs) - ys) < 1.96 * lwr.deviation(trained, xs)) < 0.98
    assert_sound(trained)


def test_a_full_model_says_so_and_follows_a_shift(trained):
    state, info = lwr.fit(CONFIG, trained, *samples(2, cross.PAPER_SHIFT))
    assert info.full.any()
    assert error(state, cross.PAPER_SHIFT) < 1.5 * error(trained)


def test_units_that_a_linear_target_does_not_need_are_pruned():
    xs, _ = samples(2)
    early, _ = lwr.fit(CONFIG, lwr.empty(CONFIG, 2), xs, xs[:, 0], np.arange(ROWS) < 300)
    state = learn(early, *[(xs, xs[:, 0])] * 8)
    assert state.active.sum() < early.active.sum()
    assert np.mean(np.square(lwr.predict(state, xs) - xs[:, 0])) < 1e-6


def test_a_sorted_stream_is_followed_far_beyond_its_first_bounds():
    ahead, afterwards = [], []
    for seed in range(15):
        xs, _ = samples(seed)
        xs = xs[np.argsort(xs[:, 0])]
        ys = np.sin(6 * xs[:, 0]) + xs[:, 1]
        state, info = lwr.fit(CONFIG, lwr.empty(CONFIG, 2), xs, ys)
        ahead.append(np.square(info.prediction - ys)[-500:].mean() / ys.var())
        afterwards.append(np.square(lwr.predict(state, xs) - ys)[-500:].mean() / ys.var())
    assert max(ahead) < 0.01
    # Rounding decides in which streams later rows spoil earlier ones.
    assert np.median(afterwards) < 0.01


def test_fields_narrow_along_an_input_with_fine_detail():
    rng = np.random.default_rng(0)
    level, other = rng.integers(0, 40, ROWS), rng.normal(size=ROWS)
    batch = np.stack([other, level], 1), other + 0.5 * rng.normal(size=40)[level]
    assert np.mean(np.square(lwr.predict(learn(lwr.empty(CONFIG, 2), batch), batch[0]) - batch[1])) < 0.06


@pytest.mark.parametrize("point", [(0.3, -0.2), (0.0, 0.0), (1e6, -1e6)], ids=["same", "zero", "far"])
@pytest.mark.parametrize("config", [CONFIG, lwr.Config(forgetting=0.99)], ids=["adaptive", "paper"])
def test_a_million_equal_samples_do_no_lasting_harm(config, point):
    state = (
        lwr.empty(config, 2)
        if config is CONFIG
        else lwr.init(jax.random.key(0), config, cross.LOW, cross.HIGH)
    )
    same = np.tile(point, (ROWS, 1)), np.zeros(ROWS)
    for _ in range(200):
        state, _ = lwr.fit(config, state, *same)
    assert_sound(state)
    for seed in range(3):
        state, _ = lwr.fit(config, state, *samples(seed))
    assert error(state) < 0.06


def test_wild_inputs_leave_a_trained_model_alone(trained):
    xs, ys = samples(2)
    xs[::500] *= np.logspace(2, 30, 10)[:, None]
    state = learn(trained, (xs, ys))
    assert_sound(state)
    assert error(state) < 0.02


def test_bad_and_weightless_samples_change_nothing(trained):
    (xs, ys), weights = samples(2), np.zeros(ROWS)
    xs[0, 0], ys[1], weights[:3] = np.inf, np.nan, (1, 1, -1)
    state, info = lwr.fit(CONFIG, trained, xs, ys, weights)
    assert_equal(state, trained)
    assert list(np.flatnonzero(info.skipped)) == [0, 1, 2]


def test_single_updates_and_batches_of_seeds_equal_the_scan():
    (xs, ys), start = samples(0), lwr.empty(CONFIG, 2)
    expected = lwr.fit(CONFIG, start, xs, ys)[1].prediction[:60]
    update = jax.jit(jax.vmap(lwr.update, (None, 0, None, 0)))
    states = jax.tree.map(lambda array: np.stack([array] * 2), start)
    for x, y, prediction in zip(xs, ys, np.asarray(expected), strict=False):
        states, info = update(CONFIG, states, x, np.array([y, np.nan]))
        np.testing.assert_allclose(info.prediction[0], prediction, atol=2e-3)
    assert states.active.sum(1)[1] == 0


def test_far_queries_are_finite_and_uncovered(trained):
    far = np.array([[1e3, 0], [-1e12, 1e12], [3e38, 3e38]])
    for query in (lwr.predict, lwr.deviation, lwr.jacobian):
        assert np.isfinite(query(trained, far)).all()
    assert not lwr.coverage(trained, far).any()
    assert np.median(lwr.coverage(trained, samples(2)[0][:3])) > 0.1
    assert lwr.deviation(trained, far)[0] > 10 * lwr.deviation(trained, 0 * far)[0]


def test_a_million_queries_need_no_memory_for_each_unit(trained):
    queries = jax.ShapeDtypeStruct((10**6, 2), jnp.float32)
    assert jax.jit(lwr.predict).lower(trained, queries).compile().memory_analysis().temp_size_in_bytes < 2e7


def test_own_error_rule_descends_the_blends_error():
    rng = np.random.default_rng(0)
    offset, local = jnp.asarray(rng.normal(size=(3, 5))), jnp.asarray(rng.normal(size=5))
    metric, rule = jnp.tile(jnp.eye(3)[..., None], 5), own_error.Rule()

    def miss(metric, offset):
        return 1 - (units.shares(units.squared_distances(metric, offset)) * local).sum()

    share = units.shares(units.squared_distances(metric, offset))
    drive = own_error.pressure(share, miss(metric, offset), 1 - local, 1.0)
    assert abs(miss(own_error.reshape(rule, metric, offset, drive), offset)) < abs(miss(metric, offset))
    assert abs(miss(metric, offset - own_error.displacement(rule, offset, drive))) < abs(miss(metric, offset))


def test_refinement_improves_the_model_and_updates_go_on(trained):
    xs, ys = map(np.concatenate, zip(samples(0), samples(1), strict=True))
    xs[0] = np.nan
    refined = lwr.refine(lwr.Refinement(), trained, xs, ys)
    assert error(refined) < 0.004
    assert_sound(refined)
    assert error(learn(refined, samples(2))) < 0.007


def test_refinement_takes_a_line_search_optimiser(trained):
    config, (xs, ys) = lwr.Refinement(steps=10, batch_size=0), samples(0)
    refined = lwr.refine(config, trained, xs, ys, optimizer=optax.lbfgs())
    before, after = (np.mean(np.square(lwr.predict(state, xs) - ys)) for state in (trained, refined))
    assert after < before


def test_saving_between_passes_changes_nothing(trained, tmp_path):
    state, path = lwr.empty(CONFIG, 2), tmp_path / "model"
    for seed in range(2):
        lwr.save(path, state)
        state = learn(lwr.load(path), samples(seed))
    assert_equal(state, trained)


def test_unusable_files_are_refused_by_cause(trained, tmp_path):
    path = tmp_path / "model.npz"
    lwr.save(path, trained)
    arrays, data = dict(np.load(path)), bytearray(path.read_bytes())
    with jax.enable_x64(True), pytest.raises(UsageError, match="float32"):
        lwr.load(path)
    data[data.index(arrays["metric"].tobytes()) + 9] ^= 1
    for damaged, cause in ((data, "CRC"), (data[:500], "zip")):
        path.write_bytes(damaged)
        with pytest.raises(UsageError, match=cause):
            lwr.load(path)
    for change, cause in (({"format_version": 2}, "version 2"), ({"mass": np.zeros(3)}, "mass has shape")):
        np.savez(path, **arrays | change)
        with pytest.raises(UsageError, match=cause):
            lwr.load(path)
