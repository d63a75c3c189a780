// Sends RF frames without leaving the form, so that a refusal does not lose the chosen file.

import { post, showError } from "../page.js";

const RF_FILE = /\.(rf|mha|mat|npy|npz)$/i;

/** Open the values that this kind of file cannot hold. */
function askForValues(form) {
  const name = form.elements.file.files[0]?.name ?? "";
  if (/\.(mat|npy|npz)$/i.test(name)) form.querySelector("details").open = true;
}

async function send(form) {
  const [bar, notice] = [form.querySelector("progress"), form.querySelector(".notice")];
  const guard = (event) => event.preventDefault();
  const sending = post(form.action, new FormData(form), (fraction) => (bar.value = fraction));
  addEventListener("beforeunload", guard);
  [form.inert, bar.hidden, notice.hidden] = [true, false, true];
  const { error } = await sending;
  removeEventListener("beforeunload", guard);
  if (!error) return location.assign(form.dataset.then);
  [form.inert, bar.hidden, notice.hidden, notice.textContent] = [false, true, false, error];
  if (/width|sampling frequency|variable|axis order/i.test(error)) form.querySelector("details").open = true;
  notice.scrollIntoView({ block: "nearest" });
}

/** RF frames given to the scan upload get the ultrasound form, with the file already in it. */
async function askAbout(file, address) {
  const page = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  const dialog = document.createElement("dialog");
  dialog.append(...page.querySelector("#frames-upload").children);
  dialog.ariaLabel = dialog.querySelector("h1").textContent;
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  const form = dialog.querySelector("form[data-then]");
  if (!form) return;
  const chosen = new DataTransfer();
  chosen.items.add(file);
  form.elements.file.files = chosen.files;
  askForValues(form);
}

function onChange(event) {
  const { target } = event;
  if (target.name !== "file") return;
  if (target.form.dataset.then) return askForValues(target.form);
  const [file] = target.files;
  if (!target.dataset.ultrasound || !RF_FILE.test(file?.name)) return;
  event.stopPropagation();
  askAbout(file, target.dataset.ultrasound).catch(() => showError("Nothing was sent. Reload the page and try again."));
  target.value = "";
}

document.addEventListener("change", onChange, { capture: true });
document.addEventListener("submit", (event) => {
  if (!event.target.dataset.then) return;
  event.preventDefault();
  send(event.target);
});
