// Every page works without this script. It keeps a page current and adds shortcuts.
"use strict";

const refreshMs = 4000;
const patienceMs = 15000;
const served = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region.id, region.innerHTML]));

// A region that somebody is typing in or selecting from is left alone.
function inUse(region) {
  const selection = getSelection();
  return (
    (!selection.isCollapsed && selection.containsNode(region, true)) ||
    region.querySelector("input:focus, textarea:focus") !== null ||
    isFilledIn(region)
  );
}

function isFilledIn(region) {
  return [...region.querySelectorAll("form[method=post] :is(textarea, input:not([type=hidden]))")].some((field) =>
    field.matches("[type=checkbox], [type=radio]") ? field.checked : field.value !== "",
  );
}

function replace(region, fresh) {
  const controls = (root) => [...root.querySelectorAll("a, button, summary")];
  const identity = (control) => control.getAttribute("href") ?? control.closest("[id]").id + (control.dataset.copy ?? control.textContent);
  const focused = controls(region).includes(document.activeElement) ? identity(document.activeElement) : null;
  const opened = new Set([...region.querySelectorAll("details[open]")].map((details) => details.id));
  region.replaceChildren(...fresh.childNodes);
  for (const details of region.querySelectorAll("details")) details.open ||= opened.has(details.id);
  controls(region).find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

// refresh returns why the page could not be updated, if it could not.
async function refresh() {
  const response = await fetch(document.body.dataset.source, { signal: AbortSignal.timeout(patienceMs) });
  const ended = response.redirected;
  if (ended && !isFilledIn(document)) return void location.assign(response.url);
  if (ended) return void (document.getElementById("ended").hidden = false);
  if (response.status === 404) return void location.assign(document.body.dataset.source); // It is gone, and its page says why.
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) return `${page.querySelector("h1").textContent}.`;
  // After a new login, a form that is half filled in needs the new session's token.
  const token = page.querySelector("[name=token]");
  if (token) for (const field of document.querySelectorAll("[name=token]")) field.value = token.value;
  document.getElementById("ended").hidden = true;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.innerHTML === served.get(region.id) || inUse(region)) continue;
    served.set(region.id, fresh.innerHTML);
    replace(region, fresh);
  }
}

async function keepCurrent() {
  if (!document.hidden) {
    const cause = await refresh().catch(() => "The console is not answering.");
    document.getElementById("offline-cause").textContent = cause ?? "";
    document.getElementById("offline").hidden = !cause;
    document.getElementById("pulse").hidden = Boolean(cause);
  }
  setTimeout(keepCurrent, refreshMs);
}

if (document.body.dataset.source) setTimeout(keepCurrent, refreshMs);

// On a phone the sections do not all fit.
const section = document.querySelector(".top > nav [aria-current]");
if (section) section.parentElement.scrollLeft = section.offsetLeft - innerWidth / 2;

// There, filters that are not in use would also push the list off the screen.
if (matchMedia("(max-width: 760px)").matches) document.querySelector("[data-unused]")?.removeAttribute("open");

// Browsers offer the clipboard only on HTTPS and loopback.
document.documentElement.classList.toggle("can-copy", Boolean(navigator.clipboard));

addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

addEventListener("click", (event) => {
  const kind = event.target.closest("[data-tick]")?.dataset.tick;
  const boxes = [...document.querySelectorAll("[data-kind]")].filter((box) => box.dataset.kind === kind);
  const tick = boxes.some((box) => !box.checked);
  for (const box of boxes) box.checked = tick;
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
  search.select();
});
