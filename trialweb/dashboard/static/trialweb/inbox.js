// Sends dropped files and folders to the inbox, one upload at a time.

import { refresh } from "./live.js";
import { post, showError } from "./page.js";
import { storedZip } from "./zip.js";

// Under the server's limits, with room for the ZIP's own headers.
const MOST_BYTES = 3.9 * 2 ** 30;
const MOST_FILES = 50_000;
const TOO_LARGE = `A folder goes as one upload of at most ${MOST_FILES.toLocaleString("en")} files and ${MOST_BYTES / 2 ** 30} GiB. Send it in parts.`;
const ZIP = /\.zip$/i;
const VOLUME = /\.(nii|nii\.gz|nrrd)$/i;
const RF = /\.rf$/i;
const RF_ELSEWHERE = "RF frames were not sent, as they name no patient. Upload them at their timepoint on the patient's page, or a phantom's under Ultrasound phantoms.";
const PACKING_SHARE = 0.3;

const sender = document.getElementById("sender");
const list = document.getElementById("sending");
let queue = Promise.resolve();

/** Each file under a dropped entry, as a `file` and the `path` of names down to it. */
async function filesIn(entry) {
  const answer = (method, owner) => new Promise(method.bind(owner));
  if (entry.isFile) return [{ file: await answer(entry.file, entry), path: entry.fullPath.slice(1).split("/") }];
  const reader = entry.createReader();
  const children = [];
  // Browsers list a folder a hundred entries at a time.
  for (let some; (some = await answer(reader.readEntries, reader)).length; ) children.push(...some);
  return (await Promise.all(children.map(filesIn))).flat();
}

const fits = (items) => items.length <= MOST_FILES && items.reduce((sum, { file }) => sum + file.size, 0) <= MOST_BYTES;

/** One upload for each folder, so that masks travel with their scans. A large one goes by its subfolders. */
function bundles(items, depth = 1) {
  const folders = new Map();
  for (const item of items) {
    const name = item.path.slice(0, -1).slice(0, depth).join("/");
    (folders.get(name) ?? folders.set(name, []).get(name)).push(item);
  }
  return [...folders].flatMap(([name, inside]) => {
    const canSplit = inside.some(({ path }) => path.length > depth);
    if (!fits(inside) && canSplit) return bundles(inside, depth + 1);
    return [{ title: name || inside[0].path[0] + (inside.length > 1 ? ` and ${inside.length - 1} more` : ""), items: inside }];
  });
}

const numberOf = (text, known) => known.get(text) ?? known.set(text, known.size).get(text);

/** Names can identify a patient, so the ZIP holds only numbers. The server looks for codes in `folders`. */
async function pack(items, onProgress) {
  const numbers = new Map();
  const words = new Map();
  const numbered = (path) => `packed-${numberOf(path, numbers)}`;
  const members = items.map(({ file, path }, index) => {
    const suffix = file.name.match(VOLUME)?.[0].toLowerCase() ?? "";
    const above = suffix ? path : path.slice(0, -1);
    const folders = above.map((_, depth) => numbered(above.slice(0, depth + 1).join("/")));
    // A mask finds its image by the words that their names share.
    const name = suffix ? file.name.toLowerCase().match(/[\p{L}\p{N}]+/gu).map((word) => numberOf(word, words)).join("_") : index;
    return [[...folders, name + suffix].join("/"), file];
  });
  return { file: await storedZip(members, onProgress), folders: JSON.stringify([...numbers.keys()]) };
}

async function send({ title, items, isZip }, bar) {
  if (!isZip && !fits(items)) return { error: TOO_LARGE };
  const start = isZip ? 0 : PACKING_SHARE;
  const { file, folders = "" } = isZip ? items[0] : await pack(items, (done) => (bar.value = start * done));
  const body = new FormData();
  body.set("csrfmiddlewaretoken", sender.querySelector("[name=csrfmiddlewaretoken]").value);
  body.set("file", file, "upload");
  body.set("path", isZip ? title : "");
  body.set("folders", folders);
  return post(sender.dataset.address, body, (done) => (bar.value = start + (1 - start) * done));
}

function enqueue(upload) {
  const row = list.appendChild(document.createElement("li"));
  const bar = Object.assign(document.createElement("progress"), { value: 0 });
  row.append(bar, upload.title);
  queue = queue.then(async () => {
    const { error, id } = await send(upload, bar).catch(() => ({ error: "A file could not be read from the disk." }));
    if (error) Object.assign(row, { className: "field-error", textContent: `${upload.title}: ${error}` });
    // Only this page ever knows the name, and it lets the user tell which upload is which.
    else Object.assign(row, { className: "muted", textContent: `${upload.title} is upload ${id}.` });
    refresh().catch(() => {});
  });
}

function take(found) {
  const files = found.filter(({ path }) => !/^(\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)$/.test(path.at(-1)));
  const items = files.filter(({ file }) => !RF.test(file.name));
  showError(items.length < files.length ? RF_ELSEWHERE : items.length ? "" : "There are no files in that.");
  for (const item of items.filter(({ file }) => ZIP.test(file.name))) {
    enqueue({ title: item.path.join("/"), items: [item], isZip: true });
  }
  bundles(items.filter(({ file }) => !ZIP.test(file.name))).forEach(enqueue);
}

sender.addEventListener("change", ({ target }) => {
  take([...target.files].map((file) => ({ file, path: (file.webkitRelativePath || file.name).split("/") })));
  target.value = "";
});

// The whole page takes a drop, or a near miss would make the browser leave it for the file.
addEventListener("dragover", (event) => {
  event.preventDefault();
  sender.classList.add("is-over");
});
addEventListener("dragleave", () => sender.classList.remove("is-over"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  sender.classList.remove("is-over");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  try {
    take((await Promise.all(entries.map(filesIn))).flat());
  } catch {
    showError("Nothing was sent, because a folder could not be read.");
  }
});
addEventListener("beforeunload", (event) => list.querySelector("progress") && event.preventDefault());
