import pytest

import lwr_jax
from lwr_jax.presets import PRESETS
from lwr_jax.reporting import catalogue
from tests.helpers import contents, finish

SWEEP = ("-m", "lwr_jax", "sweep", "mountain-car", "--agent", "tabular", "--seeds", 3, "--episodes", 4)


@pytest.mark.slow
def test_sweep_then_go_on_then_report(python, tmp_path):
    grid = ("--set", "alpha=0.1, 2e-1", "--set", "max-steps = 50")
    out, err = finish(python(*SWEEP, *grid))
    (folder,) = (tmp_path / "runs").iterdir()
    assert "alpha=0.2" in out and "100%" in err and (folder / "learning-curve.png").stat().st_size
    before = contents(folder)
    assert finish(python(*SWEEP, *grid))[0] == out and contents(folder) == before
    finish(python(*SWEEP, "--from", folder, "--out", "more", "--set", "gravity=0.002"))
    assert lwr_jax.load(tmp_path / "more").settings[1] == {"alpha": 0.2, "max-steps": 50, "gravity": 0.002}
    assert "Paired with the best" in finish(python("-m", "lwr_jax", "report", folder, "more"))[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SWEEP, "--seeds", "nan"), "seeds must be a whole number"),
        ((*SWEEP, "--set", "alpha=-1"), "alpha must be a finite number, at least 0"),
        ((*SWEEP, "--set", "alpha"), "--set needs NAME=VALUE"),
        ((*SWEEP, "--set", "alpha=1", "--set", "alpha=2"), "given twice"),
        (("-m", "lwr_jax", "report", "nowhere"), "is not a run folder"),
    ],
)
def test_a_mistake_gets_one_line(python, tmp_path, arguments, message):
    out, err = finish(python(*arguments), 2)
    assert message in err and len(err.splitlines()) == 1 and not out and not any(tmp_path.iterdir())


def test_list_explains_every_setting():
    for task, preset in PRESETS.items():
        assert f"{task}: " in catalogue.overview()
        text = catalogue.details(task, None)
        assert all(f"Agent {agent}\n" in text for agent in preset.agents)
        assert all(line.split(" | ")[2].strip() for line in text.splitlines() if line.startswith("|"))


def test_list_works_on_a_console_without_greek_letters(python):
    assert (
        "discount \\u03b3"
        in finish(python("-m", "lwr_jax", "list", "mountain-car", PYTHONIOENCODING="ascii"))[0]
    )
