// A tumour's outline on every frame of a recording, as polygons of [across, depth] in mm.

export const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);
const edges = (polygon) => polygon.map((point, index) => [point, polygon[(index + 1) % polygon.length]]);

export const areaOf = (polygon) => Math.abs(edges(polygon).reduce((sum, [[x, y], [u, v]]) => sum + x * v - u * y, 0)) / 2;

export function longestDiameter(polygon) {
  let longest = 0;
  for (const one of polygon) for (const other of polygon) longest = Math.max(longest, distance(one, other));
  return longest;
}

function distanceToEdge(point, [start, end]) {
  const along = (point[0] - start[0]) * (end[0] - start[0]) + (point[1] - start[1]) * (end[1] - start[1]);
  const share = Math.min(Math.max(along / distance(start, end) ** 2 || 0, 0), 1);
  return distance(point, start.map((value, axis) => value + share * (end[axis] - value)));
}

/** A freehand stroke with few enough points to drag, none of it moved by more than `tolerance`. */
export function simplified(points, tolerance) {
  if (points.length < 3) return points;
  const ends = [points[0], points.at(-1)];
  const gaps = points.map((point) => distanceToEdge(point, ends));
  const worst = gaps.indexOf(Math.max(...gaps));
  if (gaps[worst] <= tolerance) return ends;
  return [...simplified(points.slice(0, worst + 1), tolerance).slice(0, -1), ...simplified(points.slice(worst), tolerance)];
}

function nearest(gaps, reach) {
  const least = Math.min(...gaps);
  return least <= reach ? gaps.indexOf(least) : -1;
}

export const cornerNear = (polygon, point, reach) => nearest(polygon.map((corner) => distance(corner, point)), reach);
export const edgeNear = (polygon, point, reach) => nearest(edges(polygon).map((edge) => distanceToEdge(point, edge)), reach);

export class Outline {
  #history = [];
  #saved;

  constructor(id, polygons) {
    this.polygons = polygons;
    this.markSaved(id, polygons);
  }

  markSaved(id, polygons) {
    this.id = id;
    this.#saved = JSON.stringify(polygons);
  }

  get isUnsaved() {
    return JSON.stringify(this.polygons) !== this.#saved;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** A drag is one step to undo, so all but its first move are `merged`. */
  set(frame, polygon, { merged = false } = {}) {
    if (!merged) this.#history.push([frame, this.polygons]);
    this.polygons = this.polygons.with(frame, polygon);
  }

  /** Returns the frame that changed. */
  undo() {
    const [frame, polygons] = this.#history.pop();
    this.polygons = polygons;
    return frame;
  }
}
