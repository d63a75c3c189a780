// The ultrasound reading room: ties the panes to the pointer, the keyboard and the controls around them.

import { refresh } from "../live.js";
import { postValues, showError } from "../page.js";
import { clamp } from "../room/planes.js";
import { loadMap, paintScale, sharedRange } from "./maps.js";
import { areaOf, longestDiameter } from "./outline.js";
import { Pane } from "./pane.js";
import { Pen } from "./pen.js";

const WHEEL_PER_FRAME = 50;
const STEP_KEYS = { ArrowUp: 1, ArrowDown: -1, PageUp: 1, PageDown: -1 };
const PEN_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const element = (id) => document.getElementById(id);
const setText = (node, text) => node.textContent !== text && (node.textContent = text);
const readRoom = () => JSON.parse(element("room").textContent);
const figure = (value) => (Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3)).replace("-", "−");
const chosenMap = () => document.querySelector("[name=map]:checked");

const look = { zoom: 1, pan: [0, 0], opacity: element("opacity").valueAsNumber, range: null, showOutlines: true };
look.panes = [...document.querySelectorAll(".pane")].map((each) => new Pane(each, readRoom()[each.dataset.visit], look, show));
const current = look.panes.at(-1);
const pen = (current.pen = element("save") && new Pen(current));
const hasUnsavedWork = () => current.outline.isUnsaved || pen?.open.length > 2;
let isSaving = false;
let mapRequests = 0;

function show() {
  for (const pane of look.panes) {
    pane.draw();
    const point = pane.pen?.at ?? pane.pointer;
    const value = point && pane.map?.valueAt(pane.index, point);
    const parts = [
      Number.isFinite(value) && `${figure(value)} ${chosenMap().dataset.unit}`,
      point && `${point[0].toFixed(1)}, ${point[1].toFixed(1)} mm`,
      `frame ${pane.index + 1} of ${pane.count}`,
    ];
    setText(pane.element.querySelector("output"), parts.filter(Boolean).join(" · "));
    Object.assign(pane.element.querySelector("[type=range]"), { max: pane.count - 1, value: pane.index });
  }
  showFrames();
  if (pen) showWork();
}

function showFrames() {
  for (const button of document.querySelectorAll("[data-frame]")) {
    const polygon = current.outline.polygons[button.dataset.frame];
    button.ariaCurrent = Number(button.dataset.frame) === current.index;
    button.classList.toggle("outlined", polygon.length > 0);
    setText(button.lastElementChild, polygon.length ? `${areaOf(polygon).toFixed(0)} mm²` : "no outline");
  }
}

function showWork() {
  const { outline, polygon, index, count } = current;
  element("undo").disabled = !outline.canUndo && !pen.open.length;
  element("clear").disabled = !polygon.length;
  element("copy").disabled = !polygon.length || index + 1 === count;
  element("save").disabled = isSaving || !hasUnsavedWork();
  element("outline-reason").hidden = !outline.id || !hasUnsavedWork();
  setText(element("saving"), isSaving ? "Saving…" : hasUnsavedWork() ? "Not saved" : outline.id ? "Saved" : "");
  setText(element("prompt"), prompt());
  const longest = Math.max(...outline.polygons.map(longestDiameter)).toFixed(1);
  for (const button of document.querySelectorAll("[data-use-outline]")) {
    Object.assign(button, { hidden: !Number(longest), value: longest });
    setText(button, `Use the outline's ${longest} mm`);
  }
}

function prompt() {
  if (pen.at) return "Arrows move the pen. Space sets a point, or picks one up and puts it down. Enter closes; Esc leaves.";
  if (pen.open.length && !pen.isPressed) return "Click the first point, or press Enter, to close the outline. Esc discards it.";
  if (current.polygon.length) return "Drag a point or an edge to adjust it, or draw again to replace it.";
  return "Drag around the tumour, or click points along its edge. Leave a frame without tumour empty.";
}

