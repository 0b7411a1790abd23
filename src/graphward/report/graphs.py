"""Which runs were made on splits of one graph, and so may be pooled."""

from collections import defaultdict
from collections.abc import Sequence

from scipy.cluster.hierarchy import DisjointSet

from graphward.report.labels import distinct_labels, key_of, stated
from graphward.report.runs import Run
from graphward.runs.cell import Settings

# These choose one of a graph's splits. Any other setting of the split, such as its sizes, makes another protocol.
_DRAWS = ("split.seed", "split.index", "split.fold", "split.path", "dataset.split_column")
_COUNTS = ("nodes", "edges", "features", "homophily")
_SIZES = ("train_nodes", "val_nodes", "test_nodes")


def graph_labels(runs: Sequence[Run]) -> list[str]:
    """For each run, oldest first, a name that it shares only with the same graph under the same protocol."""
    good = [run for run in runs if run.ok]
    protocols = _protocols(good)
    # The same settings can still mean two graphs, as when a file was edited. They are numbered from the newest.
    versions: dict[tuple[str, str], list[str]] = defaultdict(list)
    keys: dict[str, str] = {}
    for run in reversed(good):
        if (content := _content(run)) not in keys:
            alike = versions[protocols[content], key_of([run.graph.get(key) for key in _DRAWS])]
            keys[content] = f"{protocols[content]} {len(alike)}"
            alike.append(content)
    # A failure does not know its graph, so it takes that of the newest run with its settings.
    by_settings = {_protocol(run): keys[_content(run)] for run in good}
    found = [keys[_content(run)] if run.ok else by_settings.get(key := _protocol(run), key) for run in runs]

    members: dict[str, list[Settings]] = defaultdict(list)
    for key, run in zip(found, runs, strict=True):
        members[key].append(run.graph)
    shown = {
        key: {name: value for name, value in many[0].items() if name not in _DRAWS or _shared(name, many)}
        for key, many in members.items()
    }
    labels = distinct_labels(shown, "dataset")
    return [labels[key] for key in found]


def _protocols(runs: Sequence[Run]) -> dict[str, str]:
    """For each split graph, a key that the other splits of that graph have too."""
    known: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        if unsplit := run.record["graph"].get("unsplit_digest"):
            known[_described(run)].add(unsplit)
    groups = DisjointSet()
    for run in runs:
        # An earlier release's record has no digest of the graph without its split.
        candidates = known[described := _described(run)]
        unsplit = run.record["graph"].get("unsplit_digest") or (min(candidates) if len(candidates) == 1 else "")
        # Settings that differ, as split=auto and split=random do, are one protocol if they gave the same split.
        for each in (ends := (_content(run), f"{described} {unsplit}")):
            groups.add(each)
        groups.merge(*ends)
    return {each: min(group) for group in groups.subsets() for each in group}


def _content(run: Run) -> str:
    return run.split + " inductive" * (run.graph["inductive"] is True)


def _protocol(run: Run) -> str:
    return key_of(stated({key: value for key, value in run.graph.items() if key not in _DRAWS}))


def _described(run: Run) -> str:
    counts = (*_COUNTS, *_SIZES) if "split.path" in run.graph else _COUNTS
    return _protocol(run) + key_of([run.record["graph"].get(key) for key in counts])


def _shared(name: str, many: list[Settings]) -> bool:
    return all(settings.get(name) == many[0][name] for settings in many)
