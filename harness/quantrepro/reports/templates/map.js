// The map: a line for each case or scenario, and a cell for each release.

const ASIDE = "a related symptom reproduced";
const MOST_WIDE_COLUMNS = 12; // more than this get narrow cells, under upright headings

// Each outcome's class and mark. The marks let a map be read without its colours.
const MARKS = {
  "reproduced": ["reproduced", "X"],
  [ASIDE]: ["aside", "+"],
  "clean": ["clean", "·"],
  "blocked": ["blocked", "b"],
  "unsupported": ["unsupported", "–"],
  "unexplained": ["unexplained", "?"],
  "error": ["error", "E"],
  "clean on another kind of CPU": ["other-cpu", "c"],
  "not run": ["not-run", ""],
};

const sign = (outcome) => h("span", { class: `mark ${MARKS[outcome][0]}`, "aria-hidden": "true" }, MARKS[outcome][1]);

// There are thousands of cells, so this does without `h`.
function cell(item, row, column, forCase) {
  const trial = trialOf(row, column);
  const element = document.createElement(trial ? "a" : "span");
  const outcome = trial?.outcome ?? "not run";
  const [style, mark] = MARKS[forCase && outcome === "reproduced" && row.aside ? ASIDE : outcome];
  element.className = `mark ${style}${trial?.differs ? " differs" : ""}`;
  element.textContent = mark;
  element.title = trial
    ? `${item.name}::${row.name} on ${column}: ${outcome}${trial.differs ? ", not as recorded" : ""}`
    : `not run on ${column}`;
  if (trial) {
    element.ariaLabel = element.title;
    element.href = address(item.name, row.name, column);
    element.tabIndex = -1;
  }
  return element;
}

// A tool's stack has trials for a case or two, so it gets no column but a named cell under theirs.
function mapLine(style, label, columns, ran, cellOf) {
  const tools = ran.filter((column) => !data.columns.includes(column));
  const cells = columns.map(cellOf);
  const named = tools.map((tool) => h("span", { class: "tool" }, `on ${tool}`, cellOf(tool)));
  const line = h("li", { class: `line ${style}` },
    h("div", { class: "label" }, label),
    h("div", { class: "trials" },
      columns.some((column) => ran.includes(column)) && h("div", { class: "cells" }, cells),
      named.length > 0 && h("div", { class: "tools" }, named)));
  const marks = [...line.querySelectorAll(".mark")];
  line.styles = [...new Set(marks.map((mark) => mark.className))].join(" ").split(" ");
  line.shownAt = [...cells.keys()].filter((n) => cells[n].classList.contains("reproduced"));
  return line;
}

// Returns the newest of the first bug's columns in which the most lines show theirs.
function whereBugsShow(lines) {
  const count = (place) => lines.filter((line) => line.shownAt?.includes(place)).length;
  const places = lines.find((line) => line.shownAt?.length)?.shownAt ?? [];
  return places.toSorted((one, other) => count(one) - count(other)).at(-1);
}

function caseLine(item) {
  const label = [
    link(address(item.name), item.name), " ", !item.isBug && h("span", { class: "tag" }, "no bug"), " ",
    h("span", { class: "title" }, prose(item.title)),
    item.showsOn && h("span", { class: "shows" }, ` Shows on ${item.showsOn}.`),
    h("span", { class: "found" }),
  ];
  const cellOf = (column) => cell(item, rowNamed(item, item.deciding[column]), column, true);
  return mapLine("case", label, data.columns, Object.keys(item.deciding), cellOf);
}

function scenarioLine(item, row, columns = data.columns) {
  const label = h("a", { href: address(item.name, row.name), title: row.description }, row.name);
  return mapLine("scenario", label, columns, Object.keys(row.trials), (column) => cell(item, row, column));
}

function legend(lines) {
  const styles = new Set(lines.flatMap((line) => line.styles ?? []));
  const shown = Object.keys(MARKS).filter((outcome) => styles.has(MARKS[outcome][0]));
  return h("ul", { class: "legend", "aria-label": "Legend" },
    shown.map((outcome) => h("li", {}, sign(outcome), outcome)),
    styles.has("differs") && h("li", {}, h("span", { class: "mark unsupported differs" }), "not as recorded"));
}

function headings(columns, picked) {
  const tabStop = picked.find((column) => columns.includes(column)) ?? columns.at(-1);
  const heading = (column) => h("a", {
    href: overviewAddress({ ort: column }),
    title: `The bugs on ${column}`,
    class: picked.includes(column) ? "picked" : null,
    tabindex: column === tabStop ? null : "-1",
  }, h("span", {}, column));
  const line = h("div", { class: "line" }, h("div", { class: "label" }),
    h("div", { class: "trials" }, h("div", { class: "cells" }, columns.map(heading))));
  return h("nav", { class: "headings", "aria-label": "Releases" }, line);
}

// Headings inside a box that scrolls sideways could not stick to the window. So they have a box of
// their own, and each box follows the other.
function scrollTogether(one, other) {
  let agreed = 0;
  for (const [leader, follower] of [[one, other], [other, one]]) {
    leader.addEventListener("scroll", () => {
      if (leader.scrollLeft !== agreed) agreed = follower.scrollLeft = leader.scrollLeft;
    });
  }
}

// A narrow screen opens on the picked release, or else where the bugs of `sought` show.
function map(lines, columns, picked, sought) {
  const top = headings(columns, picked);
  const scroller = h("div", { class: "scroller" }, h("ul", {}, lines));
  const style = columns.length > MOST_WIDE_COLUMNS ? "map" : "map wide";
  const element = h("div", { class: style, style: `--columns: ${columns.length}` }, top, scroller);
  picked.forEach((column, n) => element.style.setProperty(`--picked-${n}`, columns.indexOf(column)));
  scrollTogether(top, scroller);
  const places = [columns.indexOf(picked[0]), whereBugsShow(sought)];
  element.opensOn = places.find((place) => place >= 0) ?? columns.length - 1;
  return [legend(lines), element];
}

const shownMap = () => document.querySelector("main > :not([hidden]) .map");

function scrollSideways(left) {
  for (const box of shownMap()?.children ?? []) box.scrollLeft = left;
}

function scrollToOpening() {
  const top = shownMap()?.querySelector(".headings");
  const heading = top?.querySelectorAll("a")[shownMap().opensOn];
  if (heading) scrollSideways(heading.offsetLeft - top.clientWidth * 0.6);
}

// Scrolls so that a link in a map, and the name of its line, are clear of the headings.
function uncover(element) {
  const box = element.closest(".scroller");
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (!box) return;
  const line = element.closest(".line") ?? element;
  const covered = box.previousElementSibling.getBoundingClientRect().bottom - line.getBoundingClientRect().top;
  if (covered > 0) scrollBy(0, -covered - 4);
}
