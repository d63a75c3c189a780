// Shows one frame of a recording at true scale, with its rulers, map and outline.

import { clamp } from "../room/planes.js";
import { COLOURS } from "../room/viewer.js";
import { Outline } from "./outline.js";

// Room for the rulers, on every side so that the frame stays centred.
const MARGIN = 34;

export class Pane {
  index = 0;
  map = null;
  /** Only the pane that is drawn on has one. */
  pen = null;
  pointer = null;
  #images = new Map();
  #size = [0, 0];

  /** `look` is shared by the panes: all of them, the zoom, pan, opacity, colour range and showOutlines. */
  constructor(element, recording, look, onChange) {
    Object.assign(this, { element, recording, look, onChange, canvas: element.querySelector("canvas") });
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.outline = new Outline(recording.outline, recording.polygons);
    this.index = Math.max(recording.polygons.findIndex((polygon) => polygon.length), 0);
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = [contentRect.width, contentRect.height];
      [this.canvas.width, this.canvas.height] = this.#size.map((side) => Math.round(side * devicePixelRatio));
      onChange();
    }).observe(this.canvas);
  }

  get polygon() {
    return this.outline.polygons[this.index];
  }

  get count() {
    return this.outline.polygons.length;
  }

  /** One scale for all panes, or a tumour would seem to have changed size. */
  get perMm() {
    const shown = this.look.panes.filter((pane) => pane.#size[0]);
    const fits = shown.flatMap((pane) => pane.#size.map((side, axis) => (side - 2 * MARGIN) / pane.recording.sizeMm[axis]));
    return this.look.zoom * Math.max(Math.min(...fits), 0.1);
  }

  toScreen(point) {
    const { perMm } = this;
    return point.map((mm, axis) => this.#size[axis] / 2 + (mm - this.recording.sizeMm[axis] / 2 + this.look.pan[axis]) * perMm);
  }

  toPoint(place) {
    const origin = this.toScreen([0, 0]);
    return place.map((pixels, axis) => (pixels - origin[axis]) / this.perMm);
  }

  /** The nearest point on the frame, to a hundredth of a millimetre. */
  within(point) {
    return point.map((mm, axis) => clamp(Math.round(mm * 100), 0, Math.floor(this.recording.sizeMm[axis] * 100)) / 100);
  }

  #image(index) {
    if (!this.#images.has(index)) {
      const src = this.recording.frames.replace(/0\.png$/, `${index}.png`);
      this.#images.set(index, Object.assign(new Image(), { onload: this.onChange, onerror: this.onChange, src }));
    }
    return this.#images.get(index);
  }

  draw() {
    const { context, look, perMm, map } = this;
    if (!this.#size[0]) return;
    const image = this.#image(this.index);
    if (this.index + 1 < this.count) this.#image(this.index + 1);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, { fillStyle: "#000", font: `11px ${COLOURS.font}`, lineJoin: "round", textBaseline: "middle" });
    context.fillRect(0, 0, ...this.#size);
    this.canvas.dataset.showing = image.naturalWidth ? `${this.recording.id}:${this.index}` : "";
    if (!image.naturalWidth) {
      return this.#write(image.complete ? "This frame could not be loaded." : "Loading…", this.#size.map((side) => side / 2));
    }
    context.drawImage(image, ...this.toScreen([0, 0]), ...this.recording.sizeMm.map((mm) => mm * perMm));
    if (map && look.range) {
      const [left, top, width, height] = map.box;
      context.save();
      Object.assign(context, { globalAlpha: look.opacity, imageSmoothingEnabled: false });
      context.drawImage(map.picture(this.index, look.range), ...this.toScreen([left, top]), width * perMm, height * perMm);
      context.restore();
    }
    if (look.showOutlines) this.#drawOutline();
    if (this.pen) this.#drawPen();
    // The rulers run along the frame's edges, or the pane's once the frame is zoomed past them.
    const corner = this.toScreen([0, 0]).map((pixels) => Math.max(pixels, MARGIN) - 2);
    context.fillStyle = "#000";
    context.fillRect(0, 0, corner[0], this.#size[1]);
    context.fillRect(0, 0, this.#size[0], corner[1]);
    for (const axis of [0, 1]) this.#drawRuler(axis, corner[1 - axis]);
    this.#write("mm", corner.map((pixels) => pixels - 18));
  }

  #drawOutline() {
    const colour = this.outline.isUnsaved ? COLOURS.pending : COLOURS.outline;
    const places = this.polygon.map((point) => this.toScreen(point));
    this.#stroke([...places, ...places.slice(0, 1)], colour);
    if (this.pen && (this.pointer || this.pen.at)) this.#drawHandles(places, colour);
  }

  #drawPen() {
    const { open, at } = this.pen;
    const tip = at ?? this.pointer;
    if (open.length) this.#stroke([...open, ...(tip ? [tip] : [])].map((point) => this.toScreen(point)), COLOURS.pending);
    if (!this.pen.isPressed) this.#drawHandles(open.map((point) => this.toScreen(point)), COLOURS.pending);
    if (!at) return;
    const [x, y] = this.toScreen(at);
    this.#stroke([[x - 9, y], [x + 9, y]], COLOURS.drawn);
    this.#stroke([[x, y - 9], [x, y + 9]], COLOURS.drawn);
  }

  #drawHandles(places, colour) {
    this.context.fillStyle = colour;
    for (const [x, y] of places) this.context.fillRect(x - 2.5, y - 2.5, 5, 5);
  }

  #drawRuler(axis, edge) {
    const { perMm } = this;
    const origin = this.toScreen([0, 0]);
    const place = (along, out) => (axis ? [edge - out, along] : [along, edge - out]);
    const [tick, label] = perMm < 4 ? [5, 20] : perMm < 14 ? [1, 10] : [1, 5];
    for (let mm = 0; mm <= this.recording.sizeMm[axis] + 1e-6; mm += tick) {
      const along = origin[axis] + mm * perMm;
      if (along < MARGIN - 1) continue;
      this.#stroke([place(along, 0), place(along, mm % label ? (mm % 5 ? 3 : 5) : 8)], COLOURS.muted, 1);
      if (mm % label === 0) this.#write(mm, place(along, 18));
    }
  }

  #stroke(places, colour, width = 1.75) {
    const { context } = this;
    context.beginPath();
    for (const place of places) context.lineTo(...place);
    // A dark edge keeps a line visible over bright speckle and over a map.
    if (width > 1) Object.assign(context, { strokeStyle: "#000a", lineWidth: width + 2 }).stroke();
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  #write(text, place) {
    Object.assign(this.context, { fillStyle: COLOURS.muted, textAlign: "center" }).fillText(text, ...place);
  }
}
