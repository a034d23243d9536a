import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from lwr_jax import lwr
from lwr_jax.sklearn import LWRRegressor
from tests.helpers import finish


def problem(rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 3))
    return x, np.sin(3 * x[:, 0]) * x[:, 1] + noise * rng.normal(size=rows)


def fitted(method, x, y, weights=None, **settings):
    return getattr(LWRRegressor(8, n_members=2, random_state=0, **settings), method)(x, y, weights)


@parametrize_with_checks([LWRRegressor(8, n_members=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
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
        models = fitted("fit", x[:200], y[:200]), LinearRegression().fit(x[:200], y[:200])
        ours, linear = (1 - model.score(x[200:], y[200:]) for model in models)
        assert ours < 1.03 * linear


def test_batch_lengths_change_nothing_and_compile_nothing(caplog):
    x, y = problem(600)
    whole, pieces = fitted("partial_fit", x[:5], y[:5]), fitted("partial_fit", x[:5], y[:5])
    expected = whole.partial_fit(x[5:], y[5:]).predict(x)
    with jax.log_compiles():
        for rows in np.split(np.arange(5, 600), [1, 3, 140, 400]):
            pieces = pickle.loads(pickle.dumps(pieces)).partial_fit(x[rows], y[rows])
            pieces.predict(x[rows])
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
        ({"refinement": lwr.Refinement(steps=0)}, None, "steps"),
        ({"max_units": 8, "refinement": lwr.Refinement(learning_rate=1e6)}, None, "diverged"),
        ({}, [-1] * 20, "sample_weight"),
    ],
)
def test_impossible_requests_are_named(settings, weights, named):
    with pytest.raises(ValueError, match=named):
        LWRRegressor(**settings).fit(*problem(20), weights)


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
