"""What a worker must satisfy before it sweeps anything."""

import socket

from sweepengine.errors import ClusterError, StoreError
from sweepengine.store.writing.lock import Lease
from sweepengine.version import __version__


def check_worker(client_version: str, lease: Lease | None) -> None:
    """Every task starts with this, since workers may join at any time."""
    if client_version != __version__:
        raise ClusterError(
            f"A worker on {socket.gethostname()} has sweepengine {__version__} and the client has "
            f"{client_version}; install the same version on both."
        )
    try:
        sees_lock = lease is None or lease.is_held()
    except StoreError as error:
        raise ClusterError(
            f"A worker on {socket.gethostname()} has no access of its own to the store. {error}"
        ) from None
    if lease and not sees_lock:
        raise ClusterError(
            f"A worker on {socket.gethostname()} does not see this run's lock in "
            f"{lease.files.label}. Put the store where client and workers all reach it (a shared "
            "filesystem, or a URL such as s3://), and do not unlock it during the run."
        )
