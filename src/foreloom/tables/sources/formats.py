"""The opening of paths, standard input and frames. A file's first bytes say what it is, whatever its name."""

import importlib
import io
import os
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import IO, Any

import numpy as np
import pyarrow as pa

from foreloom.core.errors import DataError, FileError, listing
from foreloom.tables.limits import MAX_BYTES, check_shape
from foreloom.tables.source import Format, Source, folded
from foreloom.tables.sources.csv import read_delimited
from foreloom.tables.sources.excel import read_workbook
from foreloom.tables.sources.frames import from_numbers, from_pandas, read_columnar, with_plain_types
from foreloom.tables.sources.json import is_json, read_json
from foreloom.tables.sources.text_encoding import decode
from foreloom.tables.sources.tsf import is_tsf, read_tsf

_LIBRARIES = ("pandas", "polars")
_PACKINGS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "lzma": rb"\xfd7zXZ"}
"""The modules that unpack, each with the first bytes of its files. Python may lack bz2 or lzma."""
_ZIP_MODULES = {zipfile.ZIP_BZIP2: "bz2", zipfile.ZIP_LZMA: "lzma"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".tsf", ".jsonl", ".ndjson")
_AS_FOUND = Format()


def open_source(
    data: Any,
    title: str = "the data",
    format: Format = _AS_FOUND,
    names: Iterable[str] = (),
    labels: Iterable[str] = (),
) -> Source:
    """Read a path, or "-" for standard input, or wrap an array or a pandas, polars or Arrow frame.

    `names` are columns that it should have, which help to find the header. `labels` must be kept as written.
    """
    library = next(
        (name for kind in type(data).__mro__ if (name := kind.__module__.partition(".")[0]) in _LIBRARIES), ""
    )
    if isinstance(data, str | os.PathLike):
        named, kept = frozenset(map(folded, names)), frozenset(map(folded, labels))
        source = _read_file(Path(data).expanduser(), format, named, kept)
    elif library == "pandas" and hasattr(data, "reset_index"):
        source = Source(from_pandas(data, title), "pandas", title, format=format)
    elif library == "polars":
        frame = data.collect() if hasattr(data, "collect") else data.to_frame() if hasattr(data, "to_frame") else data
        source = Source(frame.to_arrow(), "polars", title, format=format)
    elif isinstance(data, pa.Table | pa.RecordBatch):
        source = Source(pa.table(data), "arrow", title, format=format)
    elif isinstance(data, np.ndarray | list | tuple):
        source = Source(from_numbers(data, title), "pandas", title, format=format)
    else:
        raise DataError(
            "not-a-table",
            "A {kind} cannot be read as {title}; pass a path, an array, or a pandas, polars or Arrow frame.",
            kind=type(data).__name__,
            title=title,
        )
    if not all(name.strip() for name in source.names):
        filled = [name if name.strip() else f"Unnamed: {i}" for i, name in enumerate(source.names)]
        source = replace(source, table=source.table.rename_columns(filled))
    if repeated := [name for name, count in Counter(source.names).items() if count > 1]:
        raise DataError(
            "repeated-name",
            "The column name {column!r} appears twice in {title}; rename one of them.",
            column=repeated[0],
            title=source.title,
        )
    if not source.table.num_rows or not source.names:
        raise DataError(
            "no-rows", "There are no rows in {title}; check the file or the filter that made it.", title=source.title
        )
    check_shape(source.table.num_rows, len(source.names), source.title)
    return with_plain_types(source) if source.medium == "frame" else source


def _read_file(path: Path, format: Format, named: frozenset[str], labels: frozenset[str]) -> Source:
    piped = str(path) == "-"
    title = "standard input" if piped else repr(path.name)
    try:
        if piped:
            data = _read_all(sys.stdin.buffer, title)
        elif not path.exists() or path.is_dir():
            raise FileError("no-file", "There is no file {path!r}; check the path.", path=str(path))
        else:
            _check_size(path.stat().st_size, title)
            data = path.read_bytes()
        data, is_workbook = _unpacked(data, title, format)
        if is_workbook:
            return read_workbook(data, title, format, named)
        if data.startswith((b"PAR1\x15", b"ARROW1\0")):
            return Source(read_columnar(data, title), "pandas", title, format=format)
        data, encoding, notes = decode(data, title, format)
        source = _read_text(data, title, format.replace(encoding=encoding), named, labels)
        pa.default_memory_pool().release_unused()
        return replace(source, notes=(*notes, *source.notes))
    except (
        pa.ArrowException,
        OSError,
        EOFError,
        UnicodeError,
        RuntimeError,
        zlib.error,
        getattr(sys.modules.get("lzma"), "LZMAError", OSError),
        zipfile.BadZipFile,
    ) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:160]
        raise FileError(
            "unreadable",
            "Cannot read {title} ({reason}); check that it is whole and may be read.",
            title=title,
            reason=reason,
        ) from None


def _read_text(data: bytes, title: str, format: Format, named: frozenset[str], labels: frozenset[str]) -> Source:
    if is_tsf(data):
        return read_tsf(data, title, format)
    if is_json(data) and not format.binds("separator"):
        return read_json(data, title, format, named)
    return read_delimited(data, title, format, named, labels)


def _unpacker(name: str, title: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise FileError(
            "no-unpacker",
            "Unpacking {title} needs the {module} module, which this Python was built without; unpack the file first, "
            "or pack it with gzip.",
            title=title,
            module=name,
        ) from None


def _check_size(size: int, title: str) -> None:
    if size > MAX_BYTES:
        raise FileError(
            "too-large",
            "{title} holds more than the limit of {most:g} GiB; split it.",
            title=title,
            most=MAX_BYTES / 2**30,
        )


def _read_all(stream: IO[bytes], title: str) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(2**24):
        whole.write(block)
        _check_size(whole.tell(), title)
    return whole.getvalue()


def _unpacked(data: bytes, title: str, format: Format) -> tuple[bytes, bool]:
    """Return the bytes of the table inside any compression, and whether they are a workbook."""
    for module, magic in _PACKINGS.items():
        if re.match(magic, data):
            data = _read_all(_unpacker(module, title).open(io.BytesIO(data)), title)
    if data.startswith(b"PK\x03\x04") and not _is_workbook(data, title):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = archive.getinfo(_member(archive.namelist(), title, format))
            if member.compress_type in _ZIP_MODULES:
                _unpacker(_ZIP_MODULES[member.compress_type], title)
            data = _read_all(archive.open(member), title)
    return data, _is_workbook(data, title)


def _is_workbook(data: bytes, title: str) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return data.startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist() if member.filename.endswith(".xml")), title)
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def _member(names: list[str], title: str, format: Format) -> str:
    """Return the name of the one table in an archive, or of the file that the user chose."""
    files = [name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in files if name.lower().endswith(_TABLE_SUFFIXES)]
    tables = tables or [name for name in files if name.lower().endswith(".json")] or files
    if len(tables) == 1:
        return tables[0]
    if chosen := format.find_sheet(files, title):
        return chosen
    raise FileError(
        "several-tables",
        "{title} holds {count} tables ({tables}); choose one with `sheet`.",
        title=title,
        count=len(tables),
        tables=listing(tables, 6),
    )
