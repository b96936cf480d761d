"""The inputs of an exported model: what each is called, and what it holds."""

from typing import Any, Literal, NamedTuple

from foreloom.core.windows.framing import Framing
from foreloom.tables.schema.schema import Schema


class Port(NamedTuple):
    """A port is one input of an exported model."""

    name: str
    role: Literal["target", "mask", "time", "past", "known", "static", "id"]
    position: int = -1
    """The position of its column among the task's, or of an id among the ids."""
    labels: tuple[str, ...] | None = None
    """The labels of a category, in the order of their codes from 1. A number has None."""

    @property
    def type(self) -> str:
        return "string" if self.labels is not None else {"mask": "bool", "time": "int64"}.get(self.role, "float64")

    @property
    def shape(self) -> list[str]:
        if self.role in ("static", "id"):
            return ["batch"]
        return ["batch", "history_and_horizon" if self.role in ("known", "time") else "history"]

    def describe(self) -> dict[str, Any]:
        labels = {} if self.labels is None else {"labels": self.labels}
        return {"name": self.name, "role": self.role, "type": self.type, "shape": self.shape} | labels


def free_name(name: str, schema: Schema) -> str:
    """Return a name for an input or output of the graph's own, with underscores added until no column has it."""
    taken = {*schema.keys.names, *(covariate.name for covariate in schema.covariates)}
    while name in taken:
        name += "_"
    return name


def ports_of(schema: Schema, framing: Framing) -> list[Port]:
    """Return the inputs of a model with this framing, in the order in which its graph takes them."""
    keys, columns, several = schema.keys, framing.task.columns, len(schema.keys.targets) > 1
    ports = [Port(free_name("mask", schema), "mask")]
    if not framing.task.regression:
        ports.insert(0, Port(free_name("value", schema) if several else keys.targets[0], "target"))
    if framing.calendar and schema.features:
        ports.append(Port(keys.time or free_name("time", schema), "time"))
    for i, name in enumerate([*keys.ids, free_name("target", schema)] if several else keys.ids):
        ports.append(Port(name, "id", i, tuple(dict.fromkeys(label[i] for label in schema.series))))
    for i, covariate in enumerate(schema.covariates):
        ports.append(Port(covariate.name, columns[i].role, i, covariate.categories))
    return ports
