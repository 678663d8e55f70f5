"""Boltzmann machines by brute force over every state of every unit."""

import itertools

import numpy as np
from scipy.special import logsumexp

import bornbench as bb

# Pairs among and between both layers, a triple and a quadruple, on 4 visible and 3 hidden units.
TANGLE = [(0, 1), (4, 0), (1, 5), (2, 6), (4, 5), (5, 6), (2, 3, 4), (0, 1, 3, 6)]


def strings(n):
    return np.array(list(itertools.product([0, 1], repeat=n)))


def features(n_units, edges):
    states = strings(n_units)
    products = [states[:, [unit for unit in edge if unit >= 0]].prod(axis=1) for edge in edges]
    return np.column_stack([states, *products])


def log_weights(fitted):
    """Of every state, with a row for each visible string."""
    machine = fitted.model
    coefficients = machine.beta * machine.coefficients(fitted.params)
    return (features(machine.n_units, machine.edges) @ coefficients).reshape(2**fitted.n_bits, -1)


def log_law(fitted):
    logs = logsumexp(log_weights(fitted), axis=1)
    return logs - logsumexp(logs)


def law(fitted):
    return bb.Table(np.exp(log_law(fitted)))


def at_random(machine, seed=0, scale=1):
    return bb.Fitted(machine, np.random.default_rng(seed).normal(0, scale, machine.n_params))


def total_variation(a, b):
    return np.abs(a.table().weights - b.table().weights).sum() / 2
