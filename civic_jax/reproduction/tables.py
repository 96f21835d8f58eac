"""Tables 3, 7 and 9 as Markdown, in percent, with the mean and deviation over seeds."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from civic_jax.relations.object_pairs import DEPTHS
from civic_jax.reproduction.settings import Outcome, Scores

# Each setting's title, and its R@1 in the paper.
_TABLE_3 = {
    "motifnet": ("MotifNet", "35.6"),
    "adv": ("MotifNet Adv", "37.7"),
    "wd": ("MotifNet wd", "37.7"),
    "wd_adv": ("MotifNet wd Adv", "43.3"),
    "wd_fine": ("MotifNet wd fine", "38.9"),
    "wd_adv_fine": ("MotifNet wd Adv+fine", "43.1"),
    "adv_decoding": ("MotifNet Adv, decoder kept at test time", ""),
    "neutral": ("Control: neutral bias", ""),
    "boost": ("Control: constant boost", ""),
    "wd_adv_neutral": ("Ours: wd Adv, then a neutral bias", ""),
    "counts": ("Ours: bias from the relation set", ""),
    "proportions": ("Ours: matched proportions", ""),
    "shifted": ("Ours: the same, shifted to spare seen pairs", ""),
}
_TABLE_9 = {"wd_adv": _TABLE_3["wd_adv"], "wd_adv_starred": ("MotifNet wd Adv*", "38.0")}
_TABLE_7 = {
    "motifnet": ("MotifNet", "24.6 / 28.1 / 30.2"),
    "wd": ("MotifNet wd", "22.5 / 26.6 / 28.4"),
}
_CONTROLS = ("neutral", "boost")
_MEASURES = {f"recall_at_{depth}": f"R@{depth}" for depth in DEPTHS} | {
    "predicate_accuracy": "Predicate accuracy"
}


def table_3(outcomes: Sequence[Outcome]) -> str:
    """With the controls and our variants, and each setting's lead over the controls."""
    boosts = ", ".join(f"{one.boost:g}" for one in outcomes)
    note = f"The constant boost of each seed, chosen by validation R@1 over all pairs: {boosts}."
    return "\n\n".join([_by_pairs(_TABLE_3, outcomes), *_leads(outcomes), note])


def table_9(outcomes: Sequence[Outcome]) -> str:
    return _by_pairs(_TABLE_9, outcomes)


def table_7(runs: Sequence[Mapping[str, Mapping[str, Any]]]) -> str:
    """From each seed's `score_scene_graphs` of the two pre-trained models."""
    tasks = [name for name in ("predcls", "sgcls", "sggen") if name in runs[0]["wd"]]
    depths = (20, 50, 100)
    rows = [
        [
            title,
            task,
            *(
                _cell(run[name][task]["constrained"][f"recall_at_{k}"] for run in runs)
                for k in depths
            ),
            published,
        ]
        for name, (title, published) in _TABLE_7.items()
        for task in tasks
    ]
    return _markdown(["Model", "Task", *(f"R@{k}" for k in depths), "In the paper"], rows)


def _by_pairs(settings: Mapping[str, tuple[str, str]], outcomes: Sequence[Outcome]) -> str:
    parts = []
    for pairs in ("all", "seen", "unseen"):
        photos = [one.settings["wd"][pairs]["photos"] for one in outcomes]
        rows = [
            [
                title,
                *(_cell(one.settings[name][pairs][x] for one in outcomes) for x in _MEASURES),
                *([published] if pairs == "all" else []),
            ]
            for name, (title, published) in settings.items()
        ]
        titles = ["Setting", *_MEASURES.values(), *(["R@1 in the paper"] if pairs == "all" else [])]
        parts.append(f"{pairs.capitalize()} pairs, in {', '.join(map(str, photos))} test photos:")
        parts.append(_markdown(titles, rows) if any(photos) else "None.")
    return "\n\n".join(parts)


def _leads(outcomes: Sequence[Outcome]) -> list[str]:
    """Differences within each seed. The better control has the higher R@1 on unseen pairs."""
    usable = [one for one in outcomes if one.settings["wd"]["unseen"]["photos"]]
    if not usable:
        return []
    rows = []
    for name, (title, _) in _TABLE_3.items():
        leads = [_lead(one, one.settings[name]) for one in usable]
        rows.append([title, *(_cell(column, "+.1f") for column in zip(*leads, strict=True))])
    titles = ["Setting", "Unseen", "Seen", "All", "Unseen, over a boost as costly to seen pairs"]
    return ["R@1 minus that of the better control:", _markdown(titles, rows)]


def _lead(outcome: Outcome, scores: Scores) -> list[float | None]:
    def first(of: Scores, pairs: str) -> Any:
        return of[pairs]["recall_at_1"]

    control = max((outcome.settings[x] for x in _CONTROLS), key=lambda one: first(one, "unseen"))
    leads = [
        first(scores, pairs) - first(control, pairs) if scores[pairs]["photos"] else None
        for pairs in ("unseen", "seen", "all")
    ]
    if not scores["seen"]["photos"]:
        return [*leads, None]
    curve = sorted((first(one, "seen"), first(one, "unseen")) for one in outcome.boosts.values())
    as_costly = np.interp(first(scores, "seen"), *np.transpose(curve))
    return [*leads, first(scores, "unseen") - float(as_costly)]


def _cell(values: Iterable[float | None], style: str = ".1f") -> str:
    percents = [100 * value for value in values if value is not None]
    spread = f" ± {statistics.stdev(percents):.1f}" if percents[1:] else ""
    return format(statistics.fmean(percents), style) + spread if percents else ""


def _markdown(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *rows])
