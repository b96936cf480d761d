"""The verb `export`."""

import os
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foreloom.api.model import Model
from foreloom.core.errors import ForeloomWarning, SettingError, listing
from foreloom.core.file_kinds import ONNX, refuse_replacing
from foreloom.core.storage import replacing

_LONGEST_HISTORY = 1_000_000
_CUSTOM_FIX = "keep the module to operations that ONNX has, and read the batch size as x.shape[0] rather than len(x)"


@dataclass(frozen=True, repr=False)
class Export:
    """What `export` wrote."""

    path: Path
    description: dict[str, Any]
    """The file's metadata: its inputs and outputs, its step, and how much history it reads."""
    difference: float
    """The most by which it differed from `predict` in its check, as a share of the target's scale."""

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        about = self.description
        inputs, outputs = ([each["name"] for each in about[side]] for side in ("inputs", "outputs"))
        return [
            f"Wrote {about['model']} to {str(self.path)!r}. On generated series it is within {self.difference:.1e} of "
            "predict, in units of the target's scale.",
            f"Inputs: {listing(inputs, 12)}. Outputs: {listing(outputs)}.",
            f"Give it each series' last {about['history']:,} rows, or all that there are.",
        ]


def _refuse(model: Model) -> None:
    """Each refusal names the nearest model that does export."""
    if refusal := model.spec.export_refusal():
        raise SettingError(refusal)
    if model.others:
        template = "{model} is the mean of several seeds here, which cannot be exported; fit it without `seeds`."
        raise SettingError("not-exportable", template, model=model.spec.label)


def export(model: Model, path: str | os.PathLike[str]) -> Export:
    _refuse(model)
    refuse_replacing({"onnx": Path(path).expanduser()}, [model.path])
    file = ONNX.check(path, "onnx")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise SettingError("Exporting needs the 'onnx' extra; install it with: pip install 'foreloom[onnx]'")
    from foreloom.export.checking import TOLERANCE, disagreement, generate
    from foreloom.export.graph import Graph
    from foreloom.export.tracing import describe, trace

    graph, label = Graph(model.forecaster, model.schema), model.spec.label
    if graph.history > _LONGEST_HISTORY:
        raise SettingError(f"{label} would need {graph.history:,} rows for each forecast; fit with a shorter --season.")
    description = describe(graph)
    fix = _CUSTOM_FIX if model.spec.code_settings else "fit another model, such as ridge or tft"
    try:
        content = trace(graph, generate(graph, [graph.framing.lookback + 7, 5, 4]).arrays, description)
        difference = disagreement(graph, content)
    except Exception as error:  # PyTorch and onnxruntime share no narrower class.
        reason = str(error).strip().partition("\n")[0][:200]
        raise SettingError(f"{label} does not run as ONNX ({reason}), so nothing was written; {fix}.") from error
    if not difference <= TOLERANCE:
        raise SettingError(
            f"The exported {label} differs from predict by {difference:.1e} of the target's scale, which is over "
            f"{TOLERANCE:.0e}, so nothing was written; {fix}."
        )
    with replacing(file) as scratch:
        scratch.write_bytes(content)
    if model.options.get("total"):
        note = "The exported model forecasts each series and step, and not the totals that predict gives."
        warnings.warn(note, ForeloomWarning, stacklevel=3)
    return Export(file, description, difference)
