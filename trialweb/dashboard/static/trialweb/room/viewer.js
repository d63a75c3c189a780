// Shows one slice of a scan on a canvas, with lines and outlines over it.

import { clamp, lengthOf, planeOf } from "./planes.js";
import { Slices } from "./slices.js";

const styles = getComputedStyle(document.documentElement);
export const COLOURS = Object.fromEntries(
  ["font", "muted", "outline", "organ", "drawn", "viable", "pending", "proposed"].map((name) => [name, styles.getPropertyValue(`--${name}`).trim()]),
);

const EXPECTED_RADIUS_MM = 15;

export class Viewer {
  scan = null;
  /** The voxel that every plane passes through. */
  at = [0, 0, 0];
  cursor = null;
  /** Saved lines: { scan, kind, points, label, isMovable }, and proposed ones, which have a `proposal`. */
  lines = [];
  /** { scan, mask, isOrgan, isProposed }. */
  masks = [];
  /** Where lesions that were not found should be: { scan, point, label }. */
  expected = [];
  /** Lines drawn and not yet saved. */
  pending = [];
  brushMm = 0;
  /** The viewer whose scale this one takes. */
  leader = this;
  ownPan = [0, 0];

  #image = document.createElement("canvas");
  #pixels = null;
  #painted = "";
  #size = [0, 0];
  #isScheduled = false;

