"""The one error that the app and the command line show to people as it is."""


class InputError(ValueError):
    """The data or a setting cannot be used. The message is a sentence that names the cause."""
