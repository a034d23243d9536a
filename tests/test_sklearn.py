import concurrent.futures
import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from lwr_jax import lwr
from lwr_jax.lwr.batch import committee, rows
from lwr_jax.sklearn import LWRRegressor
from tests.helpers import finish


def problem(count, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, 3))
    return x, np.sin(3 * x[:, 0]) * x[:, 1] + noise * rng.normal(size=count)


def fitted(method, x, y, weights=None, **settings):
    return getattr(LWRRegressor(8, n_members=2, random_state=0, **settings), method)(x, y, weights)


@pytest.mark.slow
@parametrize_with_checks([LWRRegressor(8, n_members=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.slow
def test_offset_badly_scaled_and_constant_columns(method):
    def disguised(x):
        return x * [1e-3, 1e-60, 0] + [1e9, 0, 7]

    (x, y), (test_x, test_y) = problem(1000), problem(500, 1)
    model = fitted(method, disguised(x), 1e12 + 1e3 * y)
    mean, deviation = model.predict(disguised(test_x), return_std=True)
    assert model.score(disguised(test_x), 1e12 + 1e3 * test_y) > 0.9
    assert 0.9 < np.mean(np.abs(mean - 1e12 - 1e3 * test_y) < 1.96 * deviation) < 0.99


def test_small_noisy_data_is_no_worse_than_the_linear_model():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(2200, 3))
        y = x @ [1, -0.5, 0] + 2 * rng.normal(size=len(x))
        models = (
            LWRRegressor(8, random_state=0).fit(x[:200], y[:200]),
            LinearRegression().fit(x[:200], y[:200]),
        )
        ours, linear = (1 - model.score(x[200:], y[200:]) for model in models)
        assert ours < 1.01 * linear


def test_batch_lengths_change_nothing_and_compile_nothing(caplog):
    x, y = problem(600)
    whole, pieces = fitted("partial_fit", x[:5], y[:5]), fitted("partial_fit", x[:5], y[:5])
    expected = whole.partial_fit(x[5:], y[5:]).predict(x)
    with jax.log_compiles():
        for some in np.split(np.arange(5, 600), [1, 3, 140, 400]):
            pieces = pickle.loads(pickle.dumps(pieces)).partial_fit(x[some], y[some])
            pieces.predict(x[some])
    assert "Compiling" not in caplog.text
    np.testing.assert_array_equal(pieces.predict(x), expected)
    assert pieces.full_


def test_a_stream_may_start_with_one_row():
    x, y = problem(1000)
    assert fitted("partial_fit", x[:1], y[:1]).partial_fit(x[1:], y[1:]).score(*problem(300, 1)) > 0.9


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weights_decide_between_conflicting_rows(method):
    x, _ = problem(1000)
    y = np.arange(1000) % 2
    assert fitted(method, x, y, np.where(y, 1, 1 / 9)).predict(x).mean() == pytest.approx(0.9, abs=0.04)


def test_lists_integers_and_data_frames_agree():
    x, y = (np.round(50 * array).astype(int) for array in problem(200))
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    expected = fitted("fit", x, y).predict(x)
    np.testing.assert_array_equal(fitted("fit", x.tolist(), y.tolist()).predict(x.tolist()), expected)
    np.testing.assert_array_equal(fitted("fit", frame, pd.Series(y)).predict(frame), expected)


def test_several_outputs_in_float64_with_jacobians_and_later_updates():
    (x, y), (test_x, test_y) = problem(1000), problem(200, 1)
    model = fitted("fit", x, np.stack([y, 1e4 * x[:, 2] ** 2], 1), dtype="float64")
    model.partial_fit(x, np.stack([y, 1e4 * x[:, 2] ** 2], 1))
    assert model.score(test_x, np.stack([test_y, 1e4 * test_x[:, 2] ** 2], 1)) > 0.9
    steps = [
        (model.predict(test_x + step) - model.predict(test_x - step)) / 2e-6 for step in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(model.jacobian(test_x), np.stack(steps, -1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "weights", "named"),
    [
        ({"n_members": 0}, None, "n_members"),
        ({"max_units": -3}, None, "max_units"),
        ({"dtype": "float16"}, None, "dtype"),
        ({"online": lwr.Adaptive(memory=np.nan)}, None, "memory"),
        ({"refinement": lwr.Refinement(steps=-1)}, None, "steps"),
        ({"max_units": 8, "refinement": lwr.Refinement(learning_rate=1e6)}, None, "diverged"),
        ({}, [-1] * 20, "sample_weight"),
    ],
)
def test_impossible_requests_are_named(settings, weights, named):
    with pytest.raises(ValueError, match=named):
        LWRRegressor(**settings).fit(*problem(20), weights)


def test_one_row_at_a_time_equals_a_batch_and_compiles_once(caplog):
    x, y = problem(300)
    arrays, dicts = LWRRegressor(8), LWRRegressor(8)
    assert arrays.predict_one(x[0], return_std=True) == (0, np.inf)
    arrays.learn_one(x[0], y[0])
    dicts.learn_one(dict(zip("abc", x[0], strict=True)), y[0])
    with jax.log_compiles():
        for row, target in zip(x[1:], y[1:], strict=True):
            named = dict(zip("cba", row[::-1], strict=True))
            assert arrays.predict_one(row, return_std=True) == dicts.predict_one(named, return_std=True)
            arrays.learn_one(row, target)
            dicts.learn_one(named, target)
    assert "Compiling" not in caplog.text
    expected = LWRRegressor(8).partial_fit(x, y).predict(x, return_std=True)
    np.testing.assert_array_equal(arrays.predict(x, return_std=True), expected)
    np.testing.assert_allclose(arrays.predict_one(x[0], return_std=True), np.array(expected)[:, 0], rtol=1e-4)


@pytest.mark.parametrize(
    ("x", "y", "named"),
    [
        ([0, np.nan, 0], 0, "finite"),
        ([0, 0], 0, "3 finite"),
        ([0, 0, 0], np.inf, "finite"),
        ([0, 0, 0], [1, 2], "shape"),
        ({"a": 0}, 0, "no names"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(x, y, named):
    model = fitted("partial_fit", *problem(50))
    before = model.predict_one([0, 0, 0])
    with pytest.raises(ValueError, match=named):
        model.learn_one(x, y)
    assert model.predict_one([0, 0, 0]) == before


def test_capacity_grows_for_a_new_region_unless_it_is_fixed(monkeypatch):
    monkeypatch.setattr(lwr.Adaptive, "slots", lambda self, inputs: self.capacity or 8)
    monkeypatch.setattr("lwr_jax.sklearn.MOST_GROWTH", 2)
    (x, y), far = problem(1000), problem(1000, 1)
    model = LWRRegressor().partial_fit(x, y)
    before = model.score(x, y)
    assert model.partial_fit(far[0] + 10, far[1]).n_units_ == 16
    assert 1 - model.score(x, y) < 1.5 * (1 - before)
    assert LWRRegressor(8).partial_fit(x, y).partial_fit(far[0] + 10, far[1]).n_units_ == 8


def test_a_wild_first_call_does_no_lasting_harm():
    x, y = problem(3000)
    assert fitted("partial_fit", np.full((1, 3), 1e9), [1e9]).partial_fit(x, y).score(x, y) > 0.93


def test_known_ranges_fix_the_scale():
    model = fitted("partial_fit", *problem(50), input_range=([0, 0, 1e9], [12, 12, 1e9 + 12]))
    np.testing.assert_allclose(model.states_[0].inputs, [[6, 6, 1e9 + 6], [12**0.5] * 3], rtol=1e-12)


@pytest.mark.parametrize("spoilt", [1, 40])
def test_fit_resists_wild_inputs_and_targets(spoilt):
    (x, y), test = problem(1000), problem(1000, 1)
    clean = 1 - fitted("fit", x, y).score(*test)
    x[:spoilt, 0], y[-10:] = -999, 1e4 * y[-10:]
    model = fitted("fit", x, y)
    assert 1 - model.score(*test) < 1.5 * clean


def test_fit_finds_an_input_with_fine_detail():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=1000), rng.integers(0, 40, 1000), rng.normal(size=1000)])
    errors = rng.normal(size=40)[x[:, 1].astype(int)] + rng.normal(size=1000)
    widths = rows.detail_widths(x / x.std(0), errors)
    assert widths[1] < widths[0] == widths[2] == 1
    assert (rows.detail_widths(x / x.std(0), rng.permutation(errors)) == 1).all()


def test_intervals_of_fit_hold_on_near_duplicates_and_far_away():
    (x, y), (test_x, test_y) = problem(200, noise=0.2), problem(1000, 1, noise=0.2)
    model = LWRRegressor(8, random_state=0).fit(x.repeat(5, 0) + 1e-5 * problem(1000, 2)[0], y.repeat(5))
    for shift, least in ((0, 0.9), (8, 0.85)):
        mean, deviation = model.predict(test_x + shift, return_std=True)
        assert np.mean(np.abs(mean - test_y) < 1.96 * deviation) > least


def test_local_models_and_relevance_are_in_the_users_units():
    x, _ = problem(1000)
    x = x * [1, 100, 1e-3] + [0, 1e9, 0]
    model = fitted("partial_fit", x, 2 * x[:, 0] + 0.01 * x[:, 1])
    np.testing.assert_allclose(model.relevance(), np.array([2, 1, 0]) / 3**0.5, atol=0.06)
    (units,) = model.local_models()
    offset = x[0] - units.centers
    weight = np.exp(-0.5 * np.einsum("ki,kij,kj->k", offset, units.metrics, offset))
    by_hand = np.average(units.values + (offset * units.slopes).sum(1), weights=weight)
    assert by_hand == pytest.approx(model.predict_one(x[0]), abs=1e-4)


def test_nested_settings_can_be_set_and_reach_a_running_model():
    model = LWRRegressor().set_params(online__memory=40, online__growing__narrowing=2.5, refinement__steps=7)
    assert (model.online.memory, model.online.growing.narrowing, model.refinement.steps) == (40, 2.5, 7)
    assert clone(model).get_params()["online__memory"] == 40
    with pytest.raises(ValueError, match="online__memroy"):
        model.set_params(online__memroy=40)
    running = fitted("partial_fit", *problem(50)).set_params(online__memory=-1)
    with pytest.raises(ValueError, match="memory"):
        running.learn_one([0, 0, 0], 0.0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_too_many_inputs_are_refused(method):
    with pytest.raises(ValueError, match="at most 512 inputs"):
        getattr(LWRRegressor(), method)(np.zeros((50, 5000)), np.zeros(50))


@pytest.mark.slow
def test_ctrl_c_stops_every_member_of_a_fit(monkeypatch, capsys):
    """The interrupt comes where a real one would: in the main thread, as it waits for the members."""
    futures = []

    def interrupted(pool, train, members):
        futures.extend(pool.submit(train, member) for member in members)
        raise KeyboardInterrupt

    monkeypatch.setattr(committee.concurrent.futures.ThreadPoolExecutor, "map", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted("fit", *problem(1000), refinement=lwr.Refinement(steps=10**6), verbose=True)
    for future in futures:
        with pytest.raises(concurrent.futures.CancelledError):
            future.result()
    assert "rows" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.slow
def test_members_with_many_inputs_do_not_deadlock(python):
    """In a process of its own, so that a hang ends in a timeout."""
    script = (
        "import numpy as np; from lwr_jax import lwr; from lwr_jax.sklearn import LWRRegressor\n"
        "xs = np.random.default_rng(0).random((15, 30))\n"
        "model = LWRRegressor(refinement=lwr.Refinement(steps=1), random_state=0)\n"
        "print(sum(len(model.fit(xs, xs[:, 0]).states_) for _ in range(10)))"
    )
    assert finish(python("-c", script))[0].strip() == "80"
