"""The nodes that a formula such as 'state/region * purpose' makes of a table's series."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints, offsets_of
from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.notice import Caution, Notice
from foreloom.core.panel import Panel
from foreloom.stats.hierarchy.structure import Hierarchy, NodePanel
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.totals import of_each_series
from foreloom.tables.parse.columns import labels, natural_order
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import SeriesIndex, subgroups
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.results import check_key_names

LEVEL, TOTAL = "level", "total"
_MOST_LEVELS = 64
_NOTABLY_MISSING = 0.02


def chains_of(formula: str) -> list[list[str]]:
    """Return the groups that a formula crosses, each as its nested names from the outermost."""
    chains = [[name.strip() for name in chain.split("/")] for chain in formula.split("*")]
    names = [name.casefold() for chain in chains for name in chain]
    if "" in names or len(set(names)) < len(names):
        template = (
            "`hierarchy` cannot be {formula!r}; name each column once, with / between nested ones and * between "
            "crossed ones, as in 'state/region * purpose'."
        )
        raise SettingError("bad-hierarchy", template, formula=formula)
    if (count := int(np.prod([len(chain) + 1.0 for chain in chains]))) > _MOST_LEVELS:
        template = "The hierarchy {formula!r} has {count:,} levels, and the limit is {limit}; cross fewer columns."
        raise SettingError("too-many-levels", template, formula=formula, count=count, limit=_MOST_LEVELS)
    return chains


@dataclass(frozen=True, eq=False)
class Nodes:
    """Every node of a hierarchy over a table's series, with its level and its ids."""

    rows: Rows
    hierarchy: Hierarchy
    index: SeriesIndex
    """Its columns are the level, the hierarchy's own, and any other ids. Those that a node sums over are blank."""
    paths: list[tuple[str, ...]]
    """Each upper node's label in each of the hierarchy's own columns, which identifies it in later tables."""

    @classmethod
    def of(cls, rows: Rows, formula: str) -> Self:
        """Return the nodes. The series themselves are one more level if the formula does not tell them apart."""
        check_key_names(rows, [LEVEL])
        found = [[_Grouping.of(rows, name) for name in chain] for chain in chains_of(formula)]
        own = [each for chain in found for each in chain]
        if any(each.name == LEVEL for each in own):
            template = "The result needs the column name {column!r}, which the hierarchy has; rename that column."
            raise DataError("name-needed", template, column=LEVEL)
        ids = [_Grouping.of(rows, name) for name in rows.index.columns if name not in (each.name for each in own)]
        names, used, groups = [], [], []
        for depths in itertools.product(*(range(len(chain) + 1) for chain in reversed(found))):
            parts = [chain[:depth] for chain, depth in zip(found, reversed(depths), strict=True) if depth]
            names.append(" * ".join("/".join(each.name for each in part) for part in parts) or TOTAL)
            used.append([each for part in parts for each in part])
            groups.append(np.zeros(len(rows.index), dtype=np.int64))
            for each in used[-1]:
                groups[-1] = subgroups(groups[-1], each.codes)
        if groups[-1].max() + 1 == len(rows.index):
            del used[-1], groups[-1]
        else:
            names.append(" * ".join(rows.index.columns))
        firsts = np.cumsum([0, *(each.max() + 1 for each in groups[:-1])])
        hierarchy = Hierarchy(tuple(names), np.array(groups) + firsts[:, None])
        columns, texts = {LEVEL: pa.array(names).take(hierarchy.levels)}, []
        for each in (*own, *ids):
            shown = np.array([*(each in level for level in used), True])[hierarchy.levels]
            codes = each.codes[hierarchy.examples]
            columns[each.name] = each.values.take(pa.array(codes, mask=~shown))
            texts.append(np.array([*each.texts, ""], dtype=object)[np.where(shown, codes, -1)].tolist())
        index = SeriesIndex(list(zip(columns[LEVEL].to_pylist(), *texts, strict=True)), columns)
        return cls(rows, hierarchy, index, [label[1 : 1 + len(own)] for label in index.labels[: hierarchy.upper]])

    def paths_of(self, series: Ints) -> list[tuple[str, ...]]:
        """Return the path of each upper node that holds any of these bottom series."""
        return [self.paths[node] for node in np.unique(self.hierarchy.ancestors[:, series])]

    def panel(self, bottom: Panel, schema: Schema) -> NodePanel:
        """Return the panel of all nodes, from that of the table's own series."""
        numbered = {path: identity for identity, path in enumerate(schema.nodes, len(schema.series) + 1)}
        identities = np.array([numbered.get(path, 0) for path in self.paths])
        return NodePanel.of(bottom, self.hierarchy, identities, schema.open)

    def as_rows(self) -> "NodeRows":
        """Return the observed values of all nodes as a table's rows, from which results take their ids and times."""
        rows, examples = self.rows, self.hierarchy.examples
        starts, ends = rows.extent(rows.observed)
        offsets, kept = offsets_of(ends.max() + 1 - starts), rows.ticks <= ends.max()
        target, is_open = np.full(offsets[-1], np.nan), np.full(offsets[-1], not rows.reading.open)
        places = ((offsets[:-1] - starts)[rows.series] + rows.ticks)[kept]
        target[places], is_open[places] = rows.target[kept], rows.is_open[kept]
        bottom = Panel(offsets, starts, 0 * starts, target, (is_open,))
        panel = NodePanel.of(bottom, self.hierarchy, np.zeros(self.hierarchy.upper, dtype=np.int64), 0)
        seen, upper = panel.observed, slice(panel.offsets[self.hierarchy.upper])
        missing = 1 - seen[upper].sum() / panel.columns[0][upper].sum()
        positions = rows.positions[np.searchsorted(rows.series, examples)]
        values: dict[str, Any] = {each.name: getattr(rows, each.name) for each in fields(Rows)} | {
            "index": self.index,
            "phases": rows.phases[examples],
            "positions": positions[series := panel.series[seen]],
            "series": series,
            "ticks": panel.ticks[seen],
            "target": panel.target[seen],
            "until": int(rows.ends.max()),
        }
        return NodeRows(**values, bottom=rows, hierarchy=self.hierarchy, missing=float(missing))


