"""A comparison as tables: for the terminal, Markdown, LaTeX and spreadsheets."""

import csv
import io
import re

from acem_core.comparison.results import Result
from acem_core.spreadsheet import as_cell

COLUMNS = {
    "val/accuracy": "val",
    "test/accuracy": "test",
    "blackbox/accuracy": "black box",
    "test/cas": "CAS",
    "test/cas_shuffled": "CAS, shuffled",
    "trust/shuffled_accuracy": "other's concepts",
    "concepts/count": "concepts",
    "concepts/area": "region size",
    "concepts/recurring": "recurring",
    "concepts/matched_f1": "matched F1",
    "clusters/silhouette": "cluster silhouette",
    "clusters/matched_f1": "cluster F1",
    "clusters/in_box": "cluster in box",
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"±": r"$\pm$", "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}


def cells(results: list[Result]) -> list[list[str]]:
    """A header, then a row a candidate of mean ± sd."""
    keys = [key for key in COLUMNS if any(key in result.means for result in results)]
    rows = [[" ".join(r.name.split()), *(_figure(r, key) for key in keys)] for r in results]
    return [["", *(COLUMNS[key] for key in keys)], *rows]


def _figure(result: Result, key: str) -> str:
    if key not in result.means:
        return "-"
    digits = 0 if key == "concepts/count" else 3
    spread = f" ± {result.deviations[key]:.{digits}f}" if key in result.deviations else ""
    return f"{result.means[key]:.{digits}f}{spread}"


def as_text(results: list[Result]) -> str:
    rows = cells(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_markdown(results: list[Result]) -> str:
    rows = [[re.sub(r"([\\|*_`<>\[\]&])", r"\\\1", cell) for cell in row] for row in cells(results)]
    rows.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(results: list[Result]) -> str:
    def escape(cell: str) -> str:
        return "".join(f"\\{c}" if c in "&%$#_{}" else _LATEX.get(c, c) for c in cell)

    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in cells(results))
    layout = "l" + "c" * (len(cells(results)[0]) - 1)
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def as_csv(results: list[Result]) -> str:
    """A row a run, with every metric."""
    keys = sorted({key for result in results for run in result.runs for key in run.metrics})
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["name", "seed", "folder", *keys])
    for result in results:
        for run in result.runs:
            facts = [result.name, run.record.recipe["seed"], run.folder.name]
            table.writerow(map(as_cell, [*facts, *map(run.metrics.get, keys)]))
    return text.getvalue()
