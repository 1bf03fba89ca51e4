"""Figures as lines on the screen, as JSON and as Markdown."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measure import Figure


def machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return {
        "processor": names[0].partition(": ")[2] if names else platform.machine(),
        "cores": os.cpu_count(),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": platform.system(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("uptdnet", "numpy", "polars", "torch")},
        **{name: value for name, value in os.environ.items() if name.endswith("_THREADS") or "BLAS_CORE" in name},
    }


def cells(figure: Figure) -> list[str]:
    """The name, value, target and detail."""
    value, target = figure.value, ""
    if figure.most is not None:
        target = f"at most {figure.most:,}: {'met' if value <= figure.most else 'MISSED'}"
    if figure.least is not None:
        target = f"at least {figure.least:,}: {'met' if value >= figure.least else 'MISSED'}"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return [figure.name, f"{number} {figure.unit}".strip(), target, figure.detail]


def _markdown(results: dict[str, Any]) -> str:
    lines = [f"`{results['command']}`", "", ", ".join(f"{key} {value}" for key, value in results["machine"].items())]
    if results["smoke"]:
        lines += ["", "A smoke run, on toy logs: its figures and targets mean nothing."]
    for name, part in results["parts"].items():
        lines += ["", f"## {name}", "", "| What | Measured | Target | Detail |", "|---|---|---|---|"]
        lines += [f"| {' | '.join(cells(Figure(**each)))} |" for each in part["figures"]]
        if part["error"]:
            lines += ["", f"This part failed: {part['error']}"]
    return "\n".join(lines) + "\n"


def write(results: dict[str, Any], as_json: Path | None, as_markdown: Path | None) -> None:
    if as_json:
        as_json.write_text(json.dumps(results, indent=1))
    if as_markdown:
        as_markdown.write_text(_markdown(results))
