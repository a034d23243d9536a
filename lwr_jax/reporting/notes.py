"""What a reader of a run's figures must also be told."""

import numpy as np
from scipy import special

from lwr_jax.agents.baselines import RandomActions
from lwr_jax.api import sweep
from lwr_jax.sweeps.fingerprint import users_code
from lwr_jax.sweeps.run import Run

# Agents' own notes are about this many seeds, and this many settings, at most.
MOST_SEEDS, MOST_SETTINGS = 256, 10
# Random actions get this many seeds and episodes, if those fit in so many steps or the run's own.
RANDOM_SEEDS, RANDOM_EPISODES, RANDOM_STEPS, SIMULATED_STEPS = 20, 10, 2_000_000, 20_000
# The chance of taking a policy that is no better than random for one that is.
FALSE_ALARM = 0.025


def notes(run: Run, labels: list[str]) -> list[str]:
    """Sentences on observations outside the box, on a failure to learn, and the agents' own.

    Args:
        run: the sweep.
        labels: what to call each of its settings.
    """
    lines = []
    if outside := int(run.outside.sum(dtype=np.int64)):
        lines.append(
            f"The observation was outside its box, or NaN, on {outside:,} training steps "
            f"({100 * outside / run.steps.sum():.3g}%). Give the box the range that is really visited."
        )
        if run.can_rebuild and any(any(users_code(agent)) for agent in run.agents):
            lines[-1] += (
                " The count includes any step on which your agent chose an action that does not exist."
            )
    if not (run.successes.any() or run.evaluation.successes.any()):
        lines.append("No episode of any seed ended in success.")
    if run.can_rebuild:
        lines += _against_random(run, labels)
        for setting, agent in enumerate(run.agents[:MOST_SETTINGS]):
            states = (run.state(seed, setting) for seed in range(min(len(run.seeds), MOST_SEEDS)))
            lines += [
                f"{labels[setting]}: " * (len(labels) > 1) + line for line in agent.report_notes(states)
            ]
    return lines


def _against_random(run: Run, labels: list[str]) -> list[str]:
    """The best setting has learnt something if any of its seeds, or all together, beat random actions."""
    last_quarter = run.returns[..., -max(run.request.episodes // 4, 1) :]
    returns = run.evaluation.returns if run.evaluation.returns.size else last_quarter
    returns = np.nan_to_num(returns.astype(float), nan=-1e30, posinf=-1e30, neginf=-1e30)
    best = int(returns.mean((1, 2)).argmax())
    task, own = run.tasks[best], returns[best]
    steps = (
        max(SIMULATED_STEPS, run.steps.sum() // 10)
        if task.simulator_factory()
        else max(RANDOM_STEPS, run.steps.sum())
    )
    episodes = min(int(steps) // (RANDOM_SEEDS * task.max_steps), RANDOM_EPISODES)
    if not episodes:
        return []
    baseline = sweep(task, RandomActions(), seeds=RANDOM_SEEDS, episodes=episodes, evaluation_episodes=0)
    random = baseline.returns.ravel().astype(float)
    samples = [own.ravel(), *own]
    threshold = special.ndtri(1 - FALSE_ALARM / len(samples))

    def beats_random(sample: np.ndarray) -> bool:
        variance = sample.var(ddof=1) if len(sample) > 1 else random.var()
        return sample.mean() - random.mean() > threshold * np.sqrt(
            variance / len(sample) + random.var() / len(random)
        )

    if any(map(beats_random, samples)):
        return []
    who = f"No seed of the best setting, {labels[best]}," if len(labels) > 1 else "No seed"
    return [
        f"The sweep learnt nothing. {who} did significantly better than random actions, "
        f"which return {random.mean():.4g}."
    ]
