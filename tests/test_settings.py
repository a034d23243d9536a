"""Names resolve to one setting, and labels say what runs, also when a run goes on from another."""

import numpy as np
import pytest

import lwr_jax
from lwr_jax import UsageError
from lwr_jax.agents import Sarsa
from lwr_jax.agents.values import Table, Tiles, ValueFunction
from lwr_jax.config import Config, setting
from lwr_jax.presets import preset_of
from lwr_jax.reporting.entries import setting_labels
from lwr_jax.sweeps.design import make_design
from lwr_jax.sweeps.settings import changed, find
from tests.tasks import Corridor, Counter


def design(task, agent=None, settings=None, start=None):
    return make_design(preset_of(task), task, agent, settings=settings, start=start)


def values(made, name):
    return [find(setup, name).value for setup in made.setups]


@pytest.mark.parametrize(
    "name", ["alpha", "agent.alpha", "values.alpha", "agent.values.alpha", "method.values.alpha"]
)
def test_a_setting_has_several_names(name):
    made = design("mountain-car", "lwr", {name: [0.1, 0.2], "method": "sarsa"})
    assert [setup.agent.values.alpha for setup in made.setups] == [0.1, 0.2]
    assert made.request.settings[1] == {name: 0.2, "method": "sarsa"}


class Pair(Config):
    rate: float = 1.0
    first: Table = Table()
    second: ValueFunction = setting(Tiles(alpha=0.5), "either", choices={"tiles": Tiles(), "table": Table()})


class Outer(Config):
    rate: float = 2.0
    own: Table = Table()
    pair: Pair = Pair()


def test_a_name_that_could_mean_two_settings_is_refused_unless_one_owns_the_other():
    assert find(Outer(), "rate").path == ("rate",)
    with pytest.raises(UsageError, match=r"ambiguous; use own.alpha or first.alpha or second.alpha"):
        find(Outer(), "alpha")


def test_naming_the_choice_in_use_keeps_what_is_set_within_it():
    assert changed(Pair(), {"second": "tiles"})[0].second.alpha == 0.5
    assert changed(Pair(), {"second.bins": 3, "second": "table"})[0].second == Table(bins=3)


@pytest.mark.parametrize("name", ["metric", "values.metric"])
@pytest.mark.parametrize("one", [(70, 8000), [70, 8000], np.array([70, 8000]), "70:8000"], ids=repr)
def test_a_vector_is_one_value_and_a_list_of_them_a_grid(name, one):
    assert values(design("mountain-car", "lwr-paper", {name: one}), name) == [(70, 8000)]
    assert values(design("mountain-car", "lwr-paper", {name: [one, one]}), name) == [(70, 8000)] * 2


def test_settings_carry_over_to_the_same_objects():
    task, agent = Corridor(wind=0.1), Counter()
    first = design(task, agent, {"wind": [0, 0.3], "bias": 0.9})
    for again in (design(task, None, start=first), design(task, agent, start=first)):
        assert again.setups == first.setups and again.request.settings == first.request.settings
    changed_on_purpose = design(Corridor(wind=0.2), agent, start=first)
    assert values(changed_on_purpose, "wind") == [0.2, 0.2] and values(changed_on_purpose, "bias") == [
        0.9,
        0.9,
    ]
    assert len(set(setting_labels(changed_on_purpose.request.settings))) == 2


def test_naming_the_method_again_keeps_its_settings():
    first = design("mountain-car", "lwr", {"method": "sarsa", "alpha": [0.1, 0.2]})
    again = design("mountain-car", None, {"method": "sarsa"}, first)
    assert values(again, "alpha") == [label["alpha"] for label in again.request.settings] == [0.1, 0.2]


def test_a_setting_keeps_one_name():
    first = design("mountain-car", "tabular", {"alpha": 0.1})
    assert design("mountain-car", None, {"values.alpha": 0.5}, first).request.settings == [
        {"values.alpha": 0.5}
    ]


def test_a_repeated_grid_goes_on_point_by_point_and_another_says_what_it_continues():
    grid = {"alpha": [0.1, 0.2, 0.3]}
    first = design("mountain-car", "tabular", grid)
    again = design("mountain-car", None, grid, first)
    assert again.request.settings == first.request.settings and [p.parent for p in again.points] == [0, 1, 2]
    other = design("mountain-car", None, {"alpha": [0.5, 0.6]}, first)
    assert (
        other.request.settings[3] == {"alpha": 0.6, "continues": "alpha=0.2"} and other.points[3].parent == 1
    )


def test_halves_of_a_split_sweep_still_pool_once_both_go_on():
    sizes = {"seeds": 2, "episodes": 2}
    halves = [lwr_jax.sweep("mountain-car", "tabular", **sizes, first_seed=first) for first in (0, 2)]
    later = [lwr_jax.sweep("mountain-car", start=half, episodes=2) for half in halves]
    assert [row.seeds for row in lwr_jax.report(later).rows] == [4]


def test_a_list_gives_points_and_several_agents_share_a_sweep():
    points = design(
        "mountain-car", "tabular", [{"alpha": 0.123456}, {"epsilon": [0.1, 0.2]}, {"agent": "tiles"}]
    )
    assert setting_labels(points.request.settings) == [
        "alpha=0.123",
        "epsilon=0.1",
        "epsilon=0.2",
        "agent=tiles",
    ]
    for agents in (["tabular", "tiles"], "tabular, tiles"):
        both = design("mountain-car", agents, {"alpha": [0.1, 0.2]})
        assert [type(setup.agent.values) for setup in both.setups] == [Table, Table, Tiles, Tiles]
        assert both.request.settings[2] == {"agent": "tiles", "alpha": 0.1}
    twins = design("mountain-car", [Sarsa(values=Table()), Sarsa(values=Tiles())])
    assert [label["agent"] for label in twins.request.settings] == ["Sarsa (1)", "Sarsa (2)"]
    assert design("mountain-car", None, start=twins).setups == twins.setups


def test_labels_have_as_few_digits_as_tell_points_apart():
    assert setting_labels([{"a": 0.123412}, {"a": 0.123449}]) == ["a=0.12341", "a=0.12345"]
