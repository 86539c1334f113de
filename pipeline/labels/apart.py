"""Checks the settings of labels that come apart from their rows, in a topic or a file."""

from driftline.errors import DriftlineError
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


def check_labels_apart(origin: str, reading: SourceSettings, model: ModelSettings) -> None:
    """`origin` is the setting that names the topic or the file."""
    if not reading.id:
        raise DriftlineError("To join labels to rows, set id to the field that identifies a row.")
    if model.horizon:
        raise DriftlineError(f"With horizon, labels come from later rows: leave out {origin}.")
    if not reading.labels_value:
        if not (reading.labels_field or model.label):
            raise DriftlineError(
                "Set labels_field to the field with the label, "
                f"or labels_value to the label that each record of {origin} stands for."
            )
    elif reading.labels_field:
        raise DriftlineError("Set labels_field or labels_value, not both.")
    elif not (model.default_label or model.label):
        raise DriftlineError(
            "With labels_value alone, the model would see one class. "
            "Set default_label to the label of the rows that get none."
        )
