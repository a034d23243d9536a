import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from lwr_jax import UsageError, kfm
from lwr_jax.reference.kfm import Memory

KEY = jax.random.key(0)
SMALL = kfm.Config(rows=6, columns=7)
PAPER = kfm.Config(
    rows=9,
    columns=11,
    tolerance=0.05,
    threshold=0.83,
    fixed_only=False,
    passes=5,
    write_rate=0.6,
    semi_fixing=6.0,
)
KEYS, VALUES = np.arange(12) < 8, np.arange(12) >= 8

recall_each = jax.jit(jax.vmap(kfm.recall, (None, None, 0, None)))
write, store, forget = jax.jit(kfm.write), jax.jit(kfm.store), jax.jit(kfm.forget)


@jax.jit
def write_each(config, state, patterns, strengths):
    return lax.scan(lambda state, sample: kfm.write(config, state, *sample), state, (patterns, strengths))


def pairs(count):
    return np.random.default_rng(0).uniform(-1, 1, (count, 12)).astype(np.float32)


@functools.cache
def holding(count):
    return kfm.fit(SMALL, kfm.init(KEY, SMALL, 12), pairs(count))[0]


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


@pytest.mark.parametrize(("x64", "count", "error"), [(True, 400, 1e-9), (False, 40, 1e-4)])
def test_writing_and_recall_follow_the_papers_plain_loop(x64, count, error):
    random = np.random.default_rng(1)
    patterns = random.uniform(0, 1, (4, 7))[random.integers(4, size=count)] + random.normal(
        0, 0.03, (count, 7)
    )
    strengths = random.normal(0.5, 1.5, count)
    with jax.enable_x64(x64):
        empty = kfm.init(KEY, PAPER, 7)
        state, info = write_each(PAPER, empty, patterns, strengths)
        recalled = recall_each(PAPER, state, patterns, None)
    reference = Memory(np.array(empty.weights, float), columns=11)
    for pattern, strength in zip(patterns, strengths, strict=True):
        reference.write(pattern, strength)
    np.testing.assert_allclose(state.weights, reference.weights, atol=error)
    np.testing.assert_allclose(state.plasticity, reference.plasticity, atol=error)
    np.testing.assert_allclose(recalled.pattern, [reference.recall(x) for x in patterns], atol=error)
    matched = np.asarray(recalled.winners.matched)
    assert np.any(info.stored) and matched.any() and not matched.all()


def test_storing_pairs_one_after_another_loses_none():
    patterns, state = pairs(42), kfm.init(KEY, SMALL, 12)
    for count, pattern in enumerate(patterns, 1):
        state, info = store(SMALL, state, pattern)
        assert info.stored and not info.full
        for known in (KEYS, VALUES):
            recalled = recall_each(SMALL, state, np.where(known, patterns, np.nan), known)
            np.testing.assert_array_equal(recalled.pattern[:count], patterns[:count])
            assert recalled.winners.matched.tolist() == [True] * count + [False] * (42 - count)
    assert state.full
    assert_same(state.fixed, holding(42).fixed)
    np.testing.assert_array_equal(state.weights, holding(42).weights)


def test_the_papers_rule_also_keeps_earlier_pairs():
    config, patterns = kfm.Config(), pairs(30)
    state, info = write_each(config, kfm.init(KEY, config, 12), patterns, np.ones(30))
    assert info.stored.all()
    recalled = recall_each(config, state, patterns * KEYS, KEYS).pattern
    assert np.linalg.norm(recalled - patterns, axis=1).max() <= config.write_radius


def test_similar_patterns_are_stored_side_by_side():
    config, patterns = kfm.Config(), np.random.default_rng(0).uniform(-1, 1, (80, 2))
    _, info = kfm.fit(config, kfm.init(KEY, config, 2), patterns)
    places = np.stack(np.divmod(info.neuron, config.columns), 1)
    apart = [np.linalg.norm(points[:, None] - points, axis=-1).ravel() for points in (patterns, places)]
    assert np.corrcoef(*apart)[0, 1] > 0.5


def test_a_full_map_says_so_and_keeps_what_it_has():
    with pytest.warns(kfm.MapFullWarning, match="3 of 45 patterns"):
        state, info = kfm.fit(SMALL, kfm.init(KEY, SMALL, 12), pairs(45))
    assert info.full.tolist() == (~info.stored).tolist() == [False] * 42 + [True] * 3
    for learn in (store, write):
        after, info = learn(SMALL, state, pairs(45)[-1])
        assert info.full and not info.stored
        assert_same(after, holding(42))
        _, info = learn(SMALL, state, pairs(45)[0])
        assert info.stored and not info.full


def test_a_pattern_takes_one_neuron_however_often_it_is_stored():
    state, info = kfm.fit(SMALL, holding(5), pairs(5) + 0.01)
    assert info.stored.all()
    assert_same(state, holding(5))


