"use strict";

const REFRESH_MS = 2000;
const PATIENCE_MS = 6000;
const BLANK = "";
const offline = document.getElementById("offline");
let answeredAt = Date.now();

// Behind a proxy, this page may be opened as /redismon. Its relative links need /redismon/.
if (!location.pathname.endsWith("/")) {
  history.replaceState(null, "", `${location.origin}${location.pathname}/${location.search}${location.hash}`);
}

// Changes the page in place, so that the scroll position, selection and open sections survive.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) rewrite(old, fresh.data);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) {
    if (!spare.has(kind(child))) spare.set(kind(child), []);
    spare.get(kind(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = kind(child) === BLANK ? null : spare.get(kind(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  // Moving a node drops its selection, so one that already comes early enough stays put.
  let next = null;
  for (const child of wanted.reverse()) {
    if (child.parentNode !== old || (next && !precedes(child, next))) old.insertBefore(child, next);
    next = child;
  }
}

// Text is never kept for the sake of a selection. One outside the part that changes survives.
function rewrite(node, text) {
  // The reader must not copy a command that changed after they chose it.
  if (node.parentElement.closest("code") && isSelected(node)) getSelection().removeAllRanges();
  const old = node.data;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  while (head < shorter && old[head] === text[head]) head++;
  let tail = 0;
  while (tail < shorter - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

// Blank text is replaced, not kept: matching it by position would reorder its neighbours.
function kind(node) {
  if (node.data?.trim() === "") return BLANK;
  return node.id || `${node.nodeName} ${node.classList?.[0] ?? ""}`;
}

function precedes(node, other) {
  return node.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

async function refresh() {
  let reason = "redismon does not answer";
  try {
    const url = location.origin + location.pathname + location.search;
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) {
      reason = `the server answers ${response.status}`;
      throw new Error(reason);
    }
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!fresh.getElementById("status")) throw new Error(reason);
    morph(document.querySelector("main"), fresh.querySelector("main"));
    morph(document.querySelector("link[rel=icon]"), fresh.querySelector("link[rel=icon]"));
    document.title = fresh.title;
    answeredAt = Date.now();
    offline.hidden = true;
  } catch {
    showOffline(reason);
  }
  setTimeout(refresh, REFRESH_MS);
}

function showOffline(reason) {
  const since = new Date(answeredAt).toISOString().slice(0, 19).replace("T", " ");
  const text = `Stale: ${reason}. The data below is from ${since} UTC. This page keeps trying.`;
  if (offline.textContent !== text) offline.textContent = text;
  offline.hidden = false;
  document.title = "STALE · redismon";
  document.getElementById("status").className = "stale";
  document.querySelector("h1 .word").textContent = "STALE";
  document.querySelector("h1 .verdict").textContent = "No current data";
  const icon = document.querySelector("link[rel=icon]");
  icon.href = icon.href.replace(/%23\w+/, "%23888");
}

// A sleeping phone runs no timers, and would wake to an old page that looks current.
document.addEventListener("visibilitychange", () => {
  if (Date.now() - answeredAt > REFRESH_MS + PATIENCE_MS) showOffline("this tab was asleep");
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Over plain HTTP, browsers offer the clipboard only to localhost.
  const copied = await (navigator.clipboard?.writeText(code.textContent) ?? Promise.reject()).then(
    () => true,
    () => document.execCommand("copy"),
  );
  if (copied) getSelection().removeAllRanges();
  target.textContent = copied ? "Copied" : "Selected";
});

setTimeout(refresh, REFRESH_MS);
