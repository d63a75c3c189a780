// Keeps the parts of a page marked data-live in step with the server while workers run.

import { leaveIfSignedOut } from "./session.js";

const POLL_MS = 1000;
// A slow page is fetched less often, so that watching it never holds up the work it shows.
const REST_PER_FETCH_TIME = 12;

// Form tokens are masked afresh in every response, so they are no sign of change.
const content = (region) => region.innerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
const regions = () => [...document.querySelectorAll("[data-live]")];
const served = new Map(regions().map((region) => [region.id, content(region)]));
let latestFetch = 0;

// The content security policy refuses style attributes, so sizes that come from data are set from here.
function applyStyles(root) {
  for (const element of root.querySelectorAll("[data-style]")) element.style.cssText = element.dataset.style;
}
applyStyles(document);

/** Fetch the page again. Regions marked "after-send" are replaced only when named in `forced`. */
export async function refresh(forced = "") {
  const thisFetch = ++latestFetch;
  const response = await fetch(location.href, { cache: "no-store" });
  leaveIfSignedOut(response.url);
  if (!response.ok || response.redirected) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const isLatest = thisFetch === latestFetch;
  let isComplete = isLatest;
  for (const region of regions()) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    if (region.id !== forced) {
      if (!isLatest || region.dataset.live === "after-send" || served.get(region.id) === content(fresh)) continue;
      if (region.querySelector("select:focus, input:focus")) {
        isComplete = false;
        continue;
      }
    }
    served.set(region.id, content(fresh));
    region.dispatchEvent(new Event("live:leaving", { bubbles: true }));
    region.replaceWith(fresh);
    applyStyles(fresh.parentNode);
    fresh.dispatchEvent(new Event("live:arrived", { bubbles: true }));
  }
  if (isComplete) document.body.dataset.stamp = page.body.dataset.stamp;
}

function showCount(id, count) {
  const badge = document.getElementById(id);
  if (badge) Object.assign(badge, { textContent: count, hidden: !count });
}

async function poll() {
  let rest = POLL_MS;
  try {
    if (!document.hidden) {
      const response = await fetch(document.body.dataset.activity, { cache: "no-store" });
      leaveIfSignedOut(response.url);
      const activity = await response.json();
      showCount("unfinished-jobs", activity.unfinished);
      showCount("failed-jobs", activity.failed);
      if (served.size && activity.stamp !== document.body.dataset.stamp) {
        const started = performance.now();
        await refresh();
        rest = Math.min(Math.max(rest, REST_PER_FETCH_TIME * (performance.now() - started)), 10 * POLL_MS);
      }
    }
  } catch {
    // The server is restarting or the session has ended. The page stays as it is, and we ask again.
    rest = 5 * POLL_MS;
  }
  setTimeout(poll, rest);
}

if (document.body.dataset.activity) setTimeout(poll, POLL_MS);
