"""When each setting has no effect, and why. unused.py applies these rules."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import KindSettings, ModelSettings
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings
lazy from driftline.learners.registry import find_learner, uses_pytorch
lazy from driftline.producers.datasets import DATASETS
lazy from driftline.producers.files.opening import open_file
lazy from driftline.producers.generators import GENERATORS


@dataclass(frozen=True)
class Rule:
    """These settings have no effect, for this reason."""

    settings: set[str]
    why: str
    commands: Collection[str] = ()
    """The commands, or functions of the Python API, where the rule holds. Default: all."""
    when: Callable[[Any], object] | None = None
    """A further condition, on an object that has every setting, `command` and `source`."""
    refuses: bool = True
    """False for a setting that only concerns speed, and would serve another learner."""


def names_in(group: Any, *prefixes: str) -> set[str]:
    return {setting.name for setting in fields(group) if setting.name.startswith(prefixes or "")}


def _format(run: Any) -> str:
    """The format of the user's file. It is known by its content, so this opens the file."""
    if not isinstance(run.source, str | PathLike) or _is_generated(run) or run.source in DATASETS:
        return "no file"
    if not Path(run.source).exists():  # It is a CSV file in data_dir, or a mistake.
        return "CSV"
    reading = SourceSettings(**{name: getattr(run, name) for name in SOURCE})
    return open_file(Path(run.source), reading).read["format"]


def _is_generated(run: Any) -> bool:
    return isinstance(run.source, str) and run.source in GENERATORS


def _pytorch_learners(run: Any) -> list[Any]:
    names = [name.strip() for name in run.model.split(",")]
    return [find_learner(name) for name in names if uses_pytorch(name)]


def _is_recurrent(run: Any) -> bool:
    return all(learner.recurrent for learner in _pytorch_learners(run))


def _compiles_no_step(run: Any) -> bool:
    return run.device == "cuda" or (run.lanes or 1) > 1 or _is_recurrent(run)


def _has_no_committee(run: Any) -> bool:
    """The committee always compiles its kernels, waits for them, and keeps them in the cache."""
    return len(_pytorch_learners(run)) == len(run.model.split(","))


INTAKE, MODEL, SOURCE = names_in(IntakeSettings), names_in(ModelSettings), names_in(SourceSettings)
SECURITY = names_in(KafkaSettings, "security_", "ssl_", "sasl_", "oauth_", "schema_registry")
OAUTH = names_in(KafkaSettings, "oauth_")
NEED_A_WORKER = {"template", "expire_days", "formerly"}
LABEL_FIELDS = names_in(SourceSettings, "labels_")
COLUMN_ROLES = LABEL_FIELDS | {"stream_by", "id", "event_time", "ignore"}
KINDS = names_in(KindSettings)
FOR_PRODUCING = {"label", "task", "horizon", "series", "seed", "max_columns"} | KINDS
FOR_LATE_LABELS = {"default_label", "wait_days"}
FOR_SCORING = {"threshold", "explain", "explain_rows", "keep"}
FOR_SCORING |= {"device", "compile", "compile_cache", "lanes"}
"""A server may have its own, and takes the other settings of the model from the workers."""
FOR_LEARNING = {"false_alarms", "wait_days", "max_waiting", "keep_every", "keep_versions"}
FOR_FOLLOWING = {"memory_mb", "max_record_bytes"}
READERS = ("evaluate", "replay", "produce")
TOPIC_CREATORS = ("worker", "replay", "produce", "Sender")

# Why a command has no use for a group that its function does not take.
GROUP_REASONS = {
    KafkaSettings: "it does not use Kafka",
    WorkerSettings: "it runs no worker",
    IntakeSettings: "only `driftline worker` reads your topics",
    ModelSettings: "it runs no model",
    SourceSettings: "it reads no file or dataset",
    ServingSettings: "it answers no requests",
}

