"use strict";
const EVERY = 3000;
const byId = (id) => document.getElementById(id);
const regions = (page) => [...page.querySelectorAll("[data-live]")];
// As served, since opening a <details> changes the markup on show.
const served = new Map(regions(document).map((region) => [region.id, region.innerHTML]));

// Forms are outside the live regions, so typed text is never touched.
function update(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const selection = getSelection();
  const selecting = !selection.isCollapsed && selection.containsNode(region, true);
  const losesFocus = focused && !(focused.id && fresh.ownerDocument.getElementById(focused.id));
  if (served.get(region.id) === fresh.innerHTML || selecting || losesFocus) return;

  const opened = [...region.querySelectorAll("details[open]")].map((details) => details.id);
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => [box.id, box.scrollLeft]);
  served.set(region.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const id of opened) byId(id)?.setAttribute("open", "");
  for (const [id, left] of scrolled) byId(id)?.scrollTo({ left });
  if (focused) byId(focused.id).focus({ preventScroll: true });
}

async function refresh() {
  // Not location.href, which fetch refuses when the address holds a password.
  const address = location.origin + location.pathname + location.search;
  const reply = await fetch(address, { signal: AbortSignal.timeout(30000) }).catch(() => null);
  const text = await reply?.text().catch(() => null);
  const page = new DOMParser().parseFromString(text ?? "", "text/html");
  if (reply?.ok && byId("problem")) return location.reload();
  // A browser would ask for the token again on every try.
  if (reply?.status === 401) byId("refresh").checked = false;

  const trouble = page.querySelector("#problem .notice")?.textContent ?? "the auditor does not answer";
  const current = (reply?.ok && text) || byId("problem");
  byId("connection").textContent = current ? "" : `Out of date: ${trouble}`;
  for (const fresh of regions(page)) if (byId(fresh.id)) update(byId(fresh.id), fresh);
}

async function keepFresh() {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, EVERY));
    if (byId("refresh").checked && !document.hidden) await refresh();
  }
}

// A report has no server to ask, so it filters its own rows.
function sift(form) {
  const { search, kind } = form.elements;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    for (const row of document.querySelectorAll("tr[data-run]")) {
      const { dataset } = row;
      row.hidden = !(dataset.run.includes(search.value.trim()) && ["", dataset.kind].includes(kind.value));
    }
  });
}

// Where a drawing is wider than the screen, start at the contradiction.
for (const box of document.querySelectorAll(".scroll:has(.contradicted, .doubted)")) {
  const [chip, frame] = [box.querySelector(".contradicted, .doubted"), box].map((e) => e.getBoundingClientRect());
  if (chip.right > frame.right) box.scrollLeft = chip.left - frame.left - 12;
}
if (byId("refresh")) keepFresh();
if (byId("sift")) sift(byId("sift"));
