"""Writes a run's results as JSON, and a Markdown report with plots."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

RESULTS_DIRECTORY = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Plot:
    """A line or scatter plot of named series, with an optional horizontal threshold line."""

    name: str
    x_label: str
    y_label: str
    series: Mapping[str, Mapping[float, float] | Mapping[int, float] | Mapping[str, float]]
    threshold: float | None = None
    y_max: float | None = None


def create_output_directory(run_name: str, requested_directory: Path | None = None) -> Path:
    """Create `requested_directory`, or by default a new one in `RESULTS_DIRECTORY`."""
    if requested_directory:
        requested_directory.mkdir(parents=True, exist_ok=True)
        return requested_directory.resolve()
    RESULTS_DIRECTORY.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{run_name}-", dir=RESULTS_DIRECTORY))


def write_report(
    output_directory: Path, results: Mapping[str, object], plots: Sequence[Plot]
) -> None:
    for plot in plots:
        _draw_plot(plot).savefig(output_directory / f"{plot.name}.svg", metadata={"Date": None})
    text = json.dumps(results, indent=1)
    image_links = "".join(f"![{plot.y_label}]({plot.name}.svg)\n\n" for plot in plots)
    (output_directory / "results.json").write_text(text)
    (output_directory / "report.md").write_text(
        f"# {output_directory.name}\n\n{image_links}```json\n{text}\n```\n"
    )
    print(json.dumps(results), f"Report: {output_directory / 'report.md'}", sep="\n")


def _draw_plot(plot: Plot) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, points in plot.series.items():
        is_categorical = any(isinstance(key, str) for key in points)
        axes.plot(
            np.array(list(points)),
            list(points.values()),
            "o" if is_categorical else ".-",
            label=name,
        )
        axes.tick_params("x", labelrotation=60 * is_categorical)
    if plot.threshold is not None:
        axes.axhline(plot.threshold, color="grey", linestyle=":")
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label, ylim=(0, plot.y_max))
    axes.legend(frameon=False)
    return figure
