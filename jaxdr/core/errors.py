"""The one exception that jaxdr raises for bad input, and its one warning."""


class InputError(ValueError):
    """An argument, file or config that cannot be used. The message names it and the cause."""


class InputWarning(UserWarning):
    """Tells what jaxdr made of a file, a folder or a setting. Commands print it as a note."""
