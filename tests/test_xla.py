"""Each workaround for XLA gives what plain `jnp` gives, in its form for a CPU and for an accelerator."""

import re
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable

import lwr_jax
from lwr_jax._xla import branches, elementwise, minima, sums, support, writes
from lwr_jax._xla.batching import gathered_when
from lwr_jax._xla.foreign import with_short_reductions
from lwr_jax._xla.masking import masked, with_writes_last
from lwr_jax.loops import when, with_row
from lwr_jax.presets import PRESETS
from lwr_jax.sweeps.engine import programs
from lwr_jax.sweeps.engine.devices import Layout
from lwr_jax.sweeps.engine.signature import signature_of
from lwr_jax.sweeps.settings import Setup
from tests.helpers import cpu_only


def uniform(*shape):
    return jnp.asarray(np.random.default_rng(shape).uniform(size=shape), float)


def assert_close(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-5, atol=1e-6), a, b)


@pytest.fixture(params=["older CPU emitter", "newer CPU emitter", "accelerator"])
def form(request, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu" if request.param == "accelerator" else "cpu")
    for module in (sums, elementwise):
        monkeypatch.setattr(module, "FUSION_EMITTERS", "newer" in request.param)


@pytest.mark.parametrize("shape", [(2, 49), (7, 40), (3, 3, 9), (2, 12, 8), (2, 12, 40)])
def test_contract(form, shape):
    a, b = uniform(*shape), uniform(*shape[-2:]) - 0.5
    assert_close(jax.jit(lambda: sums.contract(a, b))(), np.einsum("...ik,ik->...k", a, b))


def test_sums(form):
    a, b = uniform(2, 49)
    assert_close(sums.two_sums(a, b), (a.sum(), b.sum()))
    assert_close(sums.softmax_mean(-1e4 - 9 * a, b), (jax.nn.softmax(-1e4 - 9 * a) * b).sum())
    weights, pattern = uniform(7, 30), uniform(7)
    total = sums.sum_components(lambda total, row, value: total + row * value, weights, pattern)
    assert_close(total, np.asarray(pattern) @ np.asarray(weights))


def test_minima(form):
    values = uniform(70).at[jnp.array([11, 40])].set(0)
    assert minima.least(values + 1) == 1 and minima.argmin(values) == 11
    assert np.flatnonzero(minima.ties(values)).tolist() == [11, 40]
    assert list(map(int, minima.smallest(values, 5))) == np.argsort(values, stable=True)[:5].tolist()


def test_elementwise(form):
    values = 4 * uniform(20) - 2
    assert_close(elementwise.divided(values, values.max()), values / values.max())
    assert_close(elementwise.clip_finite(1.0, values), jnp.clip(values, -1, 1))
    assert_close((elementwise.computed_once(values), elementwise.unfused(values)), (values, values))
    assert_close(elementwise.after(values, jnp.float32(-1)), values)


def test_writes(form):
    array, step, row, columns = uniform(3, 2, 9), uniform(9), jnp.int32(1), jnp.array([4, 0, 4])
    stepped = writes.step_row(lambda old, step: old + 2 * step[..., None, :], array, row, step)
    assert_close(stepped, array.at[1].add(2 * step[None]))
    assert_close(writes.add_at(array[:, 0], row, columns, 0.5), array[:, 0].at[1, columns].add(0.5))

    def raise_the_largest_two(own, size):
        return [own + jnp.where(size >= jnp.sort(size)[-2], size, 0)[None]]

    chosen = list(jnp.argsort(-step)[:2])
    (changed,) = writes.change_units(raise_the_largest_two, [array], row, chosen, step)
    assert_close(changed, array.at[1].set(raise_the_largest_two(array[1], step)[0]))


@pytest.mark.parametrize("holds", [False, True])
def test_branches(form, holds):
    assert branches.with_shortcut(lambda: jnp.ones(()), lambda: (jnp.asarray(1.0 * holds), holds)) == 1
    changed = branches.call_if(jnp.asarray(holds), lambda x, i: x.at[i].set(7), jnp.zeros(3), jnp.int32(2))
    assert changed.tolist() == [0, 0, 7 * holds]


def swap(state):
    a, b, index = state
    return b.at[index].add(1), a, index


CHANGES = {
    "scatter": lambda s: (s[0].at[s[2], 1].add(s[1][0, 0]), s[1], s[2] + 1),
    "negative and repeated indices": lambda s: (s[0].at[jnp.array([-1, 0, 0])].mul(3), s[1], s[2]),
    "clipped scatter": lambda s: (s[0].at[s[2] + 9].set(5, mode="clip"), s[1], s[2]),
    "row": lambda s: (with_row(s[0], s[2], s[1][s[2]]), with_row(s[1], s[2], s[0][s[2]]), s[2]),
    "clamped slice": lambda s: (lax.dynamic_update_slice(s[0], s[1][:2, :2], (s[2] + 9, s[2])), s[1], s[2]),
    "whole slice": lambda s: (lax.dynamic_update_slice(s[0], s[1], (0, 0)), s[1].at[:].set(2), s[2]),
    "read after a write": lambda s: ((a := s[0].at[s[2]].set(3)).at[0].add(a.sum(0)), s[1] + a, s[2]),
    "in a call": lambda s: (jax.jit(lambda a, i: a.at[i].set(a[0]))(s[0], s[2]), s[1], s[2]),
    "in a branch": lambda s: when(s[2] > 0, lambda s: (s[0].at[0].add(1), 2 * s[1], s[2]), s),
    "a branch after a write": lambda s: when(s[2] > 1, swap, (s[0].at[1].set(0), s[1] + 1, s[2])),
    "in a loop": lambda s: (lax.fori_loop(0, 3, lambda i, a: a.at[i].add(i), s[0]), s[1], s[2]),
    "one result twice": lambda s: (a := s[0].at[s[2]].add(1), a, s[2]),
    "swapped": swap,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_masked_change_is_a_conditional(change):
    states = (uniform(6, 4, 70), uniform(6, 4, 70) - 1, jnp.array([0, 1, 2, 0, 1, 2], jnp.int32))
    conditions = jnp.arange(6) >= 3

    def each(apply):
        return jax.jit(jax.vmap(lambda condition, state: apply(condition, change, state)))(conditions, states)

    expected = each(when)
    assert_close(each(masked), expected)
    assert_close(each(gathered_when), expected)
    last = jax.tree.map(lambda leaf: leaf[-1], (states, expected))
    assert_close(jax.jit(lambda state, true: with_writes_last(change, state, true))(last[0], True), last[1])


def test_gathered_lanes_are_changed_once_each(form):
    due, values = uniform(70) < 0.3, uniform(70, 3)
    changed = jax.vmap(lambda due, row: gathered_when(due, lambda s: (s[0] + s[1], s[1]), (row, values[0])))(
        due, values
    )
    assert_close(changed[0], jnp.where(due[:, None], values + values[:1], values))


def test_a_masked_write_selects_nothing_as_large_as_its_array():
    traced = jax.make_jaxpr(lambda flag, table: masked(flag, lambda table: table.at[3].add(1), table))
    equations = traced(True, jnp.zeros(1000)).jaxpr.eqns
    assert [e.primitive.name for e in equations if e.outvars[0].aval.size == 1000] == ["scatter-add"]


def test_short_reductions_are_the_same_reductions():
    def reduce(x):
        looped = lax.fori_loop(0, 2, lambda _, total: total + x.sum(), 0.0)
        return x.sum(1), x.min(), x.max(0), (x > 0.999).any(1), (x > 0.001).all(), looped

    x = uniform(40, 1100)
    assert_close(jax.jit(with_short_reductions(reduce))(x), reduce(x))


def fusions_in(text, call):
    """The names of all fusions that the line `call` of a program's text leads to."""
    computations = dict(re.findall(r"^%(\S+) .*\{\n((?:.+\n)*?)\}", text, re.MULTILINE))
    waiting, found = [call], set()
    while waiting:
        body = waiting.pop()
        found |= set(re.findall(r"%(\S+) = \S+ fusion\(", body))
        waiting += [
            computations.pop(name) for name in re.findall(r"%([\w.-]+)", body) if name in computations
        ]
    return found


@cpu_only
@pytest.mark.parametrize(
    ("task", "agent"),
    [("mountain-car", name) for name in ("lwr", "lwr-paper", "lwr-paper-fixed", "tiles")]
    + [("parking", "kfm")],
)
def test_a_step_is_one_kernel(task, agent):
    signature = signature_of(Setup(task=PRESETS[task].task, agent=PRESETS[task].agent(agent)), "float32")
    program = programs.Programs(signature, Layout(tuple(jax.local_devices()[:1]), 1, lockstep=False)).train
    text, code = program.compiled.as_text(), serialize_executable.serialize(program.compiled)[0]
    kernels = [fusions_in(text, call) for call in support.marked_kernels(program.compiled)]
    # The loop of steps is the one that draws random numbers. None of its parts is a kernel of its own.
    steps = max((names for names in kernels if any("xor" in name for name in names)), key=len)
    alone = {name.decode() for name in re.findall(rb"(?:__compute_module_)?([\w.-]{1,200}?)_kernel", code)}
    assert len(steps) > 30 and alone & fusions_in(text, text) and not alone & steps


@cpu_only
@pytest.mark.parametrize("lost", ["option", "attribute", "function"])
def test_a_lost_hook_warns_once_and_changes_no_result(lost, monkeypatch):
    def sweep():
        for cached in (support.cpu_options, support._probe_kernels, programs.programs_for):
            cached.cache_clear()
        return lwr_jax.sweep("mountain-car", "tabular", seeds=2, episodes=3, settings={"epsilon": 1})

    expected = sweep()
    with monkeypatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if lost == "option":
            patch.setitem(support.CPU_OPTIONS, "xla_cpu_renamed_since", True)
        elif lost == "attribute":
            patch.setattr(support, "KERNEL_ATTRIBUTES", {"xla_cpu_renamed_since": "true"})
        else:
            patch.delattr("jax.experimental.xla_metadata.set_xla_metadata")
        run = sweep()
    for cached in (support.cpu_options, support._probe_kernels, programs.programs_for):
        cached.cache_clear()
    assert [warning.category for warning in caught].count(support.SlowPathWarning) == 1
    assert_close(run.state(1), expected.state(1))
