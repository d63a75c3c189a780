// Forms that act without leaving the page.

import { refresh } from "./live.js";
import { noteActivity } from "./session.js";

document.body.classList.add("scripted");

const toast = document.getElementById("toast");
toast.addEventListener("click", () => (toast.hidden = true));

export function showError(message) {
  Object.assign(toast, { textContent: message, hidden: !message });
}

// XMLHttpRequest, because fetch does not report the progress of an upload.
export function post(address, values, onProgress = () => {}) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    // A long upload must not outlast its session.
    request.upload.addEventListener("progress", noteActivity);
    request.onloadend = () => resolve(request.response ?? { error: failure(request.status), isUnsent: !request.status });
    request.send(values);
  });
}

/** Post to an address that has a 0 in place of `id`. Resolves to an `error`, or the `id` of what was saved. */
export function postValues(address, id, values) {
  const body = new FormData();
  body.set("csrfmiddlewaretoken", document.querySelector("[name=csrfmiddlewaretoken]").value);
  for (const [name, value] of Object.entries(values)) body.set(name, value);
  return post(address.replace("/0/", `/${id}/`), body);
}

function failure(status) {
  const causes = {
    0: "The server could not be reached, or the file is larger than it accepts.",
    200: "You have been signed out. Reload the page and sign in again.",
    403: "You are not allowed to do this, or have been signed out. Reload the page.",
    413: "The file is larger than the server accepts.",
    503: "The server's database or storage is not answering. Try again in a minute.",
    507: "The server's disk is full. Ask the administrator to make room, then try again.",
  };
  return `Nothing was saved. ${causes[status] ?? `The server answered with error ${status}.`}`;
}

async function send(form) {
  const bar = form.querySelector("progress");
  const guard = (event) => event.preventDefault();
  if (bar) {
    bar.hidden = false;
    addEventListener("beforeunload", guard);
  }
  showError("");
  const sending = post(form.action, new FormData(form), (fraction) => bar && (bar.value = fraction));
  form.inert = true;
  if (form.contains(document.activeElement)) document.activeElement.blur();
  const { error } = await sending;
  removeEventListener("beforeunload", guard);
  showError(error ?? "");
  if (!error) form.dispatchEvent(new Event("sent", { bubbles: true }));
  try {
    await refresh(error ? "" : form.dataset.resets);
  } finally {
    form.inert = false;
    if (bar) {
      bar.hidden = true;
      form.reset();
    }
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.dataset.send && !event.defaultPrevented) {
    event.preventDefault();
    const { confirm: question } = event.target.dataset;
    if (!question || confirm(question)) send(event.target);
  }
});

document.addEventListener("change", ({ target, target: { form } }) => {
  // A condition is not whole until it has a value, so it waits for its button.
  if (target.closest(".condition")) return;
  if (form?.dataset.send === "change" || form?.hasAttribute("data-apply")) form.requestSubmit();
});

function suggestValues({ target }) {
  const chosen = target.closest(".condition")?.querySelector("select").selectedOptions[0];
  if (chosen && target.name === "value") target.setAttribute("list", chosen.dataset.values ?? "");
}

document.addEventListener("focusin", suggestValues);

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".tabs details[open]")) menu.open = menu.contains(except);
}
addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
