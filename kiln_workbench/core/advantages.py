"""How much better each completion of a group is than the rest."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import mean, pstdev
from typing import Literal

from kiln_workbench.core.rows import Row, completions_of


def rewards_of(row: Row) -> list[float]:
    return [float(completion["reward"]) for completion in completions_of(row)]


def has_equal_rewards(row: Row) -> bool:
    return len(set(rewards_of(row))) < 2


def advantages(rewards: Sequence[float], mode: Literal["dr_grpo", "vanilla"]) -> list[float]:
    middle = mean(rewards)  # exact: equal rewards must leave no crumbs, which Adam would scale up to a full step
    spread = pstdev(rewards) + 1e-8 if mode == "vanilla" else 1.0
    return [(reward - middle) / spread for reward in rewards]
