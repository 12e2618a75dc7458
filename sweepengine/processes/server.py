"""The child's side: run each requested generator function, and send back what it yields."""

import gc
import os
import pickle
import sys
import threading
import time
from enum import Enum, auto
from typing import IO, Any

import cloudpickle

from sweepengine.garbage_collection import COLLECTION_THRESHOLD

HANDSHAKE = b"sweepengine child process\n"  # follows anything that site.py has printed


class Reply(Enum):
    LOADED = auto()  # the request is unpickled, and its imports are done
    UNLOADABLE = auto()
    ITEM = auto()
    ERROR = auto()
    END = auto()


def write_message(stream: IO[bytes], payload: bytes) -> None:
    """Write a pickle as one frame, so that a failure to load it leaves the stream usable."""
    pickle.dump(payload, stream)
    stream.flush()


def serve_requests(parent_pid: int) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the functions print goes to standard error
    replies.write(HANDSHAKE)
    threading.Thread(target=_exit_with_parent, args=[parent_pid], daemon=True).start()
    gc.set_threshold(COLLECTION_THRESHOLD)
    try:
        while True:
            _serve_request(pickle.load(requests), replies)
    except EOFError, BrokenPipeError, pickle.UnpicklingError:  # the parent has exited
        os._exit(0)


def _serve_request(request: bytes, replies: IO[bytes]) -> None:
    def reply(kind: Reply, value: Any = None) -> None:
        sys.stdout.flush()  # this process ends by being killed
        write_message(replies, cloudpickle.dumps((kind, value)))

    try:
        function, arguments = pickle.loads(request)
    except Exception as error:
        missing_module = error.name if isinstance(error, ModuleNotFoundError) else None
        reply(Reply.UNLOADABLE, (f"{type(error).__name__}: {error}", missing_module))
        return
    reply(Reply.LOADED)
    try:
        for item in function(*arguments):
            reply(Reply.ITEM, item)
    except Exception as error:
        reply(Reply.ERROR, error)
    else:
        reply(Reply.END)


def _exit_with_parent(parent_pid: int) -> None:
    """Exit if the parent is killed while a function hangs and no request is being read."""
    while os.getppid() == parent_pid or sys.platform == "win32":  # where the id never changes
        time.sleep(1)
    os._exit(1)
