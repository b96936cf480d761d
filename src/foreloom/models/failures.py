"""How a fit's failure is quoted by a run that goes on without that model."""

from foreloom.core.errors import ForeloomError


def cause_of(error: Exception) -> str:
    """Return the notice of one of foreloom's own errors, and the first line or else the type of any other."""
    if isinstance(error, ForeloomError):
        return error.notice
    return str(error).partition("\n")[0] or type(error).__name__
