"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message is one line that says why."""

    def __str__(self) -> str:
        return super().__str__().replace("\n", "\\n")  # a name in it may hold a line break


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Report bad input and file errors as an InputError that starts with `source`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
