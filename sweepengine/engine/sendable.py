"""The check that the user's own code can reach the workers."""

import cloudpickle

from sweepengine.errors import InputError


def require_sendable(thing: object, what: str, remedy: str) -> None:
    try:
        cloudpickle.dumps(thing)
    except Exception as error:  # pickling runs the user's own code
        raise InputError(f"{what} cannot be sent to the workers ({error}). {remedy}") from None
