// The address says what is shown: #CASE/SCENARIO/RELEASE, or #?ort=…&to=…&q=… for the first view.
// Either may have the parameter `on`, for another runtime than the first.
//
// What a link should not hold, which is a pasted log and the reader's place, is kept for each entry
// of the browser's history. It lasts for as long as the tab does.

const TITLE = document.title;
const STORE = `quantrepro ${location.pathname}`;
const CHOICES = ["ort", "to", "method", "operator", "q", "kind", ...CHECKBOXES];
const FOCUSABLE = "a, button, input, select, textarea, summary, [tabindex]";

// `visits` are by the id in `history.state`. Each names its search's text by its place in `logs`.
const memory = { visits: {}, logs: [] };
let visit = null;
let rewriting = null;

function startVisit(known) {
  visit = { ...known, id: Math.random().toString(36) };
  memory.visits[visit.id] = visit;
  history.replaceState({ visit: visit.id }, "");
}

function recall() {
  try {
    Object.assign(memory, JSON.parse(sessionStorage.getItem(STORE)));
  } catch {
    // Storage is switched off, so the address is all that survives a reload.
  }
}

function remember() {
  notePlace();
  const newest = memory.logs.map((log, n) => (n === visit.log ? log : null));
  for (const logs of [memory.logs, newest, []]) {
    try {
      return sessionStorage.setItem(STORE, JSON.stringify({ ...memory, logs }));
    } catch {
      // The logs are more than the browser will keep.
    }
  }
}

const shownView = () => document.querySelector("main > :not([hidden])");
const focusable = () => [...shownView().querySelectorAll(FOCUSABLE)];

function notePlace() {
  if (!visit) return;
  if (!byId("overview").hidden) {
    if (!memory.logs.includes(choices.q)) memory.logs.push(choices.q);
    visit.log = memory.logs.indexOf(choices.q);
    visit.address = choicesAddress();
  }
  visit.place = {
    top: scrollY,
    left: shownMap()?.lastChild.scrollLeft,
    focus: focusable().indexOf(document.activeElement),
    open: [...shownView().querySelectorAll("details[open]")].map((each) => each.dataset.name),
  };
}

function returnTo(place) {
  for (const each of shownView().querySelectorAll("details")) each.open = place.open.includes(each.dataset.name);
  focusable()[place.focus]?.focus({ preventScroll: true });
  if (place.left !== undefined) scrollSideways(place.left);
  scrollTo(0, place.top);
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a link that was cut off within an escape
  }
}

function absentCase(name) {
  const near = data.cases.filter((item) => item.name.includes(name.toLowerCase()) || name.toLowerCase().includes(item.name));
  return notice(`There is no case “${name}” in this report${RUNTIMES.length > 1 ? ` for ${runtime.name}` : ""}.`, near.length > 0 && [" Nearest: ", caseLinks(near), "."],
    !data.recorded && [" ", everyCaseCommand()]);
}

function showOverview(name) {
  const asked = new URLSearchParams(name ? "" : location.hash.slice(2));
  choices = Object.fromEntries(CHOICES.map((key) => [key, asked.get(key) ?? ""]));
  choices.q = memory.logs[visit.log] ?? choices.q;
  if (![...byId("kind").options].some((option) => option.value === choices.kind)) choices.kind = "";
  fill(byId("detail"));
  const isUnknown = askedRuntime().toLowerCase() !== runtime.name.toLowerCase();
  drawOverview([isUnknown && notice(`This report has no runtime “${askedRuntime()}”, so this is ${runtime.name}.`), name && absentCase(name)]);
}

