"""What a store is to hold after a run, and what is left to do for that.

The input's series are matched with the stored ones (`identity.py`) and each gets one state
(`states.py`). The work of each layer follows from the states and from the changed settings.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from sweepengine.arrays import Array, Bools
from sweepengine.engine.plan.coordinates import build_coordinate_arrays
from sweepengine.engine.plan.identity import Matching, match_series, name_new_series
from sweepengine.engine.plan.listing import Entry
from sweepengine.engine.plan.parts import Part, divide
from sweepengine.engine.plan.references import InBoth, InStore, Reference
from sweepengine.engine.plan.retention import RemovedSeries, find_present
from sweepengine.engine.plan.revision import Policy
from sweepengine.engine.plan.scan import Scan
from sweepengine.engine.plan.states import Classification, State, classify_series
from sweepengine.engine.record import get_next_run
from sweepengine.engine.request import Request
from sweepengine.errors import InputError, StoreError
from sweepengine.store.checking.damage import (
    CorruptChunk,
    find_unrepaired_chunks,
    read_statuses_despite_damage,
)
from sweepengine.store.encoding import create_fill_array
from sweepengine.store.fields import FAILED, NO_PART, PENDING, POINTS, choose_block_size
from sweepengine.store.legacy.series import has_legacy_results
from sweepengine.store.reader import Store
from sweepengine.store.schema import Manifest, get_part_array_name
from sweepengine.version import library_versions

_SHAPE_ARRAYS = ("length", "n_features", "digest")


@dataclass
class Plan:
    """What a run is to do.

    Attributes
    ----------
    request
        The run's own, with the grids of the store's other methods where those can be rebuilt.
    arrays, coordinates
        The store's plan arrays and the series' coordinates, once every part is done.
    meanwhile
        The plan arrays until then: a series keeps its stored entries until its new result is in.
    entries
        The input's entries of each series, by position.
    outdated
        Per layer, the series whose results give way because of new settings or damage. If there
        are any, the run takes effect all at once or not at all.
    retired
        The names of the input's series that are left out, because they were removed or expired.
    silent_since
        By name, the run that first found a series silent.
    """

    request: Request
    manifest: Manifest
    arrays: dict[str, Array]
    meanwhile: dict[str, Array]
    coordinates: dict[str, Array]
    entries: dict[int, list[Entry]]
    series: Classification
    parts: list[Part]
    outdated: dict[str, Bools]
    damaged: list[str]
    retired: list[str]
    silent_since: dict[str, int]

    def create_reference(self, scan: Scan, part: Part, position: int) -> Reference:
        """Return where the task of `part` gets the series at `position`."""
        entries, change = self.entries.get(position, []), self.series.changes.get(position)
        if self.series.states[position] == State.NEW:
            if change:
                return InBoth(None, tuple(map(scan.reference, entries)), change.policy)
            return scan.reference(entries[0])
        is_input_whole = entries and entries[-1].digest == int(self.arrays["digest"][position])
        if POINTS not in part.layers:
            # Methods that are added later must see the trend that the earlier ones saw.
            with_trend = bool(self.manifest.preparation.detrend)
            if is_input_whole and not with_trend:
                return scan.reference(entries[-1])
            return InStore(position, with_trend)
        if not change:  # the input serves if it can, since the stored points may be damaged
            entries = entries[-1:] if is_input_whole else []
        return InBoth(
            position,
            tuple(map(scan.reference, entries)),
            change.policy if change else Policy(replace=True),
            self.silent_since.get(self.arrays["series"][position]),
        )


def make_plan(
    request: Request,
    scan: Scan,
    store: Store | None,
    may_replace: bool,
    retention_seconds: float | None = None,
) -> Plan:
    if store:
        request = request.continue_from(store.manifest)
    requested_layers = {POINTS, *request.grids}
    manifest, redone_layers = _update_manifest(request, scan, store, may_replace)
    request = request.with_stored_grids(manifest)

    matching = match_series(scan, store)
    cutoff, retired = _apply_retention(scan, store, matching, may_replace, retention_seconds)
    names = store.plan("series").tolist() if store else []
    entries = matching.stored | dict(enumerate(matching.new, len(names)))
    names += name_new_series(scan, [group[0] for group in matching.new], set(names))
    stored, statuses = _read_stored_state(store, manifest, len(names))
    harms = find_unrepaired_chunks(store) if store else []
    series = classify_series(
        scan,
        store,
        entries,
        _is_done(statuses[POINTS]),
        {position for harm in harms for position in harm.unrecoverable.tolist()},
        Policy(may_replace, cutoff, scan.options.finds_markers),
    )
    arrays = _update_arrays(stored, names, entries, series)

    is_stale = series.select(State.REVISED)
    if store and may_replace and manifest.methods.keys() <= request.grids.keys():
        is_stale[list(matching.stored)] |= has_legacy_results(store)[list(matching.stored)]
    if store and (POINTS in redone_layers or is_stale.any()):
        _check_grids(store, request)
    is_available = ~series.select(State.UNAVAILABLE)
    repairs = _plan_repairs(harms, request, arrays, statuses, is_available)
    is_atomic = bool(redone_layers) or any(map(np.any, repairs.values()))

    to_do, outdated = {}, {}
    for layer in (POINTS, *request.grids):
        status = statuses[layer]
        is_redone = (is_stale | (layer in redone_layers)) & (status != PENDING)
        if (is_lost := is_redone & _is_done(status) & ~is_available).any():
            raise StoreError(
                f"The stored points of {arrays['series'][is_lost][0]!r} are damaged, so it cannot "
                "be swept anew; add its input to this run."
            )
        is_missing = ~_is_done(status) & (layer in requested_layers)
        to_do[layer] = is_available & (is_redone | is_missing | repairs[layer])
        outdated[layer] = is_redone | repairs[layer]
        arrays[get_part_array_name(layer)][is_redone] = NO_PART
    record: dict[str, Any] = store.record() if store else {"runs": []}
    if scan.sources:  # a repair is no run of its own
        arrays["swept_run"][to_do[POINTS]] = get_next_run(record)

    # Unless the run is atomic, the old parts are read while the new ones are published.
    part_arrays = [get_part_array_name(layer) for layer in manifest.layers]
    versions = [arrays] if is_atomic else [arrays, stored]
    used = set(np.unique([version[name] for version in versions for name in part_arrays]).tolist())
    free_numbers = (number for number in count() if number not in used)
    parts = divide(request, arrays, to_do, free_numbers, manifest.block)

    newest_entries = {position: group[-1] for position, group in entries.items()}
    coordinates = build_coordinate_arrays(store, newest_entries, len(names))
    coordinate_types = {
        name: "string" if values.dtype == object else values.dtype.name
        for name, values in coordinates.items()
    }
    return Plan(
        request,
        replace(manifest, coordinates=coordinate_types),
        arrays,
        arrays if is_atomic else _keep_until_replaced(stored, arrays, statuses),
        coordinates,
        entries,
        series,
        parts,
        outdated if is_atomic else {},
        [harm.key for harm in harms],
        retired,
        record.get("silent_since", {}),
    )


def _update_manifest(
    request: Request, scan: Scan, store: Store | None, may_replace: bool
) -> tuple[Manifest, set[str]]:
    """Return the manifest after the run, and the layers whose results its settings outdate."""
    block = choose_block_size(len(scan.found.entries))
    empty = Manifest(request.preparation, request.detection, {}, library_versions(), block=block)
    before = store.manifest if store else empty
    manifest = replace(
        before,
        preparation=request.preparation,
        detection=request.detection,
        methods=request.merge_methods(before.methods),
    )
    manifest.check_names()
    differences = request.differences(before)
    if store and differences and not may_replace:
        lines = "; ".join(line for lines in differences.values() for line in lines)
        raise StoreError(
            f"This run differs from what {store.files.label} holds: {lines}. Use another store, "
            "or replace those results with --replace (replace=True), which also drops the stored "
            "rows that the input lacks."
        )
    redone_layers = set(manifest.layers if POINTS in differences else differences)
    redone_layers |= {
        name
        for name, method in before.methods.items()
        if set(method.scores) != set(manifest.methods[name].scores)
    }
    return manifest, redone_layers


def _apply_retention(
    scan: Scan,
    store: Store | None,
    matching: Matching,
    may_replace: bool,
    retention_seconds: float | None,
) -> tuple[float, list[str]]:
    """Take removed and expired series out of `matching.new`; return the cutoff and their names."""
    removed = RemovedSeries(None if may_replace else store)
    if not retention_seconds and not (removed and matching.new):
        return -np.inf, []
    present, cutoff = find_present(scan, store, matching.stored, may_replace), -np.inf
    if retention_seconds:
        if np.isnan(present):
            raise InputError(
                "`retention` needs series whose times are dates, and there is none. Name the date "
                "column with --time (time=), or leave `retention` out."
            )
        cutoff = present - retention_seconds
    kept_groups, retired = [], []
    for group in matching.new:
        is_expired = group[-1].is_dated and group[-1].last_time < cutoff
        if is_expired or (removed and removed.is_retired(scan, group[-1], present)):
            retired.append(group[0].name)
        else:
            kept_groups.append(group)
    matching.new[:] = kept_groups
    return cutoff, retired


def _update_arrays(
    stored: dict[str, Array],
    names: list[str],
    entries: dict[int, list[Entry]],
    series: Classification,
) -> dict[str, Array]:
    """Return the plan arrays with the names, origins, shapes and digests after the run."""
    arrays = {name: array.copy() for name, array in stored.items()}
    arrays["series"] = np.array(names, object)
    arrays["origin"][list(entries)] = [group[-1].origin for group in entries.values()]
    arrays["origin_key"][list(entries)] = [group[-1].key for group in entries.values()]
    new_positions = np.flatnonzero(series.select(State.NEW)).tolist()
    shapes = {position: entries[position][-1] for position in new_positions} | series.changes
    for name in _SHAPE_ARRAYS:
        arrays[name][list(shapes)] = [getattr(shape, name) for shape in shapes.values()]
    return arrays


def _keep_until_replaced(
    stored: dict[str, Array], arrays: dict[str, Array], statuses: dict[str, Array]
) -> dict[str, Array]:
    """Return `arrays`, with the stored entries that describe results which are still in use."""
    is_in_use = {
        get_part_array_name(layer): status != PENDING for layer, status in statuses.items()
    }
    is_in_use |= dict.fromkeys((*_SHAPE_ARRAYS, "swept_run"), statuses[POINTS] != PENDING)
    return arrays | {
        name: np.where(mask, stored[name], arrays[name]) for name, mask in is_in_use.items()
    }


def _read_stored_state(
    store: Store | None, manifest: Manifest, size: int
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The plan arrays and each layer's statuses, with blank entries for what is new."""
    arrays = {name: create_fill_array(field, size) for name, field in manifest.plan.items()}
    statuses = {name: np.full(size, PENDING, object) for name in manifest.layers}
    if store:
        stored_rows = slice(store.manifest.n_series)
        for name in store.manifest.plan:
            arrays[name][stored_rows] = store.plan(name)
        for name in store.manifest.layers:
            is_noted = bool(store.snapshot.catalog.damaged)
            statuses[name][stored_rows] = (
                read_statuses_despite_damage(store, name)
                if is_noted
                else store.column(name, "status")
            )
    return arrays, statuses


