"""How well and how fast the defaults find what is odd in time, beside other methods.

docs/detection.md describes the cases, and names the sources of the data.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

import sweepengine as se
from benchmarks.detection import OURS, PEER_RULES, Column, count_runs, print_table
from benchmarks.events import alarms, cases
from benchmarks.events.peers import PEERS, SIGMA_CLIP, STUMPY
from benchmarks.events.vus import vus_pr
from sweepengine.arrays import Bools, Floats

Peers = dict[str, Callable[[Floats], Floats]]
Tables = Iterator[tuple[str, dict[str, Column]]]

_RULES = {name: PEER_RULES[name] for name in (SIGMA_CLIP, "beyond 3σ")}


def swept(many: list[Floats] | list[pd.Series], quick: bool = True) -> se.Result:
    """What is odd does not depend on the grids, so a `quick` sweep has none."""
    named = {f"s{number}": values for number, values in enumerate(many)}
    return se.sweep(named, [] if quick else None, progress=False)


def flags_by_rule(many: list[Floats] | list[pd.Series]) -> dict[str, list[Bools]]:
    """The points that each rule flags. Ours are the outliers and those in an event."""
    ours, result = [np.zeros(len(values), np.bool_) for values in many], swept(many)
    for outlier in result.outliers().to_dict("records"):
        ours[int(outlier["series"][1:])][outlier["row"]] = True
    for event in result.events().to_dict("records"):
        ours[int(event["series"][1:])][event["first_row"] : event["last_row"] + 1] = True
    plain = [np.asarray(values, float) for values in many]
    return {OURS: ours} | {name: list(map(rule, plain)) for name, rule in _RULES.items()}


def healthy(count: int, rng: np.random.Generator) -> Tables:
    columns = {}
    for kind in cases.HEALTHY:
        many = [cases.healthy(kind, n, rng) for n in rng.integers(200, 2501, 4 * count)]
        flags = flags_by_rule(many).items()
        columns[kind] = {rule: f"{np.mean(list(map(np.any, own))):.1%}" for rule, own in flags}
    yield "Healthy series with any outlier or event", columns
    columns = {}
    for degrees in (3, 5):
        many = [rng.standard_t(degrees, n) for n in rng.integers(200, 2501, 4 * count)]
        columns[f"t{degrees}"] = {OURS: f"{swept(many).events().series.nunique() / len(many):.1%}"}
    yield "Healthy Student-t series with an event", columns


def spikes(count: int, rng: np.random.Generator) -> Tables:
    many, truths = zip(*(cases.spikes_on_trend_and_cycle(rng) for _ in range(count)), strict=True)
    result = swept(list(many))
    flags = {OURS: [result.points(name)["outlier"].to_numpy() for name in result.series]}
    flags |= {name: list(map(rule, many)) for name, rule in _RULES.items()}
    f1 = {
        rule: f"{np.mean(list(map(f1_score, truths, own, strict=True))):.3f}"
        for rule, own in flags.items()
    }
    yield "Spikes of 8σ on a trend and a cycle", {"F1": f1}


def incidents(count: int, rng: np.random.Generator, peers: Peers) -> Tables:
    found, highest = {}, {}
    for kind in cases.INCIDENTS:
        planted = [cases.with_incident(kind, bool(number % 2), rng) for number in range(2 * count)]
        many, truths = map(list, zip(*planted, strict=True))
        found[kind] = {
            rule: f"{np.mean(list(map(_is_found, own, truths, strict=True))):.0%}"
            for rule, own in flags_by_rule(many).items()
        }
        result = swept(many)
        scores = {OURS: [result.points(name)["event_score"].to_numpy() for name in result.series]}
        scores |= {name: list(map(peer, many)) for name, peer in peers.items()}
        highest[kind] = {
            name: f"{np.mean([t[s.argmax()] for t, s in zip(truths, own, strict=True)]):.0%}"
            for name, own in scores.items()
        }
    yield "Incidents flagged, for at least half their length and in at most two pieces", found
    yield "Incidents that hold the series' highest score", highest


def _is_found(flags: Bools, truth: Bools) -> bool:
    return bool(flags[truth].mean() >= 0.5 and count_runs(flags & truth) <= 2)


def nab(folder: Path) -> Tables:
    labelled = json.loads((folder / "nab-windows.json").read_text())
    many, windows = [], []
    for name in (name for name in labelled if not name.startswith("art_")):
        table = pd.read_csv(folder / "nab" / f"{name}.csv", parse_dates=["timestamp"])
        many.append(table.set_index("timestamp")["value"])
        inside = [table["timestamp"].between(*ends) for ends in labelled[name]]
        windows.append(np.array(inside, dtype=bool).reshape(-1, len(table)))
    hits, false_runs, false_share = {}, {}, {}
    for rule, verdicts in flags_by_rule(many).items():
        pairs = list(zip(verdicts, windows, strict=True))
        hit = np.concatenate([(inside & flags).any(axis=1) for flags, inside in pairs])
        false = [flags & ~inside.any(axis=0) for flags, inside in pairs]
        hits[rule], false_runs[rule] = f"{hit.sum()}/{len(hit)}", f"{sum(map(count_runs, false)):,}"
        false_share[rule] = f"{np.concatenate(false).mean():.1%}"
    yield "NAB", {"windows hit": hits, "false runs": false_runs, "points in them": false_share}


def labelled(folder: Path, peers: Peers, longest: int) -> Tables:
    """Every third file was kept aside while the method was tuned."""
    rows = []
    for number, path in enumerate(sorted(folder.glob("events/*/*.npz"))):
        with np.load(path) as file:
            if len(file["value"]) <= longest:
                rows.append({**file, "family": path.parent.name, "aside": number % 3 == 2})
    series = pd.DataFrame(rows)
    many, groups = [values.astype(float) for values in series["value"]], series["family"]

    def ours(some: list[Floats]) -> list[Floats]:
        result = swept(some, quick=False)
        return [result.points(name)["event_score"].to_numpy() for name in result.series]

    def each(peer: Callable[[Floats], Floats], some: list[Floats]) -> list[Floats]:
        return list(map(peer, some))

    figures = {}
    for name, method in ({OURS: ours} | {k: partial(each, v) for k, v in peers.items()}).items():
        method([many[0][:1500]])  # compile
        start = time.process_time()
        scores, seconds = method(many), time.process_time() - start
        vus = pd.Series(
            map(
                vus_pr,
                [t > 0 for t in series["truth"]],
                scores,
                map(int, series["window"]),
                strict=False,
            )
        )
        means = {**vus.groupby(groups).mean(), "all": vus.mean()}
        means["kept aside"] = vus[series["aside"]].mean()
        figures[name] = {k: f"{v:.3f}" for k, v in means.items()} | {"CPU": f"{seconds:.1f} s"}
    title = f"Mean VUS-PR on {len(many)} labelled series"
    yield title, {key: {name: own[key] for name, own in figures.items()} for key in figures[OURS]}


def growth(sizes: list[int], rng: np.random.Generator) -> Tables:
    swept([cases.healthy("cycle", 1500, rng)], quick=False)  # compile
    columns = {}
    for size in sizes:
        values, start = cases.healthy("cycle", size, rng), time.process_time()
        swept([values], quick=False)
        columns[f"{size:,} points"] = {OURS: f"{time.process_time() - start:.2f} s"}
    yield "CPU of a default sweep of one series", columns


_CASES = ("healthy", "spikes", "incidents", "nab", "labelled", "alarms", "stability", "growth")
_DATA_CASES = {"nab", "labelled", "alarms", "stability", "ablation"}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*_CASES, "ablation"]), metavar="[CASE]...")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that holds events/, machines/, nab/ and nab-windows.json.",
)
@click.option("--count", default=50, help="Synthetic series of each kind.")
@click.option("--longest", default=10**7, help="Leave out series of more points.")
@click.option("--stumpy/--no-stumpy", default=True, help="It takes most of the time.")
@click.option("--seed", default=0)
def main(
    names: tuple[str, ...], data: Path | None, count: int, longest: int, stumpy: bool, seed: int
) -> None:
    """Print the tables of these cases, or of all but ablation.

    The cases are healthy, spikes, incidents, growth, and with --data: nab, labelled, alarms,
    stability and ablation.
    """
    rng = np.random.default_rng(seed)
    peers = {name: peer for name, peer in PEERS.items() if stumpy or name != STUMPY}
    tables = {
        "healthy": healthy(count, rng),
        "spikes": spikes(count, rng),
        "incidents": incidents(count, rng, peers),
        "growth": growth([10**power for power in range(4, 8) if 10**power <= longest], rng),
    }
    if data:
        tables |= {"nab": nab(data), "labelled": labelled(data, peers, longest)}
        tables["alarms"] = alarms.tabulate_alarms(data, longest)
        tables["stability"] = alarms.tabulate_stability(data)
        tables["ablation"] = alarms.tabulate_ablation(data, longest)
    elif missing := sorted(_DATA_CASES & set(names)):
        raise click.UsageError(f"--data is required for {', '.join(missing)}.")
    for name in names or [name for name in _CASES if name in tables]:
        with threadpool_limits(1):  # idle threads of BLAS would count as CPU
            for title, columns in tables[name]:
                print_table(title, columns)


if __name__ == "__main__":
    main()