// `before` is where the reader was in this same case, if the last view was of it too.
function showCase(item, scenario, release, before) {
  document.title = `${item.name}: ${TITLE}`;
  const from = memory.visits[visit.from];
  const wasAsked = from && (from.address !== overviewAddress({}) || memory.logs[from.log]);
  fill(byId("detail"), caseView(item, scenario, release, wasAsked ? from.address : null));
  scrollToOpening();
  if (visit.place) return;
  const current = byId("detail").querySelector("[aria-current]");
  scrollTo(0, 0);
  if (current && before) {
    // The cell stays under the pointer, wherever the panel was and is.
    scrollSideways(before.left);
    scrollBy(0, current.getBoundingClientRect().top - before.top);
  }
  (current ?? byId("detail").querySelector("h2")).focus({ preventScroll: true });
  if (!current) return;
  byId("trial").querySelector(".pair, dl").scrollIntoView({ block: "nearest" });
  uncover(current);
}

function showSupport(parts) {
  document.title = `Can I use it there? ${TITLE}`;
  fill(byId("detail"), supportView(...parts));
  (byId("detail").querySelector("h3") ?? byId("detail").querySelector("h2")).focus({ preventScroll: true });
}

// Shows the same case, or the same question, for another runtime. Releases are each runtime's own.
function switchRuntime(name) {
  const [shown] = location.hash.slice(1).split("?")[0].split("/").map(decoded);
  if (shown === support?.name) return go(supportAddress(name));
  const { method, operator, kind, q = "" } = choices;
  go(caseNamed(shown) ? addressOn(name, shown) : overviewAddress({ method, operator, kind, q: readSearch(q).shared }, name));
}

// Draws what the address names. `known` is what a visit that is new starts with.
function route(known = {}, before = null) {
  clearTimeout(rewriting);
  rewriting = null;
  if (runtimeMeant() !== runtime) return location.reload();
  const from = byId("overview").hidden ? visit?.from : visit?.id;
  visit = memory.visits[history.state?.visit];
  if (!visit) startVisit({ ...known, from });
  const [name, ...parts] = location.hash.slice(1).split("?")[0].split("/").map(decoded);
  const item = caseNamed(name), isSupport = !item && support?.name === name;
  byId("overview").hidden = Boolean(item) || isSupport;
  byId("detail").hidden = !byId("overview").hidden;
  if (item) showCase(item, parts[0], parts[1], before);
  else if (isSupport) showSupport(parts);
  else showOverview(name);
  if (visit.place) returnTo(visit.place);
  else if (!item) scrollTo(0, 0);
}

function go(target, known, before) {
  if (rewriting) rewriteAddress();
  notePlace();
  history.pushState(null, "", target);
  route(known, before);
}

// Leaves a case for the results that led to it, as they were.
function goBack() {
  const { address: target = overviewAddress({}), log, place } = memory.visits[visit.from] ?? {};
  go(target, { log, place });
  if (!place) byId("heading").focus({ preventScroll: true });
}

function followLink(event) {
  const pressed = event.target.closest("a[href^='#']");
  if (!pressed || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (pressed.id === "back") return goBack();
  const inCase = pressed.closest("#detail .line");
  const before = inCase && { top: pressed.getBoundingClientRect().top, left: shownMap().lastChild.scrollLeft };
  pressed.focus({ preventScroll: true });
  go(pressed.getAttribute("href"), {}, before);
  if (!byId("overview").hidden) byId("heading").focus({ preventScroll: true });
}

const choicesAddress = () => overviewAddress({ ...choices, q: readSearch(choices.q).shared });

function rewriteAddress() {
  if (location.hash !== choicesAddress()) history.replaceState(history.state, "", choicesAddress());
}

// Changes what the first view shows. Back undoes a step, such as picking a release, but not typing.
function choose(changes, { isStep = false } = {}) {
  if (isStep) {
    rewriteAddress();
    notePlace();
    history.pushState(null, "");
    startVisit({});
  }
  Object.assign(choices, changes);
  drawOverview();
  // Browsers refuse to change the address as often as a held key repeats.
  if (!rewriting || isStep || !("q" in changes)) rewriteAddress();
  clearTimeout(rewriting);
  rewriting = setTimeout(() => {
    rewriting = null;
    rewriteAddress();
  }, 300);
}
