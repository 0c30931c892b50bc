// The keys. In a map, Tab stops at each name and the arrows walk the cells and the headings.

const linksIn = (line) => [...line.querySelectorAll("a")];

// Returns the link of another line that is in the same column, or its name if it is a name that moves.
function sameColumn(from, line) {
  const cells = from.closest(".cells");
  if (!cells) return line.querySelector(".label a");
  const there = line.querySelector(".cells")?.children[[...cells.children].indexOf(from)];
  return there?.matches("a") ? there : null;
}

function neighbour(from, key) {
  const line = from.closest(".line");
  const links = linksIn(line);
  const place = links.indexOf(from);
  const along = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: links.length - 1 };
  if (key in along) return links[along[key]] ?? from;
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  const lines = [...from.closest(".map").querySelectorAll(".line")];
  for (let n = lines.indexOf(line) + step; lines[n]; n += step) {
    const found = sameColumn(from, lines[n]);
    if (found) return found;
  }
  return step && from;
}

function toSearch() {
  if (byId("overview").hidden) goBack();
  byId("search").focus();
  byId("search").select();
}

// Enter ends a search of a few words. In a log it is a new line.
function toResults(event) {
  const search = readSearch(choices.q);
  if (event.shiftKey || search.answer || !(search.shared || search.release)) return;
  event.preventDefault();
  (byId("atlas").querySelector(".name, .label a") ?? byId("heading")).focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === byId("search")) {
    if (event.key === "Enter") toResults(event);
  } else if (event.key === "/") {
    event.preventDefault();
    toSearch();
  } else if (event.key === "Escape" && byId("overview").hidden) {
    goBack();
  } else if (event.target.matches(".map .line a")) {
    const target = neighbour(event.target, event.key);
    if (!target) return;
    event.preventDefault();
    target.focus({ preventScroll: true });
    uncover(target);
  }
}

// Tab may land under the headings that stick to the window, where the browser thinks it in view.
function onTab(event) {
  if (event.key === "Tab") setTimeout(() => document.activeElement.closest(".map") && uncover(document.activeElement));
}
