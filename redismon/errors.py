"""The one exception that commands show to the user."""


class UserError(Exception):
    """Bad input or surroundings. Printed without a traceback; the exit code is 3."""
