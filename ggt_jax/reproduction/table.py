"""Table 1, from finished runs."""

import collections
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# The paper's own Table 1, on its own test set.
PUBLISHED = {
    "mlp": "0.1380",
    "rnn": "0.0289",
    "graph_rnn": "0.0245",
    "ggt_no_ca": "0.0192",
    "ggt": "0.0158",
}
COLUMNS = {
    "streetmover_paper": ("StreetMover, paper's protocol", ".4f"),
    "streetmover": ("StreetMover, exact", ".4f"),
    "streetmover_noisy": ("Exact, medium noise", ".4f"),
    "loss": ("Validation loss, real steps", ".4f"),
    "loss_padded": ("Validation loss, padded", ".4f"),
    "delta_edges": ("Δ edges", ".2f"),
    "delta_nodes": ("Δ nodes", ".2f"),
    "exact_graphs": ("Exact graphs", ".1%"),
}


def summarise(records: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One row for each model and pre-training, with each score's mean and sample deviation."""
    groups = collections.defaultdict(list)
    for record in records:
        groups[record["run"]["model"], record["run"]["pretraining"]].append(record["scores"])
    order = list(dict.fromkeys([*PUBLISHED, *sorted(model for model, _ in groups)]))
    rows = []
    for model, pretraining in sorted(groups, key=lambda key: (order.index(key[0]), key[1])):
        runs = groups[model, pretraining]
        values = {name: [run[name] for run in runs] for name in COLUMNS if name in runs[0]}
        rows.append(
            {
                "model": model,
                "pretraining": pretraining,
                "runs": len(runs),
                "mean": {name: statistics.mean(one) for name, one in values.items()},
                "std": {name: statistics.stdev(one) for name, one in values.items() if one[1:]},
            }
        )
    return rows


def table_one(rows: Iterable[Mapping[str, Any]], terms: Mapping[str, Any]) -> str:
    """Markdown, under a line that gives the experiment's `terms`."""
    titles = [title for title, _ in COLUMNS.values()]
    cells = [
        [
            row["model"],
            row["pretraining"],
            str(row["runs"]),
            PUBLISHED.get(row["model"], ""),
            *(_cell(row, name) for name in COLUMNS),
        ]
        for row in rows
    ]
    return (
        f"{terms['training_tiles']:,} training tiles for each model; {terms['test_tiles']:,} test "
        f"tiles of {terms['dataset']}.\n\n"
        + markdown(["Model", "Pre-training", "Runs", "In the paper", *titles], cells)
    )


def markdown(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(row: Mapping[str, Any], name: str) -> str:
    values = (row[kind][name] for kind in ("mean", "std") if name in row[kind])
    return " ± ".join(format(value, COLUMNS[name][1]) for value in values)
