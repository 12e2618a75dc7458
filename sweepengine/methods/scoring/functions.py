"""User-defined criteria: functions of a series' points and one labeling of them."""

import re
from collections.abc import Callable

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.description import describe
from sweepengine.methods.labelings import Labelings
from sweepengine.methods.quiet import suppress_thread_warnings
from sweepengine.methods.scoring.names import CRITERIA

type Function = Callable[[Floats, Int32s], float]


def get_function_name(function: Function) -> str:
    """The name under which a function's scores are stored and shown."""
    name = getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise InputError(
            f"A criterion is stored under its name, and {name or function!r} has none that will "
            "do; define it with def, or set its __name__ to letters, digits and underscores."
        )
    if name.lower() in CRITERIA:
        raise InputError(f"The criterion {name!r} has a built-in one's name; rename the function.")
    return name


def compute_fingerprint(function: Function) -> str:
    """Return a digest of the code of `function`, excluding the data that it references."""
    return str(describe(getattr(function, "__code__", type(function))))


def compute_function_scores(
    function: Function, batch: Batch, order: Int32s, labelings: Labelings
) -> tuple[Floats, dict[int, str]]:
    """Return each labeling's score, and the first error of each series whose calls all raised.

    Most criteria raise for some labelings, such as that of one cluster. Those score NaN.
    """
    scores, errors = np.full(len(labelings), np.nan), {}
    with suppress_thread_warnings():
        for series, span in enumerate(batch.spans()):
            labeling_indices = range(*labelings.first[series : series + 2])
            messages = []
            for labeling in labeling_indices:
                length, label = labelings.runs(labeling)
                labels = np.empty(span.stop - span.start, np.int32)
                labels[order[span]] = np.repeat(label, length)
                try:  # with a copy, as the function may work in place
                    scores[labeling] = float(function(batch.values[span].copy(), labels))
                except (Exception, SystemExit) as error:
                    messages.append(f"{function.__name__}: {type(error).__name__}: {error}"[:500])
            if messages and len(messages) == len(labeling_indices):
                errors[series] = messages[0]
    return scores, errors