async function showMaps() {
  const request = ++mapRequests;
  const { value: name, dataset } = chosenMap();
  let maps = [];
  try {
    maps = await Promise.all(look.panes.map(({ recording }) => recording.maps[name] && loadMap(recording.maps[name])));
  } catch {
    showError("The map could not be loaded. Choose it again to retry.");
  }
  if (request !== mapRequests) return;
  look.panes.forEach((pane, index) => (pane.map = maps[index]));
  look.range = sharedRange(maps);
  element("scale").hidden = !look.range;
  if (look.range) {
    const [low, high] = look.range;
    const labels = [`≤ ${figure(low)}`, figure((low + high) / 2), `≥ ${figure(high)}`];
    labels.forEach((label, index) => setText(element("scale-ticks").children[index], label));
    setText(element("scale-title"), `${dataset.title} (${dataset.unit})`);
  }
  show();
}

/** Takes what the server now has, but never in place of the reader's unsaved work. */
function loadRoom() {
  const room = readRoom();
  for (const pane of look.panes) {
    const fresh = room[pane.element.dataset.visit];
    if (fresh?.id !== pane.recording.id) return hasUnsavedWork() || location.reload();
    pane.recording = fresh;
    const isBusy = pane === current && (isSaving || hasUnsavedWork() || pen?.isPressed);
    if (!isBusy && fresh.outline > pane.outline.id) pane.outline.markSaved(fresh.outline, (pane.outline.polygons = fresh.polygons));
  }
  showMaps();
}

async function save() {
  pen.close();
  const { outline, recording } = current;
  const { polygons } = outline;
  const reason = element("outline-reason");
  if (isSaving || !outline.isUnsaved) return show();
  isSaving = true;
  show();
  const values = { polygons: JSON.stringify(polygons), replaces: outline.id ?? "", reason: reason.value };
  const { id, error } = await postValues(element("save").dataset.address, recording.id, values);
  isSaving = false;
  showError(error ?? "");
  if (!error) {
    outline.markSaved(id, polygons);
    reason.value = "";
  }
  show();
  if (!error) await refresh();
}

function goTo(pane, index) {
  if (pane.pen?.isPressed) return;
  pane.pen?.close();
  pane.index = clamp(index, 0, pane.count - 1);
}

function step(by, panes = look.panes) {
  for (const pane of panes) goTo(pane, pane.index + by);
}

function zoomBy(factor, pane, place) {
  const before = place && pane.toPoint(place);
  look.zoom = clamp(look.zoom * factor, 1, 12);
  if (place) pane.toPoint(place).forEach((after, axis) => (look.pan[axis] += after - before[axis]));
}

function listenTo(pane) {
  const { canvas } = pane;
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const on = (type, listener) => canvas.addEventListener(type, (event) => (listener(event), show()), { passive: false });
  let grabbed = null;
  let wheelTravel = 0;
  on("pointerdown", (event) => {
    const point = pane.toPoint(placeOf(event));
    if (event.button === 2) return pane.pen?.removeCorner(point);
    canvas.setPointerCapture(event.pointerId);
    if (!pane.pen || event.shiftKey || event.button === 1) grabbed = point;
    else if (canvas.dataset.showing) {
      pen.at = null;
      pen.press(pane.within(point));
    }
  });
  on("pointermove", (event) => {
    const point = pane.toPoint(placeOf(event));
    if (grabbed) return point.forEach((mm, axis) => (look.pan[axis] += mm - grabbed[axis]));
    pane.pointer = pane.within(point);
    if (pane.pen && !pen.at) pen.move(pane.pointer);
    canvas.classList.toggle("on-handle", Boolean(pane.pen?.isOnOutline(point)));
  });
  on("lostpointercapture", () => {
    grabbed = null;
    pane.pen?.release();
  });
  on("pointerleave", () => (pane.pointer = null));
  on("dblclick", () => pane.pen?.close());
  on("contextmenu", (event) => event.preventDefault());
  on("wheel", (event) => {
    event.preventDefault();
    if (event.ctrlKey) return zoomBy(event.deltaY < 0 ? 1.15 : 1 / 1.15, pane, placeOf(event));
    wheelTravel += event.deltaY;
    if (!event.deltaMode && Math.abs(wheelTravel) < WHEEL_PER_FRAME) return;
    step(-Math.sign(wheelTravel), event.altKey ? [pane] : look.panes);
    wheelTravel = 0;
  });
  pane.element.querySelector("[type=range]").addEventListener("input", ({ target }) => {
    goTo(pane, target.valueAsNumber);
    show();
  });
}

