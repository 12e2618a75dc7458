"""Pictures of a result. Each figure draws on the Matplotlib axes it is given, and returns them."""

from sweepengine.report.figures.clusters import draw_clusters as clusters
from sweepengine.report.figures.k_distances import draw_k_distances as k_distances
from sweepengine.report.figures.map import draw_map as map
from sweepengine.report.figures.scores import draw_scores as scores
from sweepengine.report.figures.series import draw_series as series
from sweepengine.report.page.write import write_report as report

__all__ = ["clusters", "k_distances", "map", "report", "scores", "series"]
