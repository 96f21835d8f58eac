"""A benchmark's results as a picture."""

import io
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

_PANELS = {
    "per_second": "Items a second",
    "cold_start_seconds": "Cold start (s)",
    "peak_host_mb": "Peak host memory (MB)",
    "share_of_product_rate": "Share of the product rate",
}


def plot(results: Mapping[str, Any]) -> bytes:
    """A PNG: bars for the cases, or lines for a table of scaling."""
    figure = _scaling(results["scaling"]) if "scaling" in results else _cases(results["cases"])
    figure.suptitle(f"{results['devices']} × {results['device']}")
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _cases(rows: list[dict[str, Any]]) -> Figure:
    units = {row["case"]: row["unit"] for row in rows if "unit" in row}
    names, sizes = list(units), sorted({row["size"] for row in rows})
    figure = Figure((13, 1.6 + 0.35 * len(names)), layout="constrained")
    panels, height = figure.subplots(1, len(_PANELS), sharey=True), 0.8 / len(sizes)
    for axes, (key, title) in zip(panels, _PANELS.items(), strict=True):
        for place, size in enumerate(sizes):
            shown = [row for row in rows if row["size"] == size and key in row]
            tops = [names.index(row["case"]) - 0.4 + (place + 0.5) * height for row in shown]
            axes.barh(tops, [row[key] for row in shown], height, label=f"size {size}")
        axes.set_title(title)
    panels[0].set_xscale("log")
    panels[0].set_yticks(range(len(names)), [f"{name} ({units[name]})" for name in names])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=4)
    return figure


def _scaling(rows: list[dict[str, Any]]) -> Figure:
    figure, devices = Figure((6, 4), layout="constrained"), [row["devices"] for row in rows]
    axes = figure.subplots()
    for key in (key for key in rows[0] if key.endswith("_per_second")):
        axes.plot(devices, [row[key] for row in rows], "o-", label=key.partition("_")[0])
    axes.set(xlabel="Devices", ylabel="Examples a second", xticks=devices, ylim=(0, None))
    axes.legend()
    return figure
