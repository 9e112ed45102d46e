"""The map of voices and listeners' directions."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dulcet.training.arrays import Float64s
from dulcet.training.merit.space import MeritSpace

_MAX_NAMED_LISTENERS = 8
_MAX_COLOURED_GROUPS = 6
_LISTENER_COLOUR = "#6b7280"


def merit_map(space: MeritSpace, groups: Mapping[str, str] | None = None) -> Figure:
    """Draw the first two dimensions, or one as a ranking. `groups` colours the voices."""
    figure = Figure(figsize=(7, 6 if space.dims > 1 else 4.5), dpi=120, layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    points = _draw_ranking(axes, space) if space.dims == 1 else _draw_plane(axes, space)
    _draw_voices(axes, points, [(groups or {}).get(voice, "") for voice in space.voices])
    for index, side in (
        (space.attractiveness.argmax(), "right"),
        (space.attractiveness.argmin(), "left"),
    ):
        _name(axes, space.voices[index], points[index], side)
    legend = figure.legend(loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _draw_ranking(axes: Axes, space: MeritSpace) -> Float64s:
    merit = space.attractiveness
    axes.set(title="Merit in one dimension", xlabel="merit", ylabel="voices ranked lower (%)")
    return np.column_stack([merit, 100 * np.searchsorted(np.sort(merit), merit) / len(merit)])


def _draw_plane(axes: Axes, space: MeritSpace) -> Float64s:
    points = space.merits[:, :2]
    if np.isclose(space.consensus[0], 1):
        axes.set(xlabel="merit along the consensus", ylabel="merit that divides listeners")
    else:
        axes.set(xlabel="ξ", ylabel="η")
    shown = (
        "Merit space" if space.dims == 2 else f"Merit space: the first 2 of {space.dims} dimensions"
    )
    axes.set_title(shown)
    axes.set_aspect("equal", adjustable="datalim")
    reach = 1.05 * (float(np.linalg.norm(points, axis=1).max()) or 1)
    tips = reach * space.directions[:, :2]
    rays = LineCollection(
        [[(0, 0), tip] for tip in tips],
        colors=_LISTENER_COLOUR,
        linewidths=0.8,
        linestyles="dashed" if len(tips) < 50 else "solid",
        alpha=float(np.clip(40 / len(tips), 0.08, 0.8)),
        label=f"listeners ({len(tips)})",
        zorder=1,
    )
    axes.add_collection(rays)
    axes.plot(*np.outer(space.consensus[:2], [0, reach]), color="black", label="consensus")
    if len(tips) <= _MAX_NAMED_LISTENERS:
        for listener, tip in zip(space.listeners, tips, strict=True):
            _name(axes, listener, tip, "right" if tip[0] > 0 else "left")
    return points


def _draw_voices(axes: Axes, points: Float64s, groups: list[str]) -> None:
    if len(set(groups)) > _MAX_COLOURED_GROUPS:
        groups = [""] * len(groups)
    size = float(np.clip(6000 / len(points), 6, 30))
    for group in sorted(set(groups)):
        members = points[np.array(groups) == group]
        label = f"voices{': ' if group else ''}{group[:20]} ({len(members)})"
        axes.scatter(members[:, 0], members[:, 1], size, alpha=0.7, linewidths=0, label=label)


def _name(axes: Axes, text: str, point: Float64s, side: str) -> None:
    axes.annotate(
        text[:24],
        (point[0], point[1]),
        xytext=(0, 5),
        textcoords="offset points",
        horizontalalignment=side,
        fontsize=8,
        parse_math=False,
    )
