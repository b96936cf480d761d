"""The tracing of a `Graph` into an ONNX model with the user's names, text for categories, and its own description."""

import io
import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper

import foreloom
from foreloom.export.graph import Graph
from foreloom.export.ports import free_name

OPSET = 17
_TYPES = {
    "float64": onnx.TensorProto.DOUBLE,
    "int64": onnx.TensorProto.INT64,
    "bool": onnx.TensorProto.BOOL,
    "string": onnx.TensorProto.STRING,
}


def trace(graph: Graph, example: Sequence[np.ndarray], description: dict[str, Any]) -> bytes:
    """Return the content of the ONNX file. `example` has an array for each port, with categories as codes."""
    inputs, buffer = [f"in{i}" for i in range(len(example))], io.BytesIO()
    axes = {name: dict(enumerate(port.shape)) for name, port in zip(inputs, graph.ports, strict=True)}
    # The tracing exporter takes a fraction of a second where the default one takes many. It warns of every Python
    # value that it bakes in; whether any of them matters is settled by the check that follows.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            graph, tuple(map(torch.from_numpy, example)), buffer,  # type: ignore[arg-type]
            input_names=inputs, output_names=["out0", "out1"],
            dynamic_axes=axes, opset_version=OPSET, dynamo=False,
        )  # fmt: skip
    model = onnx.load_from_string(buffer.getvalue())
    _name_ends(model, graph, description["outputs"])
    model.producer_name, model.producer_version = "foreloom", foreloom.__version__
    helper.set_model_props(model, {"foreloom": json.dumps(description)})
    onnx.checker.check_model(model)
    return model.SerializeToString()


def _name_ends(model: onnx.ModelProto, graph: Graph, outputs: list[dict[str, Any]]) -> None:
    """Give the inputs and outputs the user's names. Inner names get a prefix that none of those has."""
    inputs, prefix = [port.describe() for port in graph.ports], "_"
    while any(each["name"].startswith(prefix) for each in (*inputs, *outputs)):
        prefix += "_"
    inner = onnx.compose.add_prefix_graph(model.graph, prefix, inplace=True)
    entries = []
    for i, port in enumerate(graph.ports):
        ends = [port.name], [f"{prefix}in{i}"]
        if port.labels is None:
            entries.append(helper.make_node("Identity", *ends))
        else:
            # The table may not be empty, so a category with no labels gets an entry that changes nothing.
            labels, codes = (port.labels, range(1, len(port.labels) + 1)) if port.labels else ([""], [0])
            table = {"keys_strings": labels, "values_int64s": list(codes), "default_int64": 0}
            entries.append(helper.make_node("LabelEncoder", *ends, domain="ai.onnx.ml", **table))  # type: ignore[arg-type]
    exits = [helper.make_node("Identity", [f"{prefix}out{i}"], [each["name"]]) for i, each in enumerate(outputs)]
    taken, given = (
        [helper.make_tensor_value_info(each["name"], _TYPES[each["type"]], each["shape"]) for each in side]
        for side in (inputs, outputs)
    )
    model.graph.CopyFrom(
        helper.make_graph([*entries, *inner.node, *exits], "foreloom", taken, given, inner.initializer)
    )
    if any(port.labels is not None for port in graph.ports):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))


def describe(graph: Graph) -> dict[str, Any]:
    """Return the file's metadata, which is what a program needs to know to feed it."""
    task, schema, years = graph.task, graph.schema, graph.calendar.years
    outputs = {"forecast": ["batch", task.delivered], "quantiles": ["batch", task.delivered, len(task.quantiles)]}
    holidays = {"place": schema.holidays, "years": [years[0], years[-1]]} if years else None
    return {
        "model": graph.forecaster.spec.label,
        "step": schema.calendar.describe(),
        "timezone": schema.calendar.zone,
        "horizon": task.horizon,
        "gap": task.gap,
        "lookback": graph.framing.lookback,
        "history": graph.history,
        "point": task.point,
        "quantiles": task.quantiles,
        "holidays": holidays,
        "inputs": [port.describe() for port in graph.ports],
        "outputs": [
            {"name": free_name(name, schema), "type": "float64", "shape": shape} for name, shape in outputs.items()
        ],
    }