  /** `look` holds the axis, window, zoom, pan and showOverlays, and is shared by the viewers side by side. */
  constructor(canvas, look, memoryBytes) {
    Object.assign(this, { canvas, look, memoryBytes, pen: canvas.getContext("2d", { alpha: false }) });
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = [contentRect.width, contentRect.height];
      [canvas.width, canvas.height] = this.#size.map((side) => Math.round(side * devicePixelRatio));
      if (this.scan) this.#draw();
      canvas.dispatchEvent(new Event("resized", { bubbles: true }));
    }).observe(canvas);
  }

  get index() {
    return this.at[this.look.axis];
  }

  get values() {
    return this.slices?.get(this.index);
  }

  /** The presets are in HU, and mean nothing for MR. */
  get window() {
    const { window } = this.look;
    return window && window.unit === this.scan.unit ? window.range : this.scan.window;
  }

  show(scan, at) {
    if (scan.id !== this.scan?.id || this.plane.through !== this.look.axis) {
      this.slices?.close();
      this.plane = planeOf(scan, this.look.axis);
      this.slices = new Slices(scan, this.plane, this.memoryBytes, (loaded) => loaded === this.index && this.redraw());
    }
    this.scan = scan;
    this.at = at.map((value, axis) => clamp(Math.round(value), 0, scan.shape[axis] - 1));
    this.slices.centreOn(this.index);
    this.redraw();
  }

  hide() {
    this.slices?.close();
    this.scan = this.slices = null;
  }

  /** A pane smaller than the leading one shows less, not smaller, or lesions would seem to have grown. */
  get isCropped() {
    return this.#size[0] < this.leader.#size[0] - 2;
  }

  /** Where the image lies on the canvas, in CSS pixels. At zoom 1 the leader's scan fits its pane. */
  get frame() {
    const { rows, columns, rowMm, columnMm, isFlipped, down, across } = this.plane;
    const [[width, height], { plane }] = [this.leader.#size, this.leader];
    const perMm = this.look.zoom * Math.min(width / (plane.columns * plane.columnMm), height / (plane.rows * plane.rowMm));
    const [perColumn, perRow] = [columnMm * perMm, rowMm * perMm * (isFlipped ? -1 : 1)];
    const panned = (pan) => this.#size.map((side, axis) => side / 2 + pan[axis] * perMm);
    // A follower shows the matching place where the leader shows its own, or, if cropped, in its middle.
    const isLeader = this.leader === this;
    const [column, row] = isLeader ? [(columns - 1) / 2, (rows - 1) / 2] : [this.at[across], this.at[down]];
    const anchor = isLeader ? panned(this.look.pan) : this.isCropped ? panned(this.ownPan) : this.leader.toScreen(this.leader.at);
    // The place of the centre of voxel 0, 0.
    const [x, y] = [anchor[0] - column * perColumn, anchor[1] - row * perRow];
    return { x, y, perColumn, perRow, perMm };
  }

  toScreen(point, frame = this.frame) {
    return [frame.x + point[this.plane.across] * frame.perColumn, frame.y + point[this.plane.down] * frame.perRow];
  }

  toPoint([x, y]) {
    const [frame, point] = [this.frame, [...this.at]];
    point[this.plane.across] = (x - frame.x) / frame.perColumn;
    point[this.plane.down] = (y - frame.y) / frame.perRow;
    return point;
  }

  /** Lines are drawn on the scan's own slices, and show only there. */
  get linesInView() {
    if (this.look.axis || !this.look.showOverlays) return [];
    return this.lines.filter((line) => line.scan === this.scan.id && Math.round(line.points[0][0]) === this.index);
  }

  redraw() {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      if (this.scan) this.#draw();
    });
  }

  #draw() {
    const { canvas, pen, frame, values } = this;
    const [width, height] = this.#size;
    if (!width) return;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(pen, { fillStyle: "#000", font: `12px ${COLOURS.font}`, lineCap: "round" }).fillRect(0, 0, width, height);
    canvas.dataset.showing = values ? `${this.scan.id}:${this.look.axis}:${this.index}` : "";
    if (!values) {
      const state = this.slices.hasFailed(this.index) ? "This slice could not be loaded." : "Loading…";
      return this.#write(state, width / 2, height / 2, COLOURS.muted, "center");
    }
    const toCanvas = new DOMMatrix([frame.perColumn, 0, 0, frame.perRow, frame.x, frame.y]);
    this.#paint(values);
    pen.save();
    pen.transform(toCanvas.a, 0, 0, toCanvas.d, toCanvas.e, toCanvas.f);
    pen.drawImage(this.#image, -0.5, -0.5);
    pen.restore();
    for (const { scan, mask, isOrgan, isProposed } of this.look.showOverlays ? this.masks : []) {
      if (scan !== this.scan.id || !mask) continue;
      const path = new Path2D();
      path.addPath(mask.outline(this.plane, this.index), toCanvas);
      this.#stroke(path, COLOURS[isProposed ? "proposed" : isOrgan ? "organ" : "outline"]);
    }
    for (const line of this.linesInView) {
      this.#drawLine(line, COLOURS[line.proposal ? "proposed" : line.kind === "viable_axis" ? "viable" : "drawn"]);
    }
    for (const each of this.look.showOverlays ? this.expected : []) this.#drawExpected(each, frame);
    for (const points of this.look.axis ? [] : this.pending.filter(([from]) => from[0] === this.index)) {
      this.#drawLine({ points, label: `${lengthOf(this.scan, points).toFixed(1)} mm` }, COLOURS.pending);
    }
    this.#annotate(values);
  }

  #paint(values) {
    const [level, width] = this.window;
    const key = [this.scan.id, this.look.axis, this.index, level, width].join();
    if (key === this.#painted) return;
    this.#painted = key;
    const { rows, columns } = this.plane;
    if (this.#pixels?.width !== columns || this.#pixels.height !== rows) {
      this.#pixels = new ImageData(columns, rows);
      Object.assign(this.#image, { width: columns, height: rows });
    }
    const [low, scale, words] = [level - width / 2, 255 / width, new Uint32Array(this.#pixels.data.buffer)];
    for (let at = 0; at < values.length; at++) {
      const grey = (values[at] - low) * scale + 0.5;
      words[at] = 0xff000000 | ((grey < 0 ? 0 : grey > 255 ? 255 : grey | 0) * 0x010101);
    }
    this.#image.getContext("2d").putImageData(this.#pixels, 0, 0);
  }

  #drawLine({ points, label, isMovable, proposal }, colour) {
    const [path, ends] = [new Path2D(), points.map((point) => this.toScreen(point))];
    for (const end of ends) path.lineTo(...end);
    // Handles are hollow, so that they do not hide the edge that they mark.
    const side = isMovable ? 8 : 3;
    for (const [x, y] of ends) path.rect(x - side / 2, y - side / 2, side, side);
    this.#stroke(path, colour);
    const [left, right] = ends.toSorted((one, other) => one[0] - other[0]);
    // A proposal may lie on a drawn lesion, whose label it must not hide.
    if (proposal) this.#write(label, left[0] - 13, left[1] + 4, colour, "right");
    else this.#write(label, right[0] + 13, right[1] + 4, colour);
  }

  /** A wide ring, since the place is only an estimate, and the lesion must stay visible within it. */
  #drawExpected({ scan, point, label }, frame) {
    if (scan !== this.scan.id || Math.round(point[this.look.axis]) !== this.index) return;
    const [ring, [x, y], radius] = [new Path2D(), this.toScreen(point), EXPECTED_RADIUS_MM * frame.perMm];
    ring.arc(x, y, radius, 0, 2 * Math.PI);
    this.#stroke(ring, COLOURS.proposed);
    this.#write(label, x + radius + 9, y + 4, COLOURS.proposed);
  }

  #stroke(path, colour) {
    this.pen.setLineDash(colour === COLOURS.proposed ? [5, 4] : []);
    Object.assign(this.pen, { strokeStyle: "#0008", lineWidth: 3 }).stroke(path);
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: 1.4 }).stroke(path);
  }

  #write(text, x, y, colour, textAlign = "left") {
    if (!text) return;
    const pen = Object.assign(this.pen, { fillStyle: "#000c", textAlign });
    const { actualBoundingBoxLeft: left, width } = pen.measureText(text);
    pen.fillRect(x - left - 4, y - 13, width + 7, 18);
    pen.fillStyle = colour;
    pen.fillText(text, x, y);
  }

  #annotate(values) {
    const [[width, height], { sides, rows, columns, down, across }] = [this.#size, this.plane];
    const colour = COLOURS.muted;
    this.#write(sides.top, width / 2, 16, colour, "center");
    this.#write(sides.bottom, width / 2, height - 8, colour, "center");
    this.#write(sides.left, 8, height / 2, colour);
    this.#write(sides.right, width - 8, height / 2, colour, "right");
    const [level, span] = this.window.map(Math.round);
    this.#write(`L ${level}  W ${span}`, width - 8, height - 8, colour, "right");
    if (!this.cursor) return;
    const point = this.toPoint(this.cursor).map(Math.round);
    if (point[down] >= 0 && point[down] < rows && point[across] >= 0 && point[across] < columns) {
      const value = `${Math.round(values[point[down] * columns + point[across]])} ${this.scan.unit}`;
      this.canvas.dataset.value = value;
      this.#write(value, 8, height - 8, colour);
    }
    if (this.brushMm) {
      const circle = new Path2D();
      circle.arc(...this.cursor, this.brushMm * this.frame.perMm, 0, 2 * Math.PI);
      this.#stroke(circle, COLOURS.pending);
    }
  }
}
