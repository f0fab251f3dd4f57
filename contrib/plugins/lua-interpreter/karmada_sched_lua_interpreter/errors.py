"""The two ways in which a run of a script fails."""


class ScriptError(Exception):
    """The script is wrong, or wrong for this object."""


class ScriptStoppedError(Exception):
    """The script has passed a limit, or its process has ended."""
