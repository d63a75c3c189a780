// Tells the server that a person is at work, and leaves the page once their session has ended.

const TICK_MS = 1000;
const REPORTS_PER_TIME_OUT = 60;

const session = document.getElementById("session");
const idleMs = session?.dataset.idleSeconds * 1000;
let reportedAt = Date.now();
let endsAt = reportedAt + idleMs;
let isActive = false;

export function noteActivity() {
  isActive = true;
}

/** The page is emptied first, in case the sign-in page cannot be reached. */
function leave() {
  document.body.replaceChildren();
  document.title = "trialweb";
  location.replace(`${session.dataset.signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
}

/** Given where a request ended up, leaves if that is the sign-in page. */
export function leaveIfSignedOut(address) {
  if (address && new URL(address).pathname === session.dataset.signIn) endsAt = 0;
}

async function askServer() {
  // Signing in again in another tab changes the token, so the page's own is only a last resort.
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? session.querySelector("input").value;
  const report = isActive ? { method: "POST", headers: { "X-CSRFToken": token } } : {};
  [isActive, reportedAt] = [false, Date.now()];
  try {
    const response = await fetch(session.dataset.address, { ...report, signal: AbortSignal.timeout(10 * TICK_MS) });
    const { user, seconds_left: secondsLeft } = await response.json();
    // Whoever signs in next at this computer must not be left with this person's pages.
    endsAt = String(user) === session.dataset.user ? Date.now() + secondsLeft * 1000 : 0;
  } catch {
    // The server is restarting. The time already known stands.
  }
}

async function tick() {
  const isReportDue = isActive && Date.now() - reportedAt > idleMs / REPORTS_PER_TIME_OUT;
  // Work in another tab may have put the end off.
  if (isReportDue || Date.now() >= endsAt) await askServer();
  if (Date.now() >= endsAt) leave();
  else setTimeout(tick, TICK_MS);
}

if (session) {
  for (const type of ["pointerdown", "pointermove", "wheel", "keydown"]) {
    addEventListener(type, noteActivity, { capture: true, passive: true });
  }
  // Its person may have signed out in another tab or window.
  addEventListener("focus", askServer);
  setTimeout(tick, TICK_MS);
}
