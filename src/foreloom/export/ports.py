"""The inputs of an exported model: what each is called, and what it holds."""

from typing import Any, Literal, NamedTuple

from foreloom.core.windows.framing import Framing
from foreloom.tables.schema.schema import Schema


class Port(NamedTuple):
    name: str
    role: Literal["target", "mask", "time", "past", "known", "static", "id"]
    position: int = -1
    """Among the task's columns, or for an id among the ids."""
    labels: tuple[str, ...] | None = None
    """Of a category: those with codes 1, 2, ..."""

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
    """A name of the graph's own gives way to a column of that name."""
    taken = {*schema.keys.names, *(covariate.name for covariate in schema.covariates)}
    while name in taken:
        name += "_"
    return name


def ports_of(schema: Schema, framing: Framing) -> list[Port]:
    keys, columns = schema.keys, framing.task.columns
    several = len(keys.targets) > 1
    target = Port(free_name("value", schema) if several else keys.targets[0], "target")
    ports = [*([] if framing.task.regression else [target]), Port(free_name("mask", schema), "mask")]
    if framing.calendar and schema.features:
        ports.append(Port(keys.time or free_name("time", schema), "time"))
    for i, name in enumerate([*keys.ids, free_name("target", schema)] if several else keys.ids):
        ports.append(Port(name, "id", i, tuple(dict.fromkeys(label[i] for label in schema.series))))
    for i, covariate in enumerate(schema.covariates):
        ports.append(Port(covariate.name, columns[i].role, i, covariate.categories))
    return ports
