"""Tells the program of something that it gave, and that will not have its whole effect."""

import warnings

from .errors import invalid
from .log import log


def warn(text: str) -> None:
    """Also log it, since Python shows each warning only once. A filter may make this raise."""
    log.warning("%s", text)
    warnings.warn(text, UserWarning, stacklevel=2)


def warn_of_option(option: str, text: str) -> None:
    """If the program makes errors of warnings, this raises `OptionsValidationError`."""
    try:
        warn(f"{option}: {text}")
    except UserWarning:
        raise invalid(option, text) from None
