"""The adaptive learner, refinement and inspection. Most tests share one shape, and so one compilation."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import make_friedman1

from lwr_jax import lwr
from lwr_jax.errors import UsageError
from lwr_jax.lwr import cross, online, own_error, units
from lwr_jax.reference import adaptive as reference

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
    assert error(trained) < 0.006
    assert 0.9 < np.mean(np.abs(lwr.predict(trained, xs) - ys) < 1.96 * lwr.deviation(trained, xs)) < 0.98
    assert_sound(trained)


def test_a_full_model_says_so_and_follows_a_shift(trained):
    state, info = lwr.fit(CONFIG, trained, *samples(2, cross.PAPER_SHIFT))
    assert info.full.any()
    assert error(state, cross.PAPER_SHIFT) < 1.5 * error(trained)


@pytest.mark.parametrize("changed", [False, True])
def test_only_a_changed_target_cuts_the_window_of_rehearsal(trained, changed):
    xs, ys = samples(2)
    state = learn(trained, (xs[:500], ys[:500] + 0.1 * changed))
    assert state.learner.change.window < 500 if changed else state.learner.change.window > 5000


def path(seed, rows, step):
    """A smooth path through two inputs, which takes a few hundred steps of 0.02 to return."""
    rate, phase = np.random.default_rng(seed).uniform([[[0.5]], [[0]]], [[[3]], [[6.3]]], (2, 2, 2))
    return 0.5 * np.sin(rate * step * np.arange(rows)[:, None, None] + phase).sum(-1)


@pytest.mark.slow
@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("rate", [1, 10])
def test_stored_rows_are_outdated_only_by_a_change_along_a_path(changed, rate):
    later, end, errors = np.arange(14_000 * rate) > 8000 * rate, 12_000 * rate, []
    for seed in range(3):
        xs = path(seed, len(later), 0.02 / rate)
        level = np.sin(3 * xs[:, 0] + changed * later) * np.cos(2 * xs[:, 1])
        ys = level + 0.03 * np.random.default_rng(seed).normal(size=len(xs))
        state = learn(lwr.empty(CONFIG, 2), (xs[:end], ys[:end]))
        assert (state.learner.change.outdated_at > 0) == changed
        errors.append(np.square(lwr.predict(state, xs[end:]) - level[end:]).mean() / level.var())
    assert np.median(errors) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_fields_narrow_along_an_input_with_fine_detail(seed):
    rng = np.random.default_rng(seed)
    level, other = rng.integers(0, 40, ROWS), rng.normal(size=ROWS)
    batch = np.stack([other, level], 1), other + 0.5 * rng.normal(size=40)[level]
    assert np.mean(np.square(lwr.predict(learn(lwr.empty(CONFIG, 2), batch), batch[0]) - batch[1])) < 0.025


def test_a_negated_target_is_relearnt(trained):
    xs, ys = samples(2)
    state = learn(trained, (xs, -ys))
    assert cross.normalized_error(-lwr.predict(state, cross.grid()), cross.cross(cross.grid())) < 0.05


def test_a_unit_added_nearby_starts_from_the_slopes_already_learnt():
    xs, _ = samples(0)
    slopes, beyond = np.array([2.0, -3.0]), np.array([[3.6, 0.0], [3.7, 0.1]])
    before = learn(lwr.empty(CONFIG, 2), (xs, xs @ slopes + np.sin(6 * xs[:, 0]) * np.sin(6 * xs[:, 1])))
    state = learn(lwr.with_capacity(before, 256), (beyond, beyond @ slopes))
    models = lwr.local_models(state)
    np.testing.assert_allclose(models.slopes[models.centers[:, 0] > 3], [slopes], atol=1)


@pytest.mark.slow
def test_a_few_relevant_inputs_are_found_among_many():
    xs, ys = make_friedman1(6000, 24, noise=1, random_state=0)
    state = learn(lwr.empty(CONFIG, 24), (xs[:5000], ys[:5000]))
    assert np.mean(np.square(lwr.predict(state, xs[5000:]) - ys[5000:])) < 0.13 * ys.var()  # Linear: 0.29.


def test_units_that_a_linear_target_does_not_need_are_pruned():
    xs, _ = samples(2)
    paper = lwr.Config(units=64, width=0.7)
    grid, _ = lwr.fit(paper, lwr.init(jax.random.key(0), paper, cross.LOW, cross.HIGH), xs, xs[:, 0])
    state = learn(grid, *[(xs, xs[:, 0])] * 8)
    assert state.active.sum() < 32
    assert np.mean(np.square(lwr.predict(state, xs) - xs[:, 0])) < 1e-6


def test_every_sorted_stream_is_fitted_on_all_its_rows():
    for seed in range(15):
        xs, _ = samples(seed)
        xs = xs[np.argsort(xs[:, 0])]
        ys = np.sin(6 * xs[:, 0]) + xs[:, 1]
        state, info = lwr.fit(CONFIG, lwr.empty(CONFIG, 2), xs, ys)
        assert np.square(info.prediction - ys)[-500:].mean() / ys.var() < 0.01
        assert np.square(lwr.predict(state, xs) - ys).mean() / ys.var() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_sweep_far_longer_than_the_store_is_fitted_on_all_its_rows(noise):
    rng = np.random.default_rng(0)
    xs = np.stack([np.linspace(-1, 1, 80_000), rng.uniform(-1, 1, 80_000)], 1)
    for ys, most in (
        (np.sin(6 * xs[:, 0]) + xs[:, 1], 0.005),
        (np.sin(4 * (xs[:, 0] + 1) ** 2) * xs[:, 1], 0.1),
    ):
        state = learn(lwr.empty(CONFIG, 2), (xs, ys + noise * rng.normal(size=len(xs))))
        assert np.square(lwr.predict(state, xs) - ys).mean() < most * ys.var()


def beside_the_reference(xs, ys):
    """Learn in float64, and check each 100 rows against the reference. Gives the reference."""
    config = lwr.Adaptive(capacity=8, stored_rows=256)
    values = dataclasses.asdict(config)
    plain = reference.Adaptive(
        reference.Settings(**values.pop("fields"), **values.pop("growing"), **values), 2
    )
    with jax.enable_x64(True):
        state = lwr.empty(config, 2)
        for rows in np.arange(len(xs)).reshape(-1, 100):
            state, _ = lwr.fit(config, state, xs[rows], ys[rows])
            plain.fit(xs[rows], ys[rows])
            np.testing.assert_allclose(lwr.predict(state, xs[rows]), plain.predict(xs[rows]), atol=1e-6)
    assert state.active.all()
    return plain


def test_float64_follows_the_reference():
    """The stream has a wild first row, a slow stretch, a shift and a far region, and fills the store."""
    rng = np.random.default_rng(0)
    xs = rng.uniform(-1, 1, (900, 2))
    xs[0], xs[300:450], xs[800:] = 1e6, xs[300] + np.cumsum(0.004 * xs[300:450], 0), xs[800:] + 9
    ys = np.sin(3 * xs[:, 0] + 0.5 * (np.arange(900) > 600)) * np.cos(xs[:, 1]) + 0.05 * rng.normal(size=900)
    beside_the_reference(xs, ys)


def test_float64_follows_the_reference_through_fine_detail():
    xs = np.random.default_rng(1).uniform(-1, 1, (700, 2))
    assert beside_the_reference(xs, xs[:, 0] + np.sin(25 * xs[:, 1])).detail.max() > reference.CONVINCING


def test_float64_follows_the_reference_through_a_change_along_a_path():
    xs = path(1, 800, 0.05)
    ys = np.sin(2 * xs[:, 0]) + xs[:, 1] * np.where(np.arange(800) > 500, -1, 1)
    assert beside_the_reference(xs, ys).outdated_at > 0


def test_the_rate_of_rows_hardly_matters():
    time = np.linspace(0, 150, 60_000)
    xs = np.stack([np.sin(time), np.sin(2**0.5 * time)], 1)
    noisy = np.asarray(cross.cross(xs)) + 0.1 * np.random.default_rng(0).normal(size=(9, len(xs)))
    slow, fast = (
        np.median([error(learn(lwr.empty(CONFIG, 2), (xs[::step], ys[::step]))) for ys in noisy])
        for step in (10, 1)
    )
    assert fast < 1.5 * slow < 0.05


def test_a_stream_that_begins_at_rest_finds_its_scale():
    rest = 1e-3 * np.random.default_rng(0).normal(size=(3, ROWS))
    assert error(learn(lwr.empty(CONFIG, 2), (rest[:2].T, 1.25 + rest[2]), samples(0), samples(1))) < 0.03


@pytest.mark.parametrize("distance", [10, 1000])
def test_a_distant_region_leaves_a_learnt_one_alone(trained, distance):
    shift, errors = np.array([distance, 0]), []
    for xs, ys in map(samples, range(2, 7)):
        state = learn(lwr.with_capacity(trained, 256), (xs + shift, ys))
        assert np.square(lwr.predict(state, xs + shift) - cross.cross(xs)).mean() < 0.005
        errors.append(error(state))
    assert np.median(errors) < 1.5 * error(trained) and max(errors) < 2 * error(trained)


def test_known_ranges_fix_the_scale():
    state = learn(lwr.empty(CONFIG, 2, low=[-1, -4], high=[1, 8]), samples(0))
    np.testing.assert_allclose(state.inputs, [[0, 2], np.array([2, 12]) / 12**0.5], rtol=1e-6)
    np.testing.assert_array_equal(state.learner.spread.deviation[:2], state.inputs.scale)
    assert error(state) < 0.02
    for bounds, named in (({"low": [0, 0]}, "both"), ({"low": [0], "high": [1]}, "2 values")):
        with pytest.raises(UsageError, match=named):
            lwr.empty(CONFIG, 2, **bounds)


def test_intervals_follow_the_noise_and_widen_away_from_the_data():
    covered, widths = [], []
    for seed in range(0, 16, 2):
        (xs, _), (fresh, _), rng = samples(seed), samples(seed + 1), np.random.default_rng(seed)
        ys, targets = (x[:, 1] ** 2 + (0.27 + 0.25 * x[:, 0]) * rng.normal(size=ROWS) for x in (xs, fresh))
        state = learn(lwr.empty(CONFIG, 2), (xs, ys))
        near, far = (
            np.abs(lwr.predict(state, x) - targets) / lwr.deviation(state, x) < 1.96
            for x in (fresh, fresh + 8)
        )
        quarters = [np.floor(2 * fresh[:, 0] + 2) == quarter for quarter in range(4)]
        covered.append([near[quarter].mean() for quarter in quarters])
        widths.append([lwr.deviation(state, fresh)[quarter].mean() for quarter in quarters])
        assert widths[-1][3] > 2 * widths[-1][0]
        assert far.mean() > 0.85
    assert all(0.9 < share < 0.98 for share in np.mean(covered, 0))
    assert (np.diff(np.mean(widths, 0)) > 0).all()


def test_intervals_hold_just_outside_the_data():
    (xs, _), beyond = samples(0), samples(1)[0] * [1, 0.25] + [0, 1.75]
    ys, targets = (np.sin(3 * x[:, 0]) * np.cos(3 * x[:, 1]) for x in (xs, beyond))
    state = learn(lwr.empty(CONFIG, 2), (xs, ys + 0.1 * np.random.default_rng(0).normal(size=ROWS)))
    assert np.mean(np.abs(lwr.predict(state, beyond) - targets) < 1.96 * lwr.deviation(state, beyond)) > 0.85


def test_wild_targets_and_a_wild_first_row_do_no_lasting_harm(trained):
    first, second = samples(0), samples(1)
    first[0][0], first[1][0], first[1][100::100], second[1][::1000] = 1e9, -1e9, 9999, -1e30
    assert error(learn(lwr.empty(CONFIG, 2), first, second)) < 2 * error(trained)


def test_the_adaptive_learner_goes_on_from_the_papers_model():
    paper = lwr.Config(units=64)
    start, _ = lwr.fit(paper, lwr.init(jax.random.key(0), paper, cross.LOW, cross.HIGH), *samples(0))
    assert error(learn(start, samples(1))) < error(start)


def test_local_models_and_relevance_are_in_the_callers_units():
    xs, _ = samples(0)
    xs = xs * [100, 0.01] + [5000, 0]
    state = learn(lwr.empty(CONFIG, 2), (xs, 3 * xs[:, 0] + 1e6 * xs[:, 1] ** 2))
    units, offset = lwr.local_models(state), xs[:50, None] - lwr.local_models(state).centers
    weight = np.exp(-0.5 * np.einsum("rki,kij,rkj->rk", offset, units.metrics, offset))
    by_hand = (weight * (units.values + (offset * units.slopes).sum(-1))).sum(1) / weight.sum(1)
    np.testing.assert_allclose(by_hand, lwr.predict(state, xs[:50]), rtol=1e-5)
    np.testing.assert_allclose(lwr.relevance(state, xs), [300 / 3**0.5, 200 / 3], rtol=0.1)


def test_a_long_fit_shows_progress_and_can_be_stopped_between_blocks(trained, capsys, monkeypatch):
    xs, ys = (np.tile(array.T, 10).T for array in samples(2))
    lwr.fit(CONFIG, trained, xs, ys, progress=True)
    assert "50000/50000" in capsys.readouterr().err
    counts = []
    monkeypatch.setattr(online.tqdm, "update", lambda _, count: counts.append(count))
    lwr.fit(CONFIG, trained, xs, ys)
    assert sum(counts) == 50_000 > 3 * max(counts)


def test_a_batch_of_streams_selects_no_large_array(trained):
    """On an accelerator each select of the rehearsal store or of a unit's matrices would move all of it."""
    states = jax.tree.map(lambda array: np.stack([array] * 7), trained)
    lowered = jax.jit(jax.vmap(lwr.update, (None, 0, 0, 0))).lower(
        CONFIG, states, np.zeros((7, 2)), np.zeros(7)
    )
    selects = [line for line in lowered.as_text().splitlines() if "stablehlo.select" in line]
    assert any("7x64xf32" in line for line in selects)
    for shape in ("32x3x128", "32x128", "3x3x64", "2x2x64"):
        assert not any(f"7x{shape}x" in line for line in selects)


def test_a_small_model_stays_one_kernel_under_a_callers_jit(trained):
    if jax.default_backend() == "cpu":
        assert "xla_cpu_small_call" in jax.jit(lwr.fit).lower(CONFIG, trained, *samples(0)).as_text()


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
    step = own_error.descent(share, miss(metric, offset), 1 - local, 1.0)
    assert abs(miss(own_error.reshape(rule, metric, offset, (offset**2).sum(0), step), offset)) < abs(
        miss(metric, offset)
    )
    assert abs(miss(metric, offset - own_error.displacement(rule, offset, step))) < abs(miss(metric, offset))


def test_refinement_improves_the_model_and_updates_go_on(trained):
    xs, ys = map(np.concatenate, zip(samples(0), samples(1), strict=True))
    xs[0] = np.nan
    refined = lwr.refine(lwr.Refinement(), trained, xs, ys)
    assert error(refined) < 0.004
    assert_sound(refined)
    assert not refined.learner.store.error.any()  # They were those of another model.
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
