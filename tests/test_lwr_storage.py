"""Saved models and estimators, those that release 0.1.0 wrote included."""

import pickle
import pickletools
from pathlib import Path

import jax
import numpy as np
import pytest

from lwr_jax import lwr
from lwr_jax.errors import UsageError
from lwr_jax.sklearn import LWRRegressor

RELEASED = Path(__file__).parent / "fixtures" / "regression-0.1.0"
EXPECTED = dict(np.load(RELEASED / "expected.npz"))


def problem(rows, seed):
    """With a seed of 0 and 620 rows, the first 600 are those that the released models learnt."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 2))
    return x, np.sin(3 * x[:, 0]) * x[:, 1] + 0.05 * rng.normal(size=rows)


def disguised(x, y):
    return 1e6 + x * [1, 100], 1e3 * y - 5e4


def released(name):
    return pickle.loads((RELEASED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["paper", "adaptive"])
def test_a_released_model_opens_whole_and_predicts_the_same(name):
    state, arrays = lwr.load(RELEASED / f"{name}.npz"), np.load(RELEASED / f"{name}.npz")
    results = [query(state, EXPECTED["queries"]) for query in (lwr.predict, lwr.deviation)]
    np.testing.assert_allclose(results, EXPECTED[name], atol=1e-5)
    if name == "paper":
        assert state.learner is None
    else:
        np.testing.assert_array_equal(state.learner.per_unit.evidence.curvature, arrays["evidence.curvature"])


def test_released_models_go_on_learning():
    x, y = (array[:600] for array in problem(620, 0))
    paper, _ = lwr.fit(lwr.Config(units=9), lwr.load(RELEASED / "paper.npz"), x, y)
    np.testing.assert_allclose(
        lwr.predict(paper, EXPECTED["queries"]), EXPECTED["paper_continued"], atol=1e-4
    )
    before, (x, y) = lwr.load(RELEASED / "adaptive.npz"), problem(5000, 1)
    after, _ = lwr.fit(lwr.Adaptive(), lwr.with_capacity(before, 64), x, y)
    assert np.square(lwr.predict(after, x) - y).mean() < 0.8 * np.square(lwr.predict(before, x) - y).mean()


@pytest.mark.parametrize("name", ["fit", "partial_fit"])
def test_a_released_estimator_predicts_the_same_and_goes_on_learning(name):
    model, (x, y) = released(name), disguised(*problem(2000, 1))
    queries = disguised(EXPECTED["queries"], 0)[0]
    np.testing.assert_allclose(model.predict(queries, return_std=True), EXPECTED[name], atol=0.01)
    assert model.get_params()[
        "online__growing__narrowing" if name == "partial_fit" else "refinement__steps"
    ] in (2.5, 500)
    assert model.partial_fit(x, y).score(x, y) > 0.95
    assert model.partial_fit(x, -1e5 - y).partial_fit(x, -1e5 - y).score(x, -1e5 - y) > 0.8


def test_a_pickle_names_nothing_of_this_package_but_the_estimator():
    model = released("partial_fit")
    names = {
        argument for _, argument, _ in pickletools.genops(pickle.dumps(model)) if isinstance(argument, str)
    }
    assert {name for name in names if name.startswith("lwr_jax")} == {"lwr_jax.sklearn"}
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()


def test_an_estimator_saved_in_mid_stream_goes_on_as_if_it_had_not_been(tmp_path):
    (x, y), model = disguised(*problem(400, 1)), released("partial_fit")
    model.partial_fit(x[:200], y[:200]).save(tmp_path / "model")
    loaded = LWRRegressor.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    results = [each.partial_fit(x[200:], y[200:]).predict(x, return_std=True) for each in (model, loaded)]
    np.testing.assert_array_equal(*results)


def test_an_estimators_state_is_saved_with_its_scaling_or_refused(tmp_path):
    (x, y), path = problem(500, 1), tmp_path / "model"
    model = LWRRegressor(8).partial_fit(100 * x + 300, 50 * y - 70)
    lwr.save(path, model.states_[0])
    np.testing.assert_allclose(
        lwr.predict(lwr.load(path), 100 * x + 300)[:, 0], model.predict(100 * x + 300), atol=1e-3
    )
    with pytest.raises(UsageError, match=r"use lwr\.load"):
        LWRRegressor.load(path)
    lwr.save(path, LWRRegressor(8).partial_fit(x + 1e9, y).states_[0])
    with pytest.raises(UsageError, match="beyond float32"):
        lwr.load(path)
    model.save(path)
    with pytest.raises(UsageError, match=r"use LWRRegressor\.load"):
        lwr.load(path)


def test_any_damaged_byte_is_refused_or_harmless(tmp_path):
    path, state = tmp_path / "model.npz", lwr.load(RELEASED / "paper.npz")
    lwr.save(path, state)
    data, refused = path.read_bytes(), 0
    for position in range(0, len(data), 3):
        path.write_bytes(data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :])
        try:
            jax.tree.map(np.testing.assert_array_equal, lwr.load(path), state)
        except UsageError:
            refused += 1
    assert refused > len(data) / 6


def test_unusable_files_are_refused_by_cause(tmp_path):
    path, state = tmp_path / "model.npz", lwr.load(RELEASED / "adaptive.npz")
    lwr.save(path, state)
    arrays, data = dict(np.load(path)), path.read_bytes()
    with jax.enable_x64(True), pytest.raises(UsageError, match="float32"):
        lwr.load(path)
    released_data = bytearray((RELEASED / "adaptive.npz").read_bytes())
    released_data[released_data.index(arrays["metric"].tobytes()) + 9] ^= 1
    for damaged, cause in ((released_data, "CRC"), (data[:500], "zip")):
        path.write_bytes(damaged)
        with pytest.raises(UsageError, match=cause):
            lwr.load(path)
    for change, cause in (({"format_version": 3}, "version 3"), ({"mass": np.zeros(3)}, "mass has shape")):
        np.savez(path, **arrays | change)
        with pytest.raises(UsageError, match=cause):
            lwr.load(path)
    with pytest.raises(UsageError, match="folder that exists"):
        lwr.save(tmp_path / "missing" / "model", state)
