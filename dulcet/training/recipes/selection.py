"""Backward stepwise selection for a second-order polynomial kernel.

Refitting an SVR in ten folds for every possible removal would take half a million fits for 324
features. Its least-squares form gives all ten folds from one matrix inverse, and that inverse
also gives a first-order estimate of every removal, so only the promising ones are tried.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack

from dulcet.training.arrays import Float64s, Indices, Mask
from dulcet.training.recipes.parts import Selection

# Errors on a target between 0 and 1 are about this large when an SVR's weights reach C = 1.
_RIDGE = 0.2
# A step removes one feature in this many, and so a single one from here down.
_STEP_DIVISOR = 30
_SHORTLIST = 4


def select(inputs: Float64s, target: Float64s, folds: Sequence[Mask]) -> Selection:
    """Remove features until one is left, and keep the subset that cross-validated best."""
    problem = _Problem(inputs, target, folds)
    columns = np.arange(inputs.shape[1])
    steps = []
    while len(columns):
        trial = problem.trial(columns)
        steps.append((trial.correlation, -len(columns), columns))
        count = math.ceil(len(columns) / _STEP_DIVISOR)
        ranked = np.argsort(-trial.estimated_gains(problem.inputs[:, columns]), kind="stable")
        # In a large step, the clearest cases go untried.
        sure = max(count - _SHORTLIST, 0)
        shortlist = ranked[sure : count + _SHORTLIST]
        tried = problem.without_each(trial, columns[shortlist])
        worst = shortlist[np.argsort(-tried, kind="stable")[: count - sure]]
        columns = np.delete(columns, [*ranked[:sure], *worst])
    top, _, kept = max(steps, key=lambda step: step[:2])
    curve = tuple((len(each), correlation) for correlation, _, each in steps)
    return Selection(curve, kept, top - problem.without_each(problem.trial(kept), kept))


class _Trial:
    """Least-squares SVR, cross-validated in closed form, on one matrix of inner products."""

    def __init__(self, products: Float64s, target: Float64s, folds: Sequence[slice]) -> None:
        self.products, self._folds = products, folds
        kernel = products**2
        kernel.flat[:: len(kernel) + 1] += _RIDGE
        # The kernel's inverse is rootᵀ root. Projecting out the ones frees the intercept.
        root, _ = lapack.dtrtri(lapack.dpotrf(kernel.T, True, overwrite_a=True)[0], True)
        ones = root.sum(axis=1)
        self._root = blas.dger(-1 / (ones @ ones), ones, ones @ root, a=root, overwrite_a=True)
        self._weights = self._root @ target @ self._root
        self._errors = self._solve_by_fold(self._weights)
        predicted = target - self._errors
        self._predicted, self._target = predicted - predicted.mean(), target - target.mean()
        self._size = float(np.linalg.norm(self._predicted)) or 1.0
        self._target /= np.linalg.norm(self._target) or 1.0
        self.correlation = float(self._predicted @ self._target) / self._size

    def estimated_gains(self, inputs: Float64s) -> Float64s:
        """To first order, what removing each column would add to the correlation."""
        by_error = (self.correlation * self._predicted / self._size - self._target) / self._size
        pulls = self._solve_by_fold(by_error)
        left, right = (
            self._root.T @ np.column_stack([self._root[:, f] @ values[f] for f in self._folds])
            for values in (pulls, self._errors)
        )
        by_kernel = left @ (right - self._weights[:, None]).T
        # Without column x, the kernel changes by (xxᵀ)² − 2 xxᵀ × products, element by element.
        changes = inputs**2 * (by_kernel @ inputs**2)
        changes -= 2 * inputs * ((by_kernel * self.products) @ inputs)
        return np.asarray(changes.sum(axis=0))

    def _solve_by_fold(self, values: Float64s) -> Float64s:
        solved = np.empty_like(values)
        for fold in self._folds:
            part = self._root[:, fold]
            _, solved[fold], _ = lapack.dposv(part.T @ part, values[fold])
        return solved


class _Problem:
    def __init__(self, inputs: Float64s, target: Float64s, folds: Sequence[Mask]) -> None:
        order = np.concatenate([np.flatnonzero(fold) for fold in folds])
        self.inputs, self._target = inputs[order], target[order]
        edges = np.cumsum([0, *map(np.sum, folds)])
        self._folds = [slice(*ends) for ends in pairwise(edges)]

    def trial(self, columns: Indices) -> _Trial:
        inputs = self.inputs[:, columns]
        return _Trial(inputs @ inputs.T, self._target, self._folds)

    def without_each(self, trial: _Trial, columns: Indices) -> Float64s:
        """The correlation once each of `columns`, alone, is taken out of `trial`."""
        reduced = (trial.products - np.outer(each, each) for each in self.inputs.T[columns])
        return np.array([_Trial(each, self._target, self._folds).correlation for each in reduced])
