"""The report's pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dulcet.training.analysis import ListenerAgreement
from dulcet.training.figures import MAX_GROUPS
from dulcet.training.fitting.results import Results, Selected
from dulcet.training.fitting.run import Run

_GUIDE: dict[str, Any] = {"color": "#6b7280", "linewidth": 1}


def predicted_against_rated(run: Run) -> Figure:
    """Each voice's held-out score against its label, coloured by group."""
    figure, axes = _axes("label from the listeners", "held-out score")
    held, groups = run.held_out, run.source.corpus.groups
    names = np.unique(groups)
    for name in names if len(names) <= MAX_GROUPS else [None]:
        member = slice(None) if name is None else groups == name
        points = held.labels[member], held.likability[member]
        axes.scatter(*points, s=18, alpha=0.7, linewidths=0, label=str(name or "other")[:20])
    axes.axhline(float(np.nanmean(held.labels)), **_GUIDE)
    axes.axvline(float(np.nanmean(held.labels)), **_GUIDE)
    if 1 < len(names) <= MAX_GROUPS:
        _legend(axes)
    return figure


def learning_curve(results: Results) -> Figure:
    """Held-out correlation against the number of training speakers."""
    figure, axes = _axes("speakers trained on", "held-out CC")
    sizes, points = list(results.learning_curve), results.learning_curve.values()
    axes.fill_between(sizes, *np.transpose([each.cc_interval for each in points]), alpha=0.15)
    axes.plot(sizes, [each.cc for each in points], marker="o", label="model, with 95% interval")
    if results.reliability:
        axes.axhline(results.reliability.ceiling, linestyle="dashed", label="ceiling", **_GUIDE)
    axes.axhline(0, **_GUIDE)
    axes.set_xlim(left=0)
    _legend(axes)
    return figure


def reliability_curve(results: Results) -> Figure:
    """How often voices were rated above typical, against the chance that the model gave them."""
    figure, axes = _axes("chance that the model gave", "share rated above typical")
    bins = results.reliability_curve
    given = [each.mean_chance for each in bins]
    axes.plot([0, 1], [0, 1], linestyle="dashed", label="exactly right", **_GUIDE)
    axes.vlines(given, *np.transpose([each.share_interval for each in bins]), alpha=0.4)
    shares = [each.share_above for each in bins]
    axes.plot(given, shares, marker="o", label="held-out voices,\nwith 95% interval")
    axes.set(xlim=(0, 1), ylim=(-0.02, 1.02))
    _legend(axes)
    return figure


def agreement(listeners: Sequence[ListenerAgreement]) -> Figure:
    """How many listeners agree how well with the others."""
    figure, axes = _axes("correlation with the other listeners", "listeners")
    values = [each.agreement_with_others for each in listeners]
    axes.hist([value for value in values if value is not None], np.linspace(-1, 1, 21).tolist())
    return figure


def selection_curves(selection: Mapping[str, Selected]) -> Figure:
    """Obuchi's Figure 4."""
    figure, axes = _axes("features kept", "semi-open correlation (not held out)")
    for target, each in selection.items():
        axes.plot(*np.transpose(each.curve), label=target)
    _legend(axes)
    return figure


def _axes(across: str, upward: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=upward)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(axes: Axes) -> None:
    for text in axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)
