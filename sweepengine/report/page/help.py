"""The sentences that explain the report's scores, which depend on the rule and the criterion."""

from sweepengine.methods.scoring.names import AUTO
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.outliers.rules import Rule
from sweepengine.text import escape_control_characters

_RELATIVE_SCORE = (
    "A score measures how far {subject}, as a multiple of the default alarm threshold. "
    "Scores above {threshold:.3g} are reported."
)
_SCORE_TEXTS = {
    "score": _RELATIVE_SCORE,
    "values": _RELATIVE_SCORE,
    "noise": "Outliers are the noise points of the best cell. Their scores are the default rule's.",
    "centroid": "A score is the distance to the cluster's centroid, reported above {threshold:g}.",
    "distant": "A score is the distance to the cluster's centroid; the {n} largest are reported.",
    "lof": "A score is the Local Outlier Factor, reported above {threshold:g}.",
}


def build_help_texts(rule: Rule, choice: SelectionSpec, *, is_peers: bool) -> dict[str, str]:
    if is_peers:
        subject = "a series lies from its group"
        ranking = "Series unlike their peers rank first, by score."
    elif rule.name == "score":
        subject = "a reading or an event lies from what its series usually does"
        ranking = (
            "Series with events rank first, by the score of their strongest event. The others "
            "follow, by the score of their strongest outlier or reading."
        )
    else:
        subject = "a value lies from the others of its series"
        ranking = "Series with outliers rank first, by their highest score."
    score = _SCORE_TEXTS[rule.name].format(subject=subject, threshold=rule.threshold, n=rule.n)
    return {
        "ranking": ranking,
        "score": score,
        "criterion": _describe_criterion(choice),
        "ruled_out": _describe_constraints(choice),
    }


def _describe_criterion(choice: SelectionSpec) -> str:
    if choice.criterion == AUTO:
        return (
            "The auto score rates how well a cell's clusters follow the groups in the data, and "
            "how many other cells agree. Higher is better, and the highest wins."
        )
    direction = "highest" if choice.sign > 0 else "lowest"
    return f"The cell with the {direction} {escape_control_characters(choice.criterion)} wins."


def _describe_constraints(choice: SelectionSpec) -> str:
    constraints = choice.constraints
    violations = [f"over {constraints.max_noise:.0%} of its points as noise"]
    if constraints.min_clusters > 1:
        violations.append(f"fewer than {constraints.min_clusters} clusters")
    if constraints.max_clusters is not None:
        violations.append(f"more than {constraints.max_clusters} clusters")
    if constraints.min_size:
        violations.append(f"a cluster of fewer than {constraints.min_size} points")
    if choice.params:
        violations.append(
            f"another {escape_control_characters(' or '.join(choice.params))} than was requested"
        )
    return f"A cell is ruled out, and cannot win, if it has {', or '.join(violations)}."
