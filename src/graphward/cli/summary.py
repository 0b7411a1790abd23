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
        rows += _accuracy(methods["model"], record["metrics"], methods["defense"] != "none")
    rows.append(("Seconds", ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in record["seconds"].items())))
    return "\n".join(f"{label:<10}{text}" for label, text in rows)


def _attack(name: str, attack: dict[str, Any]) -> str:
    if attack["budget"] == 0:
        return "none"
    cached = ", from the cache" if attack["cached"] else ""
    setting = attack["threat"] + (", adaptive" if attack["adaptive"] else "")
    if "targets" in attack:
        setting += (
            f", {attack['targets']:,} targets {'in one graph' if attack['protocol'] == 'joint' else 'each alone'}"
        )
    return f"{name} ({setting}): {attack['flips']:,} flips of {attack['budget']:,} allowed{cached}"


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


def _accuracy(model: str, metrics: dict[str, Any], defended: bool) -> list[tuple[str, str]]:
    repeats = len(metrics["test_accuracies"])
    on_targets = "target_accuracy" in metrics
    title = f"{model}, {'target' if on_targets else 'test'} accuracy"
    rows = [("Model", title + (f" over {repeats} repeats" if repeats > 1 else ""))]
    keys = ("clean_target", "attacked_target", "target") if on_targets else ("clean", "attacked", "test")
    for label, key in zip(("clean", "attacked", "defended" if defended else "result"), keys, strict=True):
        if f"{key}_accuracy" in metrics:
            deviation = f" ± {100 * metrics[f'{key}_accuracy_std']:.1f}" if repeats > 1 else ""
            rows.append(("", f"{label:<10}{100 * metrics[f'{key}_accuracy']:.1f}%{deviation}"))
    return rows
