"""A record in a few lines of the terminal."""

from typing import Any

from graphward.experiment.record import Record


def summary(record: Record) -> str:
    methods, graph = record["methods"], record["graph"]
    homophily = "" if graph["homophily"] is None else f", homophily {graph['homophily']:.2f}"
    rows = [("Graph", f"{methods['dataset']}: {graph['nodes']:,} nodes, {graph['edges']:,} edges{homophily}")]
    if "attack" in record:
        rows.append(("Attack", _attack(methods["attack"], record["attack"])))
    rows.append(("Defense", _defense(methods["defense"], record["defense"])))
    if "metrics" in record:
        rows += _accuracy(methods["model"], record["metrics"])
    rows.append(("Seconds", ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in record["seconds"].items())))
    return "\n".join(f"{label:<10}{text}" for label, text in rows)


def _attack(name: str, attack: dict[str, Any]) -> str:
    if attack["budget"] == 0:
        return "none"
    cached = ", from the cache" if attack["cached"] else ""
    return f"{name} ({attack['threat']}): {attack['flips']:,} flips of {attack['budget']:,} allowed{cached}"


def _defense(name: str, defense: dict[str, Any]) -> str:
    if name == "none":
        return name
    shown = {key: value for key, value in defense.items() if isinstance(value, int | float | str)}
    removed, added = shown.pop("edges_removed"), shown.pop("edges_added")
    settings = ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in shown.items()
    )
    return (
        f"{name}: {removed:,} edges removed"
        + (f", {added:,} added" if added else "")
        + (f" ({settings})" if settings else "")
    )


def _accuracy(model: str, metrics: dict[str, Any]) -> list[tuple[str, str]]:
    repeats = len(metrics["test_accuracies"])
    rows = [("Model", f"{model}, test accuracy" + (f" over {repeats} repeats" if repeats > 1 else ""))]
    for label, key in (("clean", "clean"), ("attacked", "attacked"), ("defended", "test")):
        if f"{key}_accuracy" in metrics:
            deviation = f" ± {100 * metrics[f'{key}_accuracy_std']:.1f}" if repeats > 1 else ""
            rows.append(("", f"{label:<10}{100 * metrics[f'{key}_accuracy']:.1f}%{deviation}"))
    return rows
