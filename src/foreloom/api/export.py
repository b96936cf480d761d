"""The verb `export`, and its result."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.core.errors import SettingError, listing, warn
from foreloom.core.file_kinds import ONNX, refuse_replacing
from foreloom.core.notice import Notice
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
    """The most by which the file differed from `predict` in its check, as a share of the target's scale."""

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """Return what the command line prints."""
        about = self.description
        inputs, outputs = ([each["name"] for each in about[side]] for side in ("inputs", "outputs"))
        return [
            f"Wrote {about['model']} to {str(self.path)!r}. On generated series it is within {self.difference:.1e} of "
            "predict, in units of the target's scale.",
            f"Inputs: {listing(inputs, 12)}. Outputs: {listing(outputs)}.",
            f"Give it each series' last {about['history']:,} rows, or all that there are.",
        ]


def _refuse(model: FittedModel) -> None:
    """Refuse a model that cannot be exported, and name the nearest that can."""
    if refusal := model.spec.export_refusal():
        raise SettingError(refusal)
    if model.others:
        template = "{model} is the mean of several seeds here, which cannot be exported; fit it without `seeds`."
        raise SettingError("not-exportable", template, model=model.spec.label)


def export(model: FittedModel, path: str | os.PathLike[str]) -> Export:
    """Write a model as an ONNX file, once that file is found to agree with `predict`."""
    _refuse(model)
    refuse_replacing({"onnx": Path(path).expanduser()}, [model.path])
    file = ONNX.check(path, "onnx")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise SettingError(
            "extra-missing", "Exporting needs the 'onnx' extra; install it with: pip install 'foreloom[onnx]'"
        )
    from foreloom.export.checking import TOLERANCE, disagreement, generate
    from foreloom.export.graph import Graph
    from foreloom.export.tracing import describe, trace

    graph, label = Graph(model.forecaster, model.schema), model.spec.label
    if graph.history > _LONGEST_HISTORY:
        raise SettingError(
            "export-history",
            "{label} would need {rows:,} rows for each forecast; fit with a shorter `season`.",
            label=label,
            rows=graph.history,
        )
    description = describe(graph)
    fix = _CUSTOM_FIX if model.spec.code_settings else "fit another model, such as ridge or tft"
    try:
        content = trace(graph, generate(graph, [graph.framing.lookback + 7, 5, 4]).arrays, description)
        difference = disagreement(graph, content)
    except Exception as error:  # PyTorch and onnxruntime share no narrower class.
        reason = str(error).strip().partition("\n")[0][:200]
        raise SettingError(
            "export-failed",
            "{label} does not run as ONNX ({reason}), so nothing was written; {fix}.",
            label=label,
            reason=reason,
            fix=fix,
        ) from error
    if not difference <= TOLERANCE:
        raise SettingError(
            "export-differs",
            "The exported {label} differs from predict by {difference:.1e} of the target's scale, which is over "
            "{tolerance:.0e}, so nothing was written; {fix}.",
            label=label,
            difference=difference,
            tolerance=TOLERANCE,
            fix=fix,
        )
    with replacing(file) as scratch:
        scratch.write_bytes(content)
    if model.schema.hierarchy:
        template = "The exported model forecasts each series by itself, and not the reconciled levels of the hierarchy."
        warn(Notice("export-without-hierarchy", template))
    if model.options.get("total") or model.options.get("lead_time"):
        template = "The exported model forecasts each series and step, and not the totals that predict gives."
        warn(Notice("export-without-totals", template))
    return Export(file, description, difference)