/** Whether the key was one of the pen's. */
function drawByKey({ key, shiftKey }) {
  if (key === " " && !pen.at) pen.at = current.within(current.polygon[0] ?? current.recording.sizeMm.map((mm) => mm / 2));
  else if (key === " " && pen.isPressed) pen.release();
  else if (key === " ") {
    pen.press(pen.at);
    if (!pen.isHolding) pen.release();
  } else if (key in PEN_KEYS && pen.at) {
    pen.at = current.within(pen.at.map((mm, axis) => mm + PEN_KEYS[key][axis] * (shiftKey ? 0.2 : 1)));
    pen.move(pen.at);
  } else if (key === "Backspace" && pen.at && !pen.isPressed) pen.removeCorner(pen.at);
  else if (key === "Enter") pen.close();
  else if (key === "Escape") pen.cancel();
  else return false;
  return true;
}

function onKey(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (altKey || target.matches("select, input:not([type=checkbox], [type=radio])")) return;
  const isOnStage = target === current.canvas || target === document.body;
  if (!(pen && isOnStage && drawByKey(event))) {
    const shortcut = ctrlKey || metaKey ? `Control+${key.toLowerCase()}` : key;
    const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(shortcut)}"]`);
    if (key in STEP_KEYS && isOnStage) step(STEP_KEYS[key]);
    else if (!control) return;
    else if (!pen?.isPressed) control.click();
  }
  event.preventDefault();
  show();
}

const BUTTONS = {
  "zoom-in": () => zoomBy(1.3),
  "zoom-out": () => zoomBy(1 / 1.3),
  fit: () => Object.assign(look, { zoom: 1, pan: [0, 0] }),
  undo: () => (pen.open.length ? pen.open.pop() : (current.index = current.outline.undo())),
  clear: () => current.outline.set(current.index, []),
  copy: () => {
    pen.close();
    current.outline.set(current.index + 1, current.polygon);
    step(1);
  },
  save,
};
const CONTROLS = {
  map: showMaps,
  opacity: ({ valueAsNumber }) => (look.opacity = valueAsNumber),
  outlines: ({ checked }) => (look.showOutlines = checked),
  comparing: ({ checked }) => (look.panes[0].element.hidden = !checked),
  status: ({ form, value }) => (form.elements.size_mm.disabled = value !== "measured"),
};

document.addEventListener("keydown", onKey);
document.addEventListener("input", ({ target }) => {
  CONTROLS[target.name]?.(target);
  show();
});
document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  if (button?.dataset.frame) step(button.dataset.frame - current.index);
  if (button?.hasAttribute("data-use-outline")) button.form.elements.size_mm.value = button.value;
  BUTTONS[button?.id]?.();
  // After a click, keys go on working on the frame. A keyboard user's focus stays where they put it.
  if (detail && button?.closest(".toolbar, .frames") && button.id !== "save") current.canvas.focus();
  show();
});
element("outline-reason")?.addEventListener("keydown", ({ key }) => key === "Enter" && save());
document.addEventListener("live:arrived", loadRoom);
addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());

paintScale(element("scale-colours"));
look.panes.forEach(listenTo);
showMaps();