def _is_done(status: Array) -> Bools:
    return np.asarray((status != PENDING) & (status != FAILED))


def _plan_repairs(
    harms: Iterable[CorruptChunk],
    request: Request,
    arrays: dict[str, Array],
    statuses: dict[str, Array],
    sweepable: Bools,
) -> dict[str, Bools]:
    """Per layer, the series to sweep again in order to replace damaged chunks."""
    repairs = {name: np.zeros(len(sweepable), bool) for name in statuses}
    for harm in harms:
        # A trend that is fitted again may differ from the one that the methods saw.
        is_refitted = harm.layer == POINTS and request.preparation.detrend
        layers = list(statuses) if is_refitted else [harm.layer]
        parts = arrays[get_part_array_name(harm.layer)]
        in_parts = np.isin(parts, parts[harm.positions]) & (statuses[harm.layer] != PENDING)
        is_possible = not harm.is_column or sweepable[harm.positions].all()
        if is_possible and {POINTS, *request.grids}.issuperset(layers):
            for name in layers:
                repairs[name] |= in_parts & sweepable & (statuses[name] != PENDING)
    return repairs


def _check_grids(store: Store, request: Request) -> None:
    if absent := store.manifest.methods.keys() - request.grids.keys():
        raise StoreError(
            f"New data or a new preparation outdates every method, and {store.files.label} "
            f"also holds {', '.join(sorted(absent))}. Sweep that too, or use another store."
        )
