"""What the series of earlier formats hold in place of the latest format's arrays."""

from sweepengine.arrays import Bools
from sweepengine.series import Coordinate
from sweepengine.store.checking.damage import read_statuses_despite_damage
from sweepengine.store.fields import OK, POINTS
from sweepengine.store.history import LEGACY_RUN
from sweepengine.store.reader import Store, parse_coordinates


def has_legacy_results(store: Store) -> Bools:
    """Return for each series whether its results are from before format 3."""
    is_ok = read_statuses_despite_damage(store, POINTS) == OK
    has_results: Bools = is_ok & (store.plan("swept_run") <= LEGACY_RUN)
    return has_results


def read_legacy_coordinates(store: Store) -> list[dict[str, Coordinate]]:
    """Return each series' coordinates if the store is of format 1, which has no arrays for them."""
    if store.record()["runs"] or store.snapshot.catalog.damaged:
        return []
    return parse_coordinates(store.column(POINTS, "about"))
