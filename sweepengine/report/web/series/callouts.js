// Labels that point at the top cells of a grid from a distance, so that they hide none of them.

import { getColor } from "chart";

const CLEARANCE = 30; // pixels between label centers, beyond which more does not help
const MARGIN = 12; // pixels between a label's center and the plot's border
const BACKGROUND_WEIGHT = 0.1;
const OFFSETS = [36, 60, 84].flatMap((radius) =>
  Array.from({ length: 12 }, (_, step) => {
    const angle = (Math.PI * (step + 1.5)) / 6;
    return [radius * Math.cos(angle), radius * Math.sin(angle)];
  }),
);

/** Returns the offset from `anchor` that stays in the plot and keeps clear of `obstacles`. */
function chooseOffset(anchor, obstacles, [width, height], background) {
  function rateOffset([dx, dy]) {
    const [x, y] = [anchor[0] + dx, anchor[1] + dy];
    if (Math.min(x, y, width - x, height - y) < MARGIN) return -Infinity;
    const getClearance = (points) =>
      points.reduce(
        (min, point) => Math.min(min, Math.hypot(point[0] - x, point[1] - y)),
        CLEARANCE,
      );
    return getClearance(obstacles) + BACKGROUND_WEIGHT * getClearance(background);
  }
  return OFFSETS.reduce((best, offset) => (rateOffset(offset) > rateOffset(best) ? offset : best));
}

/**
 * Returns a Plotly annotation for each of `points`, which have `rank`, `x` and `y`.
 * `ranges` and `size` are the plot's in data units and pixels. Where they can, labels also
 * avoid `backgroundPoints`, a list of [x, y].
 */
export function buildCallouts(points, ranges, size, backgroundPoints) {
  const scales = ranges.map(([low, high], axis) => size[axis] / (high - low));
  const toPixels = (...position) =>
    position.map((value, axis) => (value - ranges[axis][0]) * scales[axis]);
  const background = backgroundPoints.map((point) => toPixels(...point));
  const obstacles = points.map(({ x, y }) => toPixels(x, y));
  return points.map(({ rank, x, y }) => {
    const anchor = toPixels(x, y);
    const [dx, dy] = chooseOffset(anchor, obstacles, size, background);
    obstacles.push([anchor[0] + dx, anchor[1] + dy]);
    const color = getColor(rank === 1 ? "outlier" : "text");
    return {
      x,
      y,
      ax: dx,
      ay: -dy,
      text: rank === 1 ? "★" : String(rank),
      font: { size: 12, color },
      width: 13,
      bgcolor: getColor("card"),
      bordercolor: color,
      arrowcolor: color,
      arrowwidth: 1.3,
      arrowhead: 2,
      standoff: 3,
    };
  });
}
