"""The options that a message advises, in a form that each front end can spell."""

from collections.abc import Mapping

from foreloom.core.notice import Notice, joined


def as_options(options: Mapping[str, object]) -> Notice:
    """Return a notice that lists options with their values. A tuple gives an option several values."""
    return joined(
        (
            Notice("option", "`{name}={value}`", name=name, value=value)
            for name, values in options.items()
            for value in (values if isinstance(values, tuple) else (values,))
        ),
        " ",
    )
