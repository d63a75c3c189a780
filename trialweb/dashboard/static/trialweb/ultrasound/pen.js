// Turns presses and moves, from the mouse or the keyboard, into changes of an outline.

import { areaOf, cornerNear, distance, edgeNear, simplified } from "./outline.js";

const REACH_PIXELS = 7;
const SMOOTHING_PIXELS = 1;
// Anything smaller is a slip of the hand, and must not replace an outline.
const SMALLEST_MM2 = 4;

export class Pen {
  /** Points of an outline that is not closed yet. */
  open = [];
  /** Where the keyboard's pen is, while it is in use. */
  at = null;
  #press = null;

  constructor(pane) {
    this.pane = pane;
  }

  get isPressed() {
    return Boolean(this.#press);
  }

  get isHolding() {
    return this.#press?.corner !== undefined;
  }

  get #reach() {
    return REACH_PIXELS / this.pane.perMm;
  }

  isOnOutline(point) {
    return !this.open.length && edgeNear(this.pane.polygon, point, this.#reach) >= 0;
  }

  press(point) {
    const { polygon } = this.pane;
    this.#press = { start: point, isMoved: false };
    if (!this.isOnOutline(point)) return;
    const corner = cornerNear(polygon, point, this.#reach);
    Object.assign(this.#press, corner < 0 ? { corner: edgeNear(polygon, point, this.#reach) + 1, isNew: true } : { corner });
  }

  move(point) {
    const press = this.#press;
    if (!press) return;
    if (this.isHolding) {
      const replaced = press.isNew && !press.isMoved ? 0 : 1;
      this.#set(this.pane.polygon.toSpliced(press.corner, replaced, point), { merged: press.isMoved });
    } else if (press.isMoved) this.open.push(point);
    else if (distance(point, press.start) < this.#reach) return;
    else {
      press.isFreehand = !this.open.length;
      this.open.push(press.start, point);
    }
    press.isMoved = true;
  }

  release() {
    const [press, wasHolding] = [this.#press, this.isHolding];
    this.#press = null;
    if (!press || wasHolding) return;
    if (press.isMoved) {
      this.open = simplified(this.open, SMOOTHING_PIXELS / this.pane.perMm);
      if (press.isFreehand) this.close();
    } else if (this.open.length > 2 && distance(press.start, this.open[0]) < this.#reach) this.close();
    else if (!this.open.length || distance(press.start, this.open.at(-1)) > this.#reach / 2) this.open.push(press.start);
  }

  close() {
    if (areaOf(this.open) >= SMALLEST_MM2) this.#set(this.open);
    this.open = [];
  }

  cancel() {
    Object.assign(this, { open: [], at: null });
    this.#press = null;
  }

  removeCorner(point) {
    const { polygon } = this.pane;
    const corner = cornerNear(polygon, point, this.#reach);
    if (corner >= 0 && polygon.length > 3) this.#set(polygon.toSpliced(corner, 1));
  }

  #set(polygon, options) {
    this.pane.outline.set(this.pane.index, polygon, options);
  }
}
