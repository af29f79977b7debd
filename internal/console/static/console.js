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
    region.querySelector("details[open] form, input:focus, textarea:focus") !== null ||
    [...region.querySelectorAll("textarea")].some((field) => field.value !== "")
  );
}

function replace(region, fresh) {
  const controls = (root) => [...root.querySelectorAll("a, button, summary")];
  const identity = (control) => control.getAttribute("href") ?? control.closest("[id]").id + (control.dataset.copy ?? control.textContent);
  const focused = controls(region).includes(document.activeElement) ? identity(document.activeElement) : null;
  const opened = new Set([...region.querySelectorAll("details[open]")].map((details) => details.id));
  region.replaceChildren(...fresh.childNodes);
  for (const details of region.querySelectorAll("details")) details.open = opened.has(details.id);
  controls(region).find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(document.body.dataset.source, { signal: AbortSignal.timeout(patienceMs) });
  if (response.redirected) return location.assign(response.url); // The session has ended.
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.innerHTML === served.get(region.id) || inUse(region)) continue;
    served.set(region.id, fresh.innerHTML);
    replace(region, fresh);
  }
}

async function keepCurrent() {
  if (!document.hidden) {
    const answered = await refresh().then(() => true, () => false);
    document.getElementById("offline").hidden = answered;
    document.getElementById("pulse").hidden = !answered;
  }
  setTimeout(keepCurrent, refreshMs);
}

if (document.body.dataset.source) setTimeout(keepCurrent, refreshMs);

// On a phone the sections do not all fit.
const section = document.querySelector(".top > nav [aria-current]");
if (section) section.parentElement.scrollLeft = section.offsetLeft - innerWidth / 2;

// Browsers offer the clipboard only on HTTPS and loopback.
document.documentElement.classList.toggle("can-copy", Boolean(navigator.clipboard));

addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
  search.select();
});
