"""Sending a record that is already on disk to Weights & Biases. Nothing that goes wrong here fails a run."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphward.runs.cell import cell_name, flatten, is_clean, strength, victim_names
from graphward.runs.record import FILE_NAME, Record, headline, score, validation_score
from graphward.support.errors import GraphwardError, check_choice, check_number, suggestion

if TYPE_CHECKING:
    from wandb import Run

    from graphward.runs.run import Finished

log = logging.getLogger("graphward")

_SETTINGS = ("name", "project", "entity", "mode", "tags", "timeout")
_LONGEST_GROUP = 128  # a limit of the server, which the client does not check
_SUMMARY_SECTIONS = ("graph", "attack", "defense", "metrics", "detection", "seconds")

# Once a server has failed, the later cells of this process do not wait for it again.
_unreachable: set[str] = set()


def check_logger(config: dict[str, Any]) -> None:
    """A run is sent after the work, which is too late to learn that W&B refuses it."""
    logger = config["logger"]
    if check_choice("logger.name", logger.get("name"), ("none", "wandb")) == "wandb":
        for key in logger.keys() - _SETTINGS:
            raise GraphwardError(f"logger.{key} is not a setting.{suggestion(key, _SETTINGS)}")
        check_choice("logger.mode", logger["mode"], ("auto", "offline"))
        check_number("logger.timeout", logger["timeout"], ends="()")
        if not isinstance(logger["tags"], list):
            raise GraphwardError(f"logger.tags must be a list, as in 'logger.tags=[{logger['tags']}]'.")
        if len(str(config["name"])) > _LONGEST_GROUP:
            raise GraphwardError(
                f"name becomes W&B's group, which has at most {_LONGEST_GROUP} characters. Shorten it."
            )
        _ask_client("logger.tags", run_tags=[str(tag) for tag in logger["tags"]])
        _ask_client("logger.project", project=_text(logger["project"]))


def _ask_client(key: str, **setting: Any) -> None:
    import wandb

    try:
        wandb.Settings(**setting)
    except (ValueError, wandb.Error) as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ") if hasattr(error, "errors") else str(error)
        raise GraphwardError(f"W&B refuses {key}: {reason.rstrip('.')}.") from error


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def track(record: Record, folder: Path, group: str, outcome: "Finished | None") -> None:
    if record["config"]["logger"]["name"] != "wandb":
        return
    try:
        run = _start(record, folder, group)
        try:
            _fill(run, record, folder, outcome)
        finally:
            _finish(run, failed=record["status"] != "ok")
    except Exception as error:
        log.warning("W&B did not get this run (%s). The record is safe in %s.", error, folder / FILE_NAME)


def run_config(record: Record) -> dict[str, Any]:
    """The config, with columns to plot by: the victim, and a rate and a strength that are 0 when clean."""
    methods, config = record["methods"], record["config"]
    defenses, model = victim_names(methods)
    rate, amount = (0, 0) if is_clean(methods, config) else (config["attack"].get("rate"), strength(config))
    victim = " + ".join([*defenses, model])
    return {**config, "methods": methods, "victim": victim, "rate": rate, "strength": amount}


def _start(record: Record, folder: Path, group: str) -> "Run":
    import wandb

    logger = record["config"]["logger"]
    options: dict[str, Any] = {
        "dir": folder,
        "project": _text(logger["project"]),
        "entity": _text(logger["entity"]),
        "tags": [str(tag) for tag in logger["tags"]],
        "group": group[:_LONGEST_GROUP],
        "name": cell_name(record["methods"], record["config"]),
        "config": run_config(record),
        "reinit": "create_new",  # else the cells of one process would share a run
        # The run opens after the work, so there is no console or machine load to watch.
        "settings": wandb.Settings(
            silent=True,
            console="off",
            x_disable_stats=True,
            x_disable_meta=True,
            init_timeout=logger["timeout"],
            finish_timeout=logger["timeout"],
            finish_timeout_raises=True,
        ),
    }
    environment = wandb.setup().settings
    if environment.mode == "disabled":
        return wandb.init(**options)
    if logger["mode"] == "auto" and environment.mode == "online" and environment.base_url not in _unreachable:
        try:
            if not wandb.login(prompt=False, verify=False):
                raise GraphwardError("there is no API key; run `wandb login`")
            return wandb.init(**options)
        except Exception as error:
            _go_offline(environment.base_url, error)
    return wandb.init(mode="offline", **options)


def _finish(run: "Run", failed: bool) -> None:
    server = run.settings.base_url
    try:
        run.finish(exit_code=int(failed))
    except TimeoutError as error:
        _go_offline(server, error)


def _go_offline(server: str, cause: Exception) -> None:
    _unreachable.add(server)
    reason = (str(cause).splitlines() or [type(cause).__name__])[0]
    log.warning("W&B cannot be used now (%s). Runs are kept offline: upload them with `wandb sync`.", reason)


def _fill(run: "Run", record: Record, folder: Path, outcome: "Finished | None") -> None:
    import wandb

    histories = [fit.history for fit in outcome.fits] if outcome else []
    run.define_metric("curves/*", step_metric="epoch", summary="none")
    for epoch in range(max(map(len, histories), default=0)):
        reached = [history[epoch] for history in histories if epoch < len(history)]
        curves = zip(reached[0]._fields, zip(*reached, strict=True), strict=True)
        run.log({"epoch": epoch} | {f"curves/{name}": sum(values) / len(values) for name, values in curves})
    if record["status"] == "ok":
        # One point a run: a line plot that groups the runs by victim joins them into curves.
        point = {key: run.config[key] for key in ("rate", "strength")}
        scores = {"score": score(record), "val_score": validation_score(record)}
        run.log(point | scores | {"accuracy": record["metrics"][f"{headline(record)}_accuracy"]})
        run.summary.update(scores)
    if histogram := record.get("detection", {}).get("histogram"):
        edges, groups = histogram["edges"], ("inserted", "honest")
        run.log({f"edge_scores/{group}": wandb.Histogram(np_histogram=(histogram[group], edges)) for group in groups})

    values = flatten({section: record.get(section, {}) for section in _SUMMARY_SECTIONS})
    summary = {key.replace(".", "/"): value for key, value in values.items() if not isinstance(value, list)}
    run.summary.update(summary | {key: record[key] for key in ("status", "error") if key in record})
    if "perturbation.npz" in record.get("files", ()):
        # Named by content, so that the cells that share an attack share its artifact.
        name = f"perturbation-{record['attack'].get('digest', run.id)}"
        run.log_artifact(folder / "perturbation.npz", name=name, type="perturbation")
