"""The user's own names for models, which let two settings of one sit side by side."""

from dataclasses import dataclass

from foreloom.core.errors import SettingError
from foreloom.core.model import Spec


@dataclass(frozen=True)
class Labelled:
    label: str
    model: str | Spec

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise SettingError("blank-label", "A model's label cannot be blank; write it as small=tft.")


def read_label(text: str) -> str | Labelled:
    """Parse a model's name. The text `small=tft` is the model tft under the label small."""
    label, equals, name = text.rpartition("=")
    return Labelled(label.strip(), name.strip()) if equals else text
