"""Errors that the command line reports as one message, without a traceback."""


class HeadstartError(Exception):
    """An error that the user can fix. The message names the cause and the remedy."""


class InputError(HeadstartError, ValueError):
    """A setting or an input file is invalid."""


class UnknownSettingError(InputError):
    """The config has a key that the selected classes do not define."""

    key: str = ""
    """The unknown key, in dotted form."""


class DivergenceError(HeadstartError):
    """A reward or a learner's parameters are not finite. The message names the likely cause."""