# `check_security` and the intake's `plan_feeds` refuse more, wherever it came from: a login with
# no SASL, or labels_id with no labels_topic.
RULES = (
    # What a command never uses, of the groups that it takes.
    Rule(NEED_A_WORKER, "it runs no worker", ["evaluate", "load"]),
    Rule({"template"}, "a new pipeline has no templates", ["replay"]),
    Rule({"log_format"}, "it does not show its worker's log", ["replay"]),
    Rule({"partitions"}, "it creates no topics", when=lambda s: s.command not in TOPIC_CREATORS),
    Rule(SOURCE - MODEL - COLUMN_ROLES, "it reads no file or dataset", ["worker", "serve"]),
    Rule(names_in(WorkerSettings) - FOR_FOLLOWING - {"log_format"}, "it is no worker", ["serve"]),
    Rule({"formerly"}, "it is no worker", ["serve"]),
    Rule(LABEL_FIELDS, "it takes no labels", ["serve"]),
    Rule(
        names_in(KafkaSettings) | FOR_FOLLOWING | FOR_LEARNING | NEED_A_WORKER,
        "it only scores with MODEL_FILE",
        ["serve"],
        lambda s: s.source,
    ),
    Rule(
        {"output_format", "output_key"},
        "only a worker writes outputs",
        when=lambda s: s.command not in ("worker", "replay"),
    ),
    Rule({"output_key"}, "a file's rows have no keys", ["replay"]),
    Rule(SOURCE - {"data_dir"}, "it only lists the datasets", ["datasets"]),
    Rule(MODEL - SOURCE - FOR_PRODUCING - FOR_LATE_LABELS, "it runs no model", ["produce"]),
    Rule({"false_alarms"}, "it raises no alarms", ["load"]),
    # What the source leaves unused.
    Rule({"seed"}, "the source is not generated", ["produce"], lambda s: not _is_generated(s)),
    Rule(
        {"header", "decimal", "missing"},
        "the source is not a CSV or TSV file of yours, or a workbook",
        READERS,
        lambda s: _format(s) not in ("CSV", "TSV", "workbook"),
    ),
    Rule({"date_order"}, "the source is generated", READERS, _is_generated),
    Rule({"wait_days"}, "generated rows have no event time", READERS, _is_generated),
    Rule(
        {"date_order"},
        "it sends this source's dates as they are written, for the worker to read",
        ["produce"],
        lambda s: _format(s) not in ("CSV", "TSV", "workbook"),
    ),
    Rule({"sheet"}, "the source is not a workbook", READERS, lambda s: _format(s) != "workbook"),
    Rule(
        {"separator"},
        "the source is not a CSV or TSV file of yours",
        READERS,
        lambda s: _format(s) not in ("CSV", "TSV"),
    ),
    Rule(
        {"encoding"},
        "the source is not a text file of yours",
        READERS,
        lambda s: _format(s) not in ("CSV", "TSV", "JSON lines", "JSON array", "ARFF"),
    ),
    # What another setting leaves unused.
    Rule(LABEL_FIELDS, "--labels is not given", READERS, lambda s: not s.labels),
    Rule(
        FOR_LATE_LABELS, "it runs no model", ["produce"], lambda s: not (s.labels or s.label_delay)
    ),
    Rule(
        INTAKE | COLUMN_ROLES, "source_topic is not set", ["worker"], lambda s: not s.source_topic
    ),
    Rule(
        {"label"},
        "without source_topic or horizon, each row brings its own label",
        ["worker"],
        lambda s: not (s.source_topic or s.horizon),
    ),
    Rule(
        {"positive", "threshold", "flag_rate", "max_classes"},
        "regression has no classes",
        when=lambda s: s.task == "regression",
    ),
    Rule(
        {"wait_days", "max_waiting", "default_label"},
        "with horizon, no row waits for a label",
        when=lambda s: s.horizon,
    ),
    Rule({"series"}, "it is for forecasts, and horizon is not set", when=lambda s: not s.horizon),
    Rule({"estimate"}, "it is for regression", when=lambda s: s.task != "regression"),
    Rule({"threshold"}, "flag_rate decides", when=lambda s: s.flag_rate),
    Rule({"explain_rows"}, "explain is 0", when=lambda s: s.explain == 0),
    Rule(
        {"explain", "explain_rows"},
        "regression flags no rows",
        when=lambda s: s.task == "regression" and s.explain_rows == "flagged",
    ),
    Rule({"keep_every"}, "keep_versions is 0", when=lambda s: not s.keep_versions),
    Rule(
        {"compile"},
        "the committee is always compiled",
        when=lambda s: s.compile == "off" and not _pytorch_learners(s),
        refuses=False,
    ),
    Rule(
        {"lanes"},
        "the committee takes one stream at a time",
        when=lambda s: s.lanes != 1 and not _pytorch_learners(s),
        refuses=False,
    ),
    Rule(
        {"compile_cache"},
        "compile is off",
        when=lambda s: s.compile == "off" and _has_no_committee(s),
    ),
    Rule(
        {"compile", "compile_cache"},
        "nothing is compiled for a GPU, for several lanes or for a recurrent learner",
        when=lambda s: s.compile != "off" and _has_no_committee(s) and _compiles_no_step(s),
    ),
    Rule(
        {"lanes"},
        "a recurrent learner has one lane",
        when=lambda s: s.lanes != 1 and _is_recurrent(s),
    ),
    Rule({"health_host"}, "health_port is not set", when=lambda s: not s.health_port),
    Rule(
        SECURITY | {"connect_seconds"},
        "without bootstrap, it starts a Kafka of its own",
        ["replay"],
        lambda s: not s.bootstrap,
    ),
    Rule(
        OAUTH | {"sasl_mechanism"},
        "security_protocol is not SASL_SSL or SASL_PLAINTEXT",
        when=lambda s: not s.security_protocol.startswith("SASL"),
    ),
    Rule(
        OAUTH, "sasl_mechanism is not OAUTHBEARER", when=lambda s: s.sasl_mechanism != "OAUTHBEARER"
    ),
    Rule(
        names_in(KafkaSettings, "ssl_key_"),
        "ssl_cert_file is not set",
        when=lambda s: not s.ssl_cert_file,
    ),
    Rule(
        names_in(KafkaSettings, "schema_registry_"),
        "schema_registry is not set",
        when=lambda s: not s.schema_registry,
    ),
)