@dataclass(frozen=True, eq=False)
class NodeRows(Rows):
    """The rows of every node of a hierarchy. Only their ids, times and targets mean anything."""

    bottom: Rows = field(kw_only=True)
    """The table's own rows."""
    hierarchy: Hierarchy = field(kw_only=True)
    missing: float = field(kw_only=True)
    """The share of the upper nodes' values that are unknown, because a member's is."""

    @property
    def as_read(self) -> Rows:
        return self.bottom


@dataclass(frozen=True, eq=False)
class _Grouping:
    """A column that has one value for each series."""

    name: str
    codes: Ints
    """The (series,) number of each series' value."""
    values: pa.Array
    texts: list[str]

    @classmethod
    def of(cls, rows: Rows, given: str) -> Self:
        name, columns = rows.source.find(given) or given, rows.index.columns
        if name not in columns:
            name, codes, values = of_each_series(rows, rows.source.require(given), "hierarchy")
            places, found = labels(pa.chunked_array([values]))
            return cls(name, codes, values, [found[place] for place in places])
        own = list(map(itemgetter(list(columns).index(name)), rows.index.labels))
        texts = sorted(set(own), key=natural_order)
        numbers = {text: code for code, text in enumerate(texts)}
        codes = np.array([numbers[text] for text in own])
        return cls(name, codes, columns[name].take(np.unique(codes, return_index=True)[1]), texts)


def with_nodes(schema: Schema, rows: Rows, formula: str | None) -> Schema:
    """Return the schema with a hierarchy, if there is one, and the upper nodes that hold the series in training."""
    if formula is None:
        return schema
    trained = np.array([rows.index.positions[label] for label in schema.series], dtype=np.int64)
    return schema.replace(hierarchy=formula, nodes=Nodes.of(rows, formula).paths_of(trained))


def encode_nodes(rows: Rows, schema: Schema, ends: Ints, future: Rows | None = None, *, warn: bool = False) -> Panel:
    """Return the panel of all that a model forecasts: any upper nodes, and the table's series."""
    if schema.hierarchy is None:
        return encode(rows, schema, ends, future, warn=warn)
    bottom = encode(rows, schema, np.full_like(ends, ends.max()), future, warn=warn)
    return Nodes.of(rows, schema.hierarchy).panel(bottom, schema)


def node_rows(rows: Rows, formula: str | None) -> Rows:
    """Return the rows that name the series of a panel which `encode_nodes` made."""
    return rows if formula is None else Nodes.of(rows, formula).as_rows()


def hierarchy_notes(rows: Rows) -> Iterator[str]:
    """Say how many nodes there are, and caution if their members' gaps leave many of their values unknown."""
    if not isinstance(rows, NodeRows):
        return
    template = "The hierarchy has {nodes:,} nodes in {levels} levels, whose means and paths add up."
    yield Notice("hierarchy", template, nodes=len(rows.index), levels=len(rows.hierarchy.names))
    if rows.missing > _NOTABLY_MISSING:
        template = (
            "{share:.0%} of the upper levels' values are unknown because a member has none, so they are neither "
            "learned from nor scored; use `gaps=zero` if absent rows mean none."
        )
        yield Caution("sums-missing", template, share=rows.missing)


def check_members(rows: Rows, schema: Schema, starts: Ints, gap: int) -> None:
    """Refuse series whose forecasts would start apart, and warn of those that the model knows and the table lacks."""
    if np.ptp(starts):
        raise DataError(
            "series-misaligned",
            "{series} ends before the others, so they cannot be added; align them with `origin={origin}`, or use "
            "`gaps=zero` if absent rows mean none.",
            series=rows.index.name(int(starts.argmin())),
            origin=rows.when(0, int(starts.max()) - gap),
        )
    if absent := [label for label in schema.series if label not in rows.index.positions]:
        template = (
            "The model was fitted on {count:,} series that this table lacks, such as {series}, so the upper levels "
            "leave them out; add their rows if they belong in the hierarchy."
        )
        name = SeriesIndex(absent, rows.index.columns).name(0)
        warn(Notice("absent-members", template, count=len(absent), series=name))
