"""A record in a few lines of the terminal."""

from typing import Any

from graphward.runs.record import Record, headline, leading_metric, metric_keys

_METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "average_precision": "average precision",
}


def summary(record: Record) -> str:
    methods, graph = record["methods"], record["graph"]
    homophily = "" if graph["homophily"] is None else f", homophily {graph['homophily']:.2f}"
    rows = [("Graph", f"{methods['dataset']}: {graph['nodes']:,} nodes, {graph['edges']:,} edges{homophily}")]
    if "attack" in record:
        rows.append(("Attack", _attack(methods["attack"], record["attack"])))
        rows += [("", _member(member)) for member in record["attack"].get("members", ())]
    rows.append(("Defense", _defense(methods["defense"], record["defense"])))
    if "metrics" in record:
        rows += _scores(record)
        if "goal_success" in record["metrics"]:
            rows.append(("Goal", f"reached on {record['metrics']['goal_success']:.1%} of the nodes that it concerns"))
    if "risk" in record:
        rows.append(("Risk", _risk(record["risk"])))
    rows.append(("Seconds", ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in record["seconds"].items())))
    return "\n".join(f"{label:<10}{text}" for label, text in rows)


def _attack(name: str, attack: dict[str, Any]) -> str:
    if not (attack["budget"] or attack.get("edited_nodes") or attack.get("bits") or attack.get("radius")):
        return "none"
    cached = ", from the cache" if attack["cached"] else ""
    setting = attack["threat"] + (", adaptive" if attack["adaptive"] else "")
    if "targets" in attack:
        setting += (
            f", {attack['targets']:,} targets {'in one graph' if attack['protocol'] == 'joint' else 'each alone'}"
        )
    if "edited_nodes" in attack:
        made = f"{attack['changed_features']:,} features changed at {attack['edited_nodes']:,} nodes"
    elif "injected_nodes" in attack:
        made = f"{attack['injected_nodes']:,} new nodes with {attack['flips']:,} edges"
    else:
        made = f"{attack['flips']:,} flips of {attack['budget']:,} allowed"
    return f"{name} ({setting}): {made}{cached}"


def _member(member: dict[str, Any]) -> str:
    return f"{member['name']:<34}{'could not run' if member['error'] else format(member['score'], '.1%')}"


def _risk(risk: dict[str, Any]) -> str:
    falling = [
        sum(n for flips, n in zip(risk["flips"], risk["counts"], strict=True) if flips <= most) for most in (1, 3)
    ]
    return f"of {risk['nodes']:,} nodes, one flip changes {falling[0]:,}, and up to three {falling[1]:,}; see risk.csv"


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


def _scores(record: Record) -> list[tuple[str, str]]:
    methods, metrics, metric, nodes = record["methods"], record["metrics"], leading_metric(record), headline(record)
    repeats = len(metrics["test_accuracies"])
    title = f"{methods['model']}, {nodes} {_METRIC_NAMES[metric]}"
    rows = [("Model", title + (f" over {repeats} repeats" if repeats > 1 else ""))]
    stages = ("clean_target", "attacked_target", "target") if nodes == "target" else ("clean", "attacked", "test")
    labels = ("clean", "attacked", "result" if methods["defense"] == "none" else "defended")
    for label, stage in zip(labels, stages, strict=True):
        mean, deviation, _ = metric_keys(stage, metric)
        if mean in metrics:
            spread = f" ± {100 * metrics[deviation]:.1f}" if repeats > 1 else ""
            rows.append(("", f"{label:<10}{metrics[mean]:.1%}{spread}"))
    if (line := metrics.get(metric_keys("distilled", metric)[0])) is not None:
        rows.append(("", f"{'to beat':<10}{line:.1%}: model=distilled, which reads no edge"))
    if (certified := metrics.get("certified_accuracy")) is not None:
        rows.append(("", f"{'certified':<10}{certified:.1%} accuracy under any flips within this budget"))
        if smoothing := record["config"].get("smoothing"):
            rows.append(("", f"{'':<10}each node with {smoothing['confidence']:.1%} confidence"))
    elif "certified_accuracy" in metrics:
        rows.append(
            ("", f"{'certified':<10}nothing: the proof needs defense=none and threat=evasion, and covers edge flips")
        )
    others = [
        f"{name} {metrics[f'test_{key}']:.1%}"
        for key, name in _METRIC_NAMES.items()
        if (key, nodes) != (metric, "test") and metrics[f"test_{key}"] is not None
    ]
    return [
        *rows,
        ("Test", ", ".join(others)),
        ("", f"always answering with the majority class has accuracy {metrics['majority_rate']:.1%}"),
    ]
