"""The names of the criteria. The command line's help lists them, so this imports nothing."""

AUTO = "auto"
SILHOUETTE = "silhouette"
SILHOUETTES = (SILHOUETTE, "silhouette_without_noise")
DBCV = "dbcv"
DAVIES_BOULDIN = "davies_bouldin"
DISPERSIONS = ("calinski_harabasz", DAVIES_BOULDIN)
INERTIA = "inertia"
# Each criterion's sign: +1 where higher is better.
CRITERIA = dict.fromkeys((AUTO, *SILHOUETTES, DBCV, *DISPERSIONS), 1)
CRITERIA |= dict.fromkeys((DAVIES_BOULDIN, INERTIA), -1)

STRUCTURES = ("none", "weak", "clear")  # the store holds indices into this


def get_best_cell_column(criterion: str, key: str) -> str:
    """Return the name of the column for field `key` of the best cell by `criterion`."""
    if criterion == SILHOUETTE:
        return f"best_{key}"
    return "auto_score" if key == AUTO else f"auto_{key}"
