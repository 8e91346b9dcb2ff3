"""The report's figures, each as an <img> that holds its own picture."""

import base64
import html
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lgfr.experiments.comparison import Entrant
from lgfr.experiments.statistics import rmse
from lgfr.experiments.studies import length_groups

_BLUE, _ORANGE, _GREY = "#2f6fd0", "#e8762c", "#8a93a5"
_ACROSS = 4


def learning_curves(entrants: list[Entrant]) -> str:
    figure = Figure()
    for axes, entrant in _panels(figure, entrants, "epoch", "RMSE"):
        for trial in entrant.trials:
            epochs = np.arange(len(trial.outcome.epochs)) + 1
            for name, colour in (("train", _GREY), ("validation", _BLUE)):
                errors = [getattr(epoch, f"{name}_rmse") for epoch in trial.outcome.epochs]
                axes.plot(epochs, errors, ".-", color=colour, linewidth=1, markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _image(figure, "Training and validation RMSE by epoch")


def predicted_against_true(entrants: list[Entrant], scale: tuple[float, float]) -> str:
    figure = Figure()
    for axes, entrant in _panels(figure, entrants, "true stars", "predicted"):
        stars = np.unique(entrant.ratings)
        stars = stars if len(stars) <= 11 else np.linspace(*scale, 11)
        nearest = np.abs(entrant.ratings[:, None] - stars).argmin(axis=1)
        groups = pd.Series(entrant.trials[0].predictions()).groupby(stars[nearest])
        low, lower, middle, upper, high = map(groups.quantile, (0.05, 0.25, 0.5, 0.75, 0.95))
        axes.plot(scale, scale, color=_GREY, linewidth=1, linestyle=":")
        axes.vlines(middle.index, low, high, color=_BLUE, linewidth=1)
        axes.vlines(middle.index, lower, upper, color=_BLUE, linewidth=6)
        axes.plot(middle.index, middle, "o", color=_ORANGE, markersize=4)
    return _image(figure, "Predicted against true stars")


def error_by_length(entrants: list[Entrant], rows: pd.DataFrame) -> str:
    figure, groups = Figure(figsize=(9.6, 3)), length_groups(rows, 5)
    axes = _plain(figure.subplots())
    for entrant in entrants:
        errors = [rmse(entrant.errors[:, chosen]) for chosen in groups.values()]
        style = "o-" if entrant.reads == "review" else "s--"
        axes.plot(list(groups), errors, style, label=_literal(entrant.label), markersize=4)
    axes.set_ylabel("RMSE")
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return _image(figure, "RMSE by review length")


def _panels(
    figure: Figure, entrants: list[Entrant], across: str, up: str
) -> Iterator[tuple[Axes, Entrant]]:
    rows = -(-len(entrants) // _ACROSS)
    figure.set_size_inches(9.6, 2.2 * rows)
    for number, entrant in enumerate(entrants):
        axes = _plain(figure.add_subplot(rows, _ACROSS, number + 1))
        axes.set_title(_literal(entrant.label), fontsize=10, loc="left")
        axes.set(xlabel=across, ylabel="" if number % _ACROSS else up)
        yield axes, entrant


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return axes


def _literal(label: str) -> str:
    return " " + label.replace("$", r"\$")  # a leading underscore would hide it from a legend


def _image(figure: Figure, description: str) -> str:
    figure.tight_layout()
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{encoded}">'
