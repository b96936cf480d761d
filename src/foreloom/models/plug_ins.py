"""Other people's models in a file. It names each by its name, package and version, and never by an import path."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from foreloom.core.errors import FileError, SettingError
from foreloom.core.model import Spec
from foreloom.models.registry import ENTRY_POINTS, kind_named


def parts_of(spec: Spec) -> Iterator[Spec]:
    """Yield the spec without its prefix, and every model that it is made of."""
    yield spec.innermost
    for child in spec.innermost.children:
        yield from parts_of(child)


def plug_ins_of(spec: Spec) -> dict[str, dict[str, str]]:
    """Return the package and version of each part that is not built in, as far as they can be found.

    A part that its name would not bring back is refused, as the file would load as another model or not at all.
    """
    found = {}
    for kind in (type(part) for part in parts_of(spec)):
        if kind_named(kind.name) is not kind:
            raise SettingError(
                "unregistered-model",
                "A file cannot hold {kind}, as the name {name!r} does not stand for it; give the class a name of its "
                "own, and call fl.register({kind}) first.",
                kind=kind.__name__,
                name=kind.name,
            )
        if not kind.__module__.startswith("foreloom."):
            found[kind.name] = _package_of(kind)
    return found


def _package_of(kind: type[Spec]) -> dict[str, str]:
    from importlib import metadata

    listed = [entry.dist.name for entry in metadata.entry_points(group=ENTRY_POINTS, name=kind.name) if entry.dist]
    packages = listed or metadata.packages_distributions().get(kind.__module__.partition(".")[0])
    return {"package": packages[0], "version": metadata.version(packages[0])} if packages else {}


def require_plug_ins(plug_ins: Mapping[str, Any], path: Path) -> None:
    """Refuse a file that needs a model which is neither installed nor registered, and say where to get it."""
    for name, source in plug_ins.items():
        if kind_named(name) is not None:
            continue
        fix = "import its class and pass that to fl.register before loading."
        if source:
            fix = "install the package {package!r} (version {version} saved it), or " + fix
        raise FileError(
            "missing-plug-in",
            "{file!r} needs the model {name!r}, which is not a part of foreloom; " + fix,
            file=str(path),
            name=name,
            package=source.get("package"),
            version=source.get("version"),
        )