def test_several_winners_are_blended_by_their_similarity():
    config = SMALL.replace(similarity="kernel", tolerance=1.0, threshold=0.0)
    state, _ = kfm.fit(config, kfm.init(KEY, config, 2), [[0, 10], [1, 20], [5, 30]])
    queries, known = np.array([[0.25, 0], [3.5, 0]]), np.array([True, False])
    recalled, near, far = recall_each(config, state, queries, known), 1 - 0.25**2, 1 - 0.75**2
    np.testing.assert_allclose(recalled.pattern[:, 1], [(10 * near + 20 * far) / (near + far), 30], rtol=1e-6)
    assert recalled.winners.matched.tolist() == [True, False]
    assert recall_each(config.replace(single_winner=True), state, queries, known).pattern[0, 1] == 10


def test_an_empty_map_and_a_far_query_recall_something_finite_and_no_match():
    for similarity in ("share", "kernel"):
        config = SMALL.replace(similarity=similarity)
        for state, value in [(kfm.init(KEY, config, 12), 0.0), (holding(5), 1e6), (holding(5), 1e30)]:
            pattern, winners = recall_each(config, state, np.full((1, 12), value), None)
            assert np.isfinite(pattern).all() and not winners.matched.any()


def test_forgetting_frees_one_pattern_and_spares_the_rest():
    patterns = pairs(42)
    state, _ = forget(SMALL, holding(42), patterns[7])
    recalled, kept = recall_each(SMALL, state, patterns, KEYS), np.arange(42) != 7
    assert recalled.winners.matched.tolist() == kept.tolist()
    np.testing.assert_array_equal(recalled.pattern[kept], patterns[kept])
    assert store(SMALL, state, pairs(43)[-1])[1].stored


def test_negative_strength_pushes_away_within_the_limit():
    config, patterns = PAPER.replace(passes=60), np.random.default_rng(0).uniform(0, 1, (50, 7))
    state, _ = store(config, kfm.init(KEY, config, 7), patterns[0])
    pushed, _ = write(config, state, patterns[1], -0.05)
    before, after = (np.linalg.norm(np.asarray(s.weights).T - patterns[1], axis=1) for s in (state, pushed))
    assert (after >= before - 1e-6).all() and after.sum() > before.sum() + 0.1
    violent, _ = write_each(config, state, patterns, np.resize([-1e3, 1e6, -1e30], 50))
    assert np.abs(violent.weights).max() == config.weight_limit
    np.testing.assert_array_equal(violent.weights[:, state.fixed], state.weights[:, state.fixed])


def test_semi_fixing_is_eq_10():
    state, neurons = kfm.init(KEY, SMALL, 12), [3, 20, 41]
    places = np.stack(np.divmod(np.arange(42), 7), 1)
    expected = np.tanh(np.linalg.norm(places[:, None] - places[neurons], axis=-1).min(1) / SMALL.semi_fixing)
    one_by_one = functools.reduce(functools.partial(kfm.fix, SMALL), neurons, state)
    for result in (one_by_one, kfm.semi_fix(SMALL, state, np.isin(np.arange(42), neurons))):
        np.testing.assert_allclose(result.plasticity, expected, atol=1e-6)
        assert np.flatnonzero(result.fixed).tolist() == neurons
    assert (kfm.semi_fix(SMALL, one_by_one, np.zeros(42, bool)).plasticity == 1).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_pattern_that_is_not_finite_is_refused_or_skipped(bad):
    patterns = pairs(8)
    patterns[6, 2] = bad
    with pytest.raises(UsageError, match="row 6"):
        kfm.fit(SMALL, holding(5), patterns)
    for learn, *arguments in [(store, patterns[6]), (write, patterns[6]), (write, patterns[7], bad)]:
        state, info = learn(SMALL, holding(5), *arguments)
        assert info.skipped and not info.stored
        assert_same(state, holding(5))


def test_bad_shapes_and_settings_are_named():
    for call, message in [
        (lambda: kfm.recall(SMALL, holding(5), np.zeros(8)), "query must have the map's 12"),
        (lambda: kfm.recall(SMALL, holding(5), np.zeros(12), [True]), "known must"),
        (lambda: kfm.fit(SMALL, holding(5), np.zeros(12)), "patterns must be"),
        (lambda: kfm.store(kfm.Config(), holding(5), np.zeros(12)), "42 neurons"),
        (lambda: kfm.fix(SMALL, holding(5), 42), "neuron must be"),
        (lambda: kfm.init(KEY, SMALL, 0), "components"),
        (lambda: kfm.init(KEY, SMALL.replace(tolerance=0.0), 3), "tolerance"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()


def test_a_batch_of_maps_and_settings_equals_one_at_a_time():
    def learn(key, rate):
        config = SMALL.replace(write_rate=rate)
        state, _ = kfm.fit(config, kfm.init(key, config, 12), pairs(5))
        return write_each(config, state, pairs(9), jnp.array([1.0, -1.0, 2.0] * 3))[0]

    keys, rates = jax.random.split(KEY, 2), jnp.array([0.5, 1.0])
    together, alone = jax.jit(jax.vmap(learn))(keys, rates), jax.jit(learn)
    for i in range(2):
        for ours, theirs in zip(together, alone(keys[i], rates[i]), strict=True):
            np.testing.assert_allclose(ours[i], theirs, atol=1e-4)
