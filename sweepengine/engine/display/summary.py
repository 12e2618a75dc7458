"""The few lines with which a run ends."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sweepengine.store.schema import FAILED, OK
from sweepengine.text import escape_control_characters

_EXAMPLES = 5
# Empty, constant and short series are answered by their status; these are faults in the input.
_FAULTS = {FAILED, "infinite", "not numeric"}
_MAX_DECISIONS = 8


@dataclass(frozen=True)
class Summary:
    """How a run went. `str()` gives the text that the command line prints."""

    store: str
    methods: tuple[str, ...]
    n_series: int
    n_swept: int  # the others were in the store already
    n_changed: int  # of those, how many had rows added, corrected or dropped
    seconds: float
    remarks: dict[str, tuple[str, str]]  # status and reason, by name, of each series that has one
    kept: list[str]  # the series whose new data was unusable or conflicting, so their results stay
    problems: list[str]  # input that could not be read
    notes: list[str]
    usable: bool  # whether some method could cluster some series
    conflicts: dict[str, str] = field(default_factory=dict)  # by name, why the input is not merged
    retired: list[str] = field(default_factory=list)  # input left out as removed or expired
    added_row_count: int = 0  # in series that the store had, like the next two
    corrected_row_count: int = 0
    dropped_row_count: int = 0

    @property
    def failed(self) -> bool:
        """Whether some series or file failed."""
        return bool(self.problems or self.kept) or any(
            status in _FAULTS for status, _ in self.remarks.values()
        )

    def __str__(self) -> str:
        counts = {"with new data": self.n_changed, "already done": self.n_series - self.n_swept}
        besides = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
        lines = [
            f"Swept {self.n_swept:,} series"
            + (f" with {', '.join(self.methods)}" if self.methods else "")
            + f" in {self.seconds:.1f} s"
            + (f" ({besides})" if besides else "")
            + f"; results are in {self.store}."
        ]
        if self.added_row_count or self.corrected_row_count or self.dropped_row_count:
            lines.append(
                f"Rows of stored series: {self.added_row_count:,} added, "
                f"{self.corrected_row_count:,} corrected, {self.dropped_row_count:,} dropped."
            )
        by_status = defaultdict(list)
        for name, (status, reason) in self.remarks.items():
            by_status["with failed or skipped cells" if status == OK else status].append(
                f"{name}: {reason}"
            )
        for status, examples in by_status.items():
            lines += format_list(f"{len(examples):,} series {status}:", examples)
        lines += format_list(f"{len(self.problems):,} not read:", self.problems)
        kept = [
            f"{name}: {self.conflicts[name]}" if name in self.conflicts else name
            for name in self.kept
        ]
        lines += format_list(f"{len(kept):,} series keep their earlier data and results:", kept)
        if self.conflicts:
            lines.append(
                "Correct their input, or sweep it with --replace (replace=True), which drops the "
                "stored rows that it lacks."
            )
        lines += format_list(
            f"{len(self.retired):,} series left out as removed or expired:", self.retired
        )
        notes = [note for note in self.notes if not note.startswith("detail:")]
        lines += format_list(
            "How the input was read:", summarize_reader_notes(notes), _MAX_DECISIONS
        )
        return as_text(lines)


def summarize_reader_notes(notes: Iterable[str]) -> list[str]:
    """Each of the readers' decisions once, with an example and how often it was made."""
    counts, examples = Counter[str](), dict[str, str]()
    for decision, _, example in (note.partition("\t") for note in notes):
        counts[decision] += 1
        examples.setdefault(decision, example)
    # The commonest time column comes first, then what changes values, and other time columns last.
    order = {"warning": 0, "missing": 1, "time": 3}
    ranked = sorted(counts, key=lambda one: (order.get(one.partition(":")[0], 2), -counts[one]))
    times = [decision for decision in ranked if decision.startswith("time:")]
    return [
        decision
        + (f"; {examples[decision]}" if examples[decision] else "")
        + (f" ({counts[decision]:,} inputs)" if counts[decision] > 1 else "")
        for decision in dict.fromkeys([*times[:1], *ranked])
    ]


def format_list(heading: str, items: list[str], max_count: int = _EXAMPLES) -> list[str]:
    overflow = [f"and {len(items) - max_count:,} more"] if len(items) > max_count else []
    return [heading, *(f"  {item}" for item in items[:max_count] + overflow)] if items else []


def as_text(lines: Iterable[str]) -> str:
    return "\n".join(map(escape_control_characters, lines))
