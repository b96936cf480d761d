"""Config files: the keywords of a verb, in TOML."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foreloom.core.errors import FileError, SettingError
from foreloom.core.file_kinds import FileKind
from foreloom.core.storage import replacing


def _holds_config(path: Path) -> bool:
    """Return whether a file is as foreloom would write it, so that no comment or layout of the user's can be lost."""
    import tomli_w

    config = read_config(path)
    return {"model", "set"} <= config.keys() and path.read_text(encoding="utf-8") == tomli_w.dumps(config)


CONFIG = FileKind("a config that foreloom wrote", _holds_config)


def flattened(settings: object, scope: str = "") -> dict[str, Any]:
    """Return nested settings under dotted names. TOML reads `tft.width = 64` as a table inside a table."""
    if not isinstance(settings, Mapping):
        template = "The option `set` cannot be {value!r}; give names and values, such as `set=width=64`."
        raise SettingError("bad-settings", template, value=settings)
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flattened(value, f"{scope}{name}.") if isinstance(value, Mapping) else {f"{scope}{name}": value}
    return flat


def write_config(config: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write options as a TOML file."""
    import tomli_w

    with replacing(CONFIG.check(path)) as scratch:
        scratch.write_text(tomli_w.dumps(config), encoding="utf-8")


def read_config(config: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    """Return the options in a TOML file, or a copy of those in a mapping."""
    if isinstance(config, Mapping):
        return dict(config)
    try:
        return tomllib.loads(Path(config).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        template = "Cannot read the config {path!r} ({reason}); check the path and the TOML."
        raise FileError("unreadable-config", template, path=str(config), reason=reason) from None
