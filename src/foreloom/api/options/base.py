"""How an option is declared, and how the options of a call are gathered and checked.

An option is a field of a `Keywords` class, annotated with an `Option`. The keys of a config and the text of `help()`
are read from the fields. `tools/generate_options.py` writes the command line's flags and the keywords' types from them.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, TypeVar

from foreloom.api.options.config import flattened, read_config
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import FileKind, refuse_replacing
from foreloom.core.notice import Notice
from foreloom.core.settings import Settings

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    """What is declared of an option beside its name, its type and its default."""

    help: str
    """What the option does, in words that serve every front end. Backticks mark an option, as in a notice."""
    metavar: str = ""
    """What the command line's help calls the value. A switch has none."""
    _: KW_ONLY
    reads: bool = False
    """Whether the value may be the path of an input, which no output may replace."""
    writes: FileKind | None = None
    """The kind of file that is written at the path, if the option names an output."""
    saved: bool = True
    """Whether a fitted model keeps the value. It keeps only options that all the fitting verbs share."""
    reported: bool = True
    """Whether a report lists the value among those that repeat the run. It lists no output."""
    alias: str | None = None
    """A second name for the option, which is also that of its flag."""
    flag: Literal["by type", "text", "negatable", "none"] = "by type"
    """The flag's form. By type, a list repeats; "text" takes it in one value, and "negatable" adds a no- switch."""
    hidden_in: tuple[str, ...] = ()
    """The commands that have no use for the option, and so offer no flag for it."""


class Keywords(Settings):
    """The options of one call. A subclass declares a group of them, and a verb's class inherits the groups it takes."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return each option's declaration, by name."""
        fields = cls.model_fields.items()
        return {name: each for name, field in fields for each in field.metadata if isinstance(each, Option)}

    @classmethod
    def input_files(cls) -> tuple[str, ...]:
        """Return the names of the options that may hold the path of an input."""
        return tuple(name for name, option in cls.declared().items() if option.reads)

    @classmethod
    def help_on(cls, name: str) -> Notice:
        """Return an option's help, followed by its default if that is a value worth showing."""
        text, field = cls.declared()[name].help, cls.model_fields[name]
        if not isinstance(field.default, str | int | float | tuple) or field.default is False or field.default == ():
            return Notice("help", text)
        default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        return Notice("help", text + " Default: {default}.", default=default)

    @classmethod
    def gather(cls, keywords: Mapping[str, Any], *inputs: Any) -> Self:
        """Return the validated options of a call, none of whose outputs would replace one of the `inputs`."""
        options = cls(**cls.merge(keywords))
        options.check_paths(*inputs, keywords.get("config"))
        return options

    @classmethod
    def merge(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Return a call's keywords, laid over those of the `config` among them. None counts as not given."""
        given = cls._respelled({name: value for name, value in keywords.items() if value is not None})
        if "config" not in cls.model_fields:
            return given
        config = cls._respelled(read_config(given.pop("config"))) if "config" in given else {}
        if "config" in config:
            raise SettingError("nested-config", "A config cannot name another config; copy its lines instead.")
        unused = cls._for_other_verbs() - cls.model_fields.keys() if config else set()
        values = {name: value for name, value in config.items() if name not in unused} | given
        if "set" in values:
            values["set"] = flattened(config.get("set", {})) | flattened(given.get("set", {}))
        return values

    @classmethod
    def of(cls, other: "Keywords") -> Self:
        """Return those of another call's options that this class declares. An empty list counts as not given."""
        return cls(**{name: value for name, value in other.given(cls).items() if value not in (None, ())})

    def given(self, group: "type[Keywords] | None" = None) -> dict[str, Any]:
        """Return the options that the user gave, in the order of their declaration; with a group, only its own."""
        names = self.model_fields_set & (group or type(self)).model_fields.keys()
        return {name: value for name, value in self if name in names}

    def for_report(self) -> dict[str, Any]:
        """Return the options that were given and that a report lists as the way to repeat the run."""
        listed = [name for name, option in self.declared().items() if option.reported and not option.writes]
        return {name: value for name, value in self.given().items() if name in listed}

    def check_paths(self, *inputs: Any) -> None:
        """Refuse, before any work, an output that cannot be written or that would replace something else."""
        kinds = {name: option.writes for name, option in self.declared().items() if option.writes}
        outputs = {name: path for name, path in self if name in kinds and path is not None}
        refuse_replacing(outputs, [*inputs, *(getattr(self, name) for name in self.input_files())])
        for name, path in outputs.items():
            kinds[name].check(path, name)

    @classmethod
    def _for_other_verbs(cls) -> set[str]:
        """Return the keys that a fit's or a search's config may hold. A verb with no use for one passes over it."""
        return {"model", "space"}

    @classmethod
    def _respelled(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values under their fields' names, where they were given with hyphens or by an alias."""
        aliases = {option.alias: name for name, option in cls.declared().items() if option.alias}
        return {aliases.get(name, name.replace("-", "_")): value for name, value in values.items()}

    @classmethod
    def _title(cls) -> str:
        return "option"

    @classmethod
    def _mention(cls, name: str) -> str:
        option = cls.declared().get(name)
        return Notice("option", "`{name}`", name=(option and option.alias) or name)


def documented(options: type[Keywords]) -> Callable[[_Function], _Function]:
    """Return a decorator that ends a function's docstring with these options and their help, for `help()`."""

    def document(function: _Function) -> _Function:
        lines = [f"    {name}: {options.help_on(name)}" for name in options.declared()]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Keyword Args:", *lines])
        return function

    return document
