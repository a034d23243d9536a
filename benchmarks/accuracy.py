"""LWRRegressor beside scikit-learn's regressors, on the cross function and on a folder of CSV files."""

import functools
import warnings
from pathlib import Path

import jax
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, call_in_child, options, save, seconds, show
from benchmarks.regression_data import Split, read, split
from lwr_jax.lwr import cross
from lwr_jax.sklearn import LWRRegressor

GAUSSIAN_PROCESS_ROWS = 10_000
KERNEL_FITTING_ROWS = 600
ONLINE, BATCH = "LWR partial_fit", "LWR fit"


class GaussianProcess(RegressorMixin, BaseEstimator):
    """Exact, with one length scale an input. The kernel is fitted on a sample of the rows, to save hours."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, x: np.ndarray, y: np.ndarray) -> "GaussianProcess":
        some = np.random.default_rng(self.seed).permutation(len(x))[:KERNEL_FITTING_ROWS]
        kernel = ConstantKernel() * RBF(np.full(x.shape[1], x.shape[1] ** 0.5 / 2)) + WhiteKernel(0.1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(x[some], y[some]).kernel_
        self.model_ = GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None).fit(x, y)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model_.predict(x)


def peers(rows: int, seed: int) -> dict[str, BaseEstimator]:
    neighbours = GridSearchCV(KNeighborsRegressor(weights="distance"), {"n_neighbors": [2, 4, 8, 16]})
    models = {
        "linear": LinearRegression(),
        "k-NN": neighbours,
        "gradient boosting": HistGradientBoostingRegressor(max_iter=500, random_state=seed),
    }
    if rows <= GAUSSIAN_PROCESS_ROWS:
        models["Gaussian process"] = GaussianProcess(seed)
    return {name: make_pipeline(StandardScaler(), model) for name, model in models.items()}


def problem(path: str | None, targets: list[str], last: bool, seed: int) -> Split:
    """A file's rows, or with no path the cross function, whose test targets have no noise."""
    if path:
        return split(*read(Path(path), targets), last)
    arrays = *cross.samples(jax.random.key(seed), 10_000), cross.grid(), cross.cross(cross.grid())
    return Split(*(np.asarray(array, float) for array in arrays))


def score(model: BaseEstimator, method: str, data: Split) -> Row:
    fit_seconds = seconds(lambda: getattr(model, method)(data.train_x, data.train_y))
    error = np.mean(np.square(model.predict(data.test_x) - data.test_y)) / np.var(data.test_y)
    return {
        "nMSE": float(error),
        "fit s": fit_seconds,
        "predict s": seconds(lambda: model.predict(data.test_x)),
    }


def score_lwr(method: str, path: str | None, targets: list[str], last: bool, seed: int) -> Row:
    """Run in a fresh process, so that the time to fit includes compilation."""
    data, model = problem(path, targets, last, seed), LWRRegressor(random_state=seed)
    row = score(model, method, data) | {"units": model.n_units_}
    if path:
        mean, deviation = model.predict(data.test_x, return_std=True)
        row["in 95% interval"] = float(np.mean(np.abs(mean - data.test_y) < 1.96 * deviation))
    return row


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="CSV files; the target is the last column")
    parser.add_argument(
        "--target", nargs="+", default=["torque1"], help="columns to predict instead, from those before them"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these files, without .csv, or cross")
    parser.add_argument("--last", action="store_true", help="test on the last fifth, not on every fifth row")
    parser.add_argument("--models", choices=("all", "lwr", "peers"), default="all")
    parser.add_argument("--seed", type=int, default=10_000)
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.csv")) if arguments.data else []
    if arguments.data and not files:
        parser.error(f"no .csv files in {arguments.data}")
    paths = {"cross": None} | {file.stem: str(file) for file in files}
    if unknown := set(arguments.only or ()) - set(paths):
        parser.error(f"no data named {', '.join(sorted(unknown))}; found {', '.join(paths)}")
    common = arguments.target, arguments.last, arguments.seed
    problems = {name: problem(paths[name], *common) for name in arguments.only or paths}
    tables = {}
    for name, data in problems.items():
        jobs = {}
        if arguments.models != "peers":
            for label, method in ((ONLINE, "partial_fit"), (BATCH, "fit")):
                jobs[label] = functools.partial(
                    call_in_child, "accuracy", "score_lwr", method, paths[name], *common
                )
        if arguments.models != "lwr":
            for label, model in peers(len(data.train_x), arguments.seed).items():
                jobs[label] = functools.partial(score, model, "fit", data)
        tables[name] = [{"model": label} | job() for label, job in jobs.items()]
        for row in tables[name]:
            # A child's peak includes that of this process, which has held a Gaussian process.
            row.pop("peak MB", None)
        rows, inputs = data.train_x.shape
        show(f"{name}, predicting {data.target}: {rows:,} training rows, {inputs} inputs", tables[name])
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
