"""Trains the ranker's parts with torch, so that right rows get a high share of a softmax."""

from dataclasses import dataclass, field

import numpy as np
import torch

from codemate.retrieval.ranking.model import CENTRE, QUERY_LENGTHS, Network

SEEDS = 4
STEPS = 300
BATCH = 320
SHRINKAGE = 0.3  # Of the linear weights, toward zero.
AGREEMENT = 2.0  # Between one signal's weights for short and for long queries.
_LIKELY_ROWS, _OTHER_ROWS = 28, 12
_ABSENT = -1e4


@dataclass(frozen=True)
class Recipe:
    """How one network is trained."""

    signals: list[str]
    units: int
    decay: float  # Of the hidden layer's weights.
    set_weights: dict[str, float] = field(default_factory=dict)  # The default is 1.
    bounds: dict[str, tuple] = field(default_factory=dict)  # Of linear weights.
    linear_only: tuple[str, ...] = ()
    any_share: float = 0.0  # How far finding one right row is as good as finding them all.


def train(choices, recipe):
    """The mean of several networks, as one wider network. A single one owes much to its seed."""
    choices = [choice for choice in choices if choice.gains.any() and len(choice.gains) > 1]
    tensors = tuple(_tensors(choices))
    runs = (_train_once(choices, tensors, recipe, seed) for seed in range(SEEDS))
    linear, hidden, bias, output = zip(*runs, strict=True)
    joined = np.mean(linear, 0), np.hstack(hidden), np.hstack(bias), np.hstack(output) / SEEDS
    return Network(recipe.signals, *(one.round(3) for one in joined))


def _train_once(choices, tensors, recipe, seed):
    values, gains, offsets, shares = tensors
    weights = torch.tensor([recipe.set_weights.get(one.case.set, 1.0) for one in choices])
    low, high = _limits(recipe)
    seen = torch.tensor([[name not in recipe.linear_only] for name in recipe.signals])
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    linear, hidden, bias, output = parameters = [
        torch.nn.Parameter(start)
        for start in (
            torch.full(low.shape, 0.3),
            0.15 * torch.randn(len(low), recipe.units) * seen,
            0.15 * torch.randn(len(QUERY_LENGTHS), recipe.units),
            0.1 * torch.randn(recipe.units),
        )
    ]
    optimiser = torch.optim.Adam(parameters, 0.08)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        batch = torch.multinomial(weights, BATCH, replacement=True)
        rows, right, share = values[batch], gains[batch], shares[batch, None]
        units = torch.relu((rows - CENTRE) @ (hidden * seen) + share @ bias)
        scores = (rows * (share @ linear.T)).sum(2) + units @ output + offsets[batch]
        chances = scores.log_softmax(1)
        every = (right * chances).sum(1) / right.sum(1)
        some = (chances + _ABSENT * (right == 0)).logsumexp(1)
        penalty = (
            SHRINKAGE * linear.square().sum()
            + AGREEMENT * (linear - linear.mean(1, keepdim=True)).square().sum()
            + recipe.decay * (hidden.square().sum() + output.square().sum())
        )
        loss = penalty / (2 * weights.sum()) - every.lerp(some, recipe.any_share).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        linear.data.clamp_(low, high)
    return [one.detach().double().numpy() for one in parameters]


def fit_sum(choices, start):
    """Weights for the plain sum of a few signals."""
    values, gains, offsets, _ = _tensors([choice for choice in choices if choice.gains.any()])
    free = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.LBFGS([free], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        chances = (values @ free + offsets).log_softmax(1)
        total = free.square().sum() - ((gains * chances).sum(1) / gains.sum(1)).sum()
        total.backward()
        return total

    optimiser.step(loss)
    return free.detach().double().numpy().round(3)


def _tensors(choices):
    """The right and the likely rows of each choice, and a sample that stands for the others."""
    chance, size = np.random.default_rng(0), _LIKELY_ROWS + _OTHER_ROWS
    values = np.zeros((len(choices), size, choices[0].values.shape[1]))
    gains, offsets = np.zeros((len(choices), size)), np.full((len(choices), size), _ABSENT)
    for number, choice in enumerate(choices):
        order = np.lexsort((-choice.guesses, choice.gains == 0))
        others = chance.permutation(order[_LIKELY_ROWS:])
        rows = np.concatenate([order[:_LIKELY_ROWS], others[:_OTHER_ROWS]])
        values[number, : len(rows)], gains[number, : len(rows)] = (
            choice.values[rows],
            choice.gains[rows],
        )
        offsets[number, : len(rows)] = 0
        offsets[number, _LIKELY_ROWS : len(rows)] = np.log(max(len(others) / _OTHER_ROWS, 1))
    shares = np.array([choice.shares for choice in choices])
    return (torch.tensor(one, dtype=torch.float32) for one in (values, gains, offsets, shares))


def _limits(recipe):
    bounds = [recipe.bounds.get(name, (-np.inf, np.inf)) for name in recipe.signals]
    sides = (
        [np.broadcast_to(one, len(QUERY_LENGTHS)) for one in side]
        for side in zip(*bounds, strict=True)
    )
    return (torch.tensor(np.array(side), dtype=torch.float32) for side in sides)
