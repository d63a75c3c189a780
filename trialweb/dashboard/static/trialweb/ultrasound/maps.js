// Parametric maps: fetching them, the colour scale that they share, and painting them.

// Viridis, which reads in the same order in grey and with colour blindness.
const STOPS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
const LEVELS = 256;
// A few wild blocks would otherwise take most of the scale.
const TAIL = 0.02;

const canvasOf = (width, height) => Object.assign(document.createElement("canvas"), { width, height });

export function paintScale(canvas) {
  const pen = canvas.getContext("2d");
  pen.fillStyle = pen.createLinearGradient(0, 0, canvas.width, 0);
  STOPS.forEach((colour, index) => pen.fillStyle.addColorStop(index / (STOPS.length - 1), colour));
  pen.fillRect(0, 0, canvas.width, canvas.height);
  return pen;
}

const PALETTE = new Uint32Array(paintScale(canvasOf(LEVELS, 1)).getImageData(0, 0, LEVELS, 1).data.buffer);

/** Blocks by frame, across and depth. Each axis has its `count`, and its `first` centre and `step` in mm. */
class ParametricMap {
  #painted = "";

  constructor(values, { across, depth }) {
    Object.assign(this, { values, across, depth, image: canvasOf(across.count, depth.count) });
    const sorted = values.filter(Number.isFinite).sort();
    this.limits = sorted.length ? [TAIL, 1 - TAIL].map((share) => sorted[Math.round(share * (sorted.length - 1))]) : [];
  }

  /** Left, top, width and height in mm. */
  get box() {
    const axes = [this.across, this.depth];
    return [...axes.map(({ first, step }) => first - step / 2), ...axes.map(({ count, step }) => count * step)];
  }

  #value(frame, column, row) {
    return this.values[(frame * this.across.count + column) * this.depth.count + row];
  }

  valueAt(frame, point) {
    const [column, row] = [this.across, this.depth].map(({ first, step, count }, axis) => {
      const index = Math.round((point[axis] - first) / step);
      return index >= 0 && index < count ? index : NaN;
    });
    return this.#value(frame, column, row) ?? NaN;
  }

  picture(frame, [low, high]) {
    if (this.#painted === `${frame} ${low} ${high}`) return this.image;
    const { width, height } = this.image;
    const pixels = new ImageData(width, height);
    const colours = new Uint32Array(pixels.data.buffer);
    for (let pixel = 0; pixel < colours.length; pixel++) {
      const value = this.#value(frame, pixel % width, Math.floor(pixel / width));
      const share = Math.min(Math.max((value - low) / (high - low || 1), 0), 1);
      if (Number.isFinite(value)) colours[pixel] = PALETTE[Math.round(share * (LEVELS - 1))];
    }
    this.image.getContext("2d").putImageData(pixels, 0, 0);
    this.#painted = `${frame} ${low} ${high}`;
    return this.image;
  }
}

const fetched = new Map();

async function fetchMap(address) {
  const response = await fetch(address);
  if (!response.ok || response.redirected) throw new Error(`Error ${response.status}`);
  return new ParametricMap(new Float32Array(await response.arrayBuffer()), JSON.parse(response.headers.get("Map-Grid")));
}

export async function loadMap(address) {
  if (!fetched.has(address)) fetched.set(address, fetchMap(address));
  try {
    return await fetched.get(address);
  } catch (error) {
    fetched.delete(address);
    throw error;
  }
}

export function sharedRange(maps) {
  const limits = maps.flatMap((map) => map?.limits ?? []);
  return limits.length ? [Math.min(...limits), Math.max(...limits)] : null;
}
