// The answer for a picked release, as `quantrepro list --ort` gives it, and for two, as `diff` does.
//
// An answer is a list of groups. Each has entries: a case, with the scenarios that put it there.

const RELEASE_GROUPS = {
  "met by default": { title: "Met by default", about: "Real models meet these bugs with ORT's defaults." },
  "met with options": { title: "Met with common options", about: "Real models meet these bugs with an everyday option." },
  "silent": { title: "Silent bugs", about: "Nothing fails, and the result is wrong." },
  "loud": { title: "Other bugs", about: "An error, a warning, a crash or a hang." },
  "limit": { title: "Limits", about: "The harm is real, but lies in the design or in the hardware." },
  "no bug": { title: "No bug", about: "A misuse, a documented limit or an intended change." },
  "no facts": { title: NO_FACTS, about: "`quantrepro record` adds them." },
  "in doubt": { title: "Not known to be absent", about: "Blocked, unexplained or not run there.", brief: true },
  "absent": { title: "Not seen", about: "Every scenario is clean or unsupported there.", brief: true },
};
const UPGRADE_GROUPS = {
  "goes": { title: "Go away", about: "These no longer show in any scenario." },
  "arrives": { title: "Arrive", about: "What the move brings." },
  "unknown": { title: "May go or arrive", about: "One side is neither clean nor reproduced." },
  "stays": { title: "On both", about: "These still show after the move.", brief: true },
  "open": { title: "Not compared", about: "This run does not settle them on both.", brief: true },
};

const grouped = (kinds, entries) => Object.entries(kinds)
  .map(([name, kind]) => ({ name, ...kind, entries: entries.filter((entry) => entry.group === name) }));

// `isUnsure` tells the cases that a filter cannot judge, which come last.
function releaseGroups(column, isUnsure) {
  const entries = data.cases.map((item) => {
    const { group, rows } = standingOf(item, column);
    const bugs = showing(item, column);
    const told = bugs.length ? bugs : rows.filter((row) => row.applies);
    const steps = told.map((row) => [row.name, row.words, row.verdict === "reproduced" && row.wasRun]);
    return { item, group: bugs.length && isUnsure(item) ? "no facts" : group, column, bugs, silent: bugs.some((row) => row.silent), steps };
  });
  // What a history lacks is most of its cases. In a run, that a case was tried is news.
  return grouped(RELEASE_GROUPS, entries.filter((entry) => !data.recorded || entry.group !== "absent"));
}

function upgradeEntries(item, from, to) {
  const after = standingOf(item, to).rows;
  const pairs = standingOf(item, from).rows.map((row, n) => [row, after[n]]);
  const unsettled = (row) => row.applies && !["clean", "unsupported"].includes(row.verdict);
  const stillShows = Number(showing(item, to).length > 0);
  const changeOf = (pair) => data.changes[`${pair[0].verdict} to ${pair[1].verdict}`][stillShows]
    ?? (!data.recorded && pair.some(unsettled) && "open");
  const changes = groupedBy(pairs, changeOf);
  return [...changes].map(([group, alike]) => {
    const shownOn = (side) => alike.map((pair) => pair[side]).filter((row) => row.verdict === "reproduced");
    const [column, bugs] = shownOn(1).length ? [to, shownOn(1)] : [from, shownOn(0)];
    const steps = alike.map(([old, now]) => [old.name, `${old.words} → ${now.words}`]);
    const staying = group === "stays" ? [] : (changes.get("stays") ?? []).map(([row]) => row);
    const gone = (changes.get("partly goes") ?? []).map(([row]) => row);
    return { item, group, column, bugs, steps, staying, gone, silent: alike.flat().some((row) => row.silent) };
  });
}

function upgradeGroups(from, to, isUnsure) {
  const rank = (entry) => 4 * isUnsure(entry.item) + (!entry.item.isBug ? 3 : entry.item.limit ? 2 : Number(!entry.silent));
  const entries = data.cases.flatMap((item) => upgradeEntries(item, from, to));
  return grouped(UPGRADE_GROUPS, entries.sort((one, other) => rank(one) - rank(other)));
}

// A small picture of a bug's life. The words beside it say the same.
function lifeline(entry, picked) {
  const rows = entry.steps.map(([name]) => rowNamed(entry.item, name)).filter(Boolean);
  const places = picked.map((column) => data.releases.indexOf(column));
  const styleOn = (release) => {
    const outcomes = rows.map((row) => trialOf(row, release)?.outcome ?? "not run");
    return MARKS[outcomes.includes("reproduced") ? "reproduced" : outcomes[0]][0];
  };
  if (!rows.length || places.includes(-1) || data.columns.length <= MOST_WIDE_COLUMNS) return null;
  const runs = [];
  for (const style of data.releases.map(styleOn)) {
    if (runs.at(-1)?.style === style) runs.at(-1).length += 1;
    else runs.push({ style, length: 1 });
  }
  const marker = (place) => h("b", { style: `left: ${(100 * (place + 0.5)) / data.releases.length}%` });
  return h("div", { class: "lifeline", "aria-hidden": "true" },
    data.releases[0],
    h("div", {}, runs.map((run) => h("i", { class: run.style, style: `flex: ${run.length}` })), places.map(marker)),
    latest);
}

// Scenarios of which the same is said share a line.
function steps({ item, column, bugs, steps: said }, picked) {
  const describe = ([name, words, wasSeen]) => {
    const row = rowNamed(item, name);
    const plainlyShows = wasSeen && `shows on ${row.showsOn.join(", ")}`;
    const differs = picked.filter((each) => trialOf(row, each)?.differs).map((each) => `not as recorded on ${each}`);
    const verdict = [plainlyShows || words, ...(row?.conditions ?? []), ...differs].join(", ");
    if (!bugs.length || picked.length > 1 || !data.releases.includes(column)) return `${verdict}.`;
    return [`${verdict}.`, respiteOf(item, row, column), row.outlook].filter(Boolean).join(" ");
  };
  const line = ([words, alike]) =>
    h("p", { class: "step" }, scenarioLinks(item, alike.map(([name]) => ({ name })), column), ": ", words);
  return [...groupedBy(said, describe)].map(line);
}

function entryName(entry) {
  const [bug] = entry.bugs.filter(({ name }) => trialOf(rowNamed(entry.item, name), entry.column));
  return h("a", { class: "name", href: address(entry.item.name, bug?.name, bug && entry.column) }, entry.item.name);
}

// A title tells of a case's first symptom, which need not be the one that shows here.
function shownIn({ item, bugs }) {
  const rank = (bug) => 2 * !bug.silent + rowNamed(item, bug.name).aside;
  const ranked = [...bugs].sort((one, other) => rank(one) - rank(other));
  return bugs.length ? [...new Set(ranked.map((bug) => bug.headline))] : [item.title];
}

function headlines(entry) {
  const { item } = entry;
  const [first, ...others] = shownIn(entry);
  return [
    h("h4", {}, prose(first)),
    others.map((text) => h("p", {}, "Also: ", prose(text))),
    ![first, ...others].includes(item.title) && faint("Found beside: ", prose(item.title)),
  ];
}

function card(entry, picked, found) {
  const { item, bugs, column, staying = [] } = entry;
  const tag = !item.isBug ? "no bug" : item.limit ? `${item.limit} limit` : entry.silent && "silent";
  return h("li", { class: "card pair" },
    h("div", {},
      headlines(entry),
      h("p", {}, entryName(entry), " ", tag && h("span", { class: "tag" }, tag)),
      h("p", { class: "found" }, found(item)),
      item.met && faint(item.met),
      steps(entry, picked),
      staying.length > 0 && h("p", { class: "step alarm" }, "But on both: ", scenarioLinks(item, staying, column)),
      partlyFixed(entry, picked),
      lifeline(entry, picked)),
    bugs.length > 0 && h("div", { class: "to-do" }, workaroundsFor(item, bugs, column)));
}

const partlyFixed = ({ item, gone = [] }, picked) =>
  gone.length > 0 && h("p", { class: "faint partly" }, "Fixed only for ", scenarioLinks(item, gone, picked[1]), ".");

const briefCard = (entry, picked, found) => h("li", { class: "card brief" },
  h("p", {}, entryName(entry), " ", prose(shownIn(entry)[0])),
  h("p", { class: "found" }, found(entry.item)), steps(entry, picked), partlyFixed(entry, picked));

function groupsView(groups, picked, found) {
  const isMove = picked.length > 1;
  const shown = groups.filter((group) => group.entries.length || (isMove && ["goes", "arrives"].includes(group.name)));
  const sections = shown.map((group) => h("section", { class: "group", "data-group": group.name },
    h("div", { class: "group-heading" },
      h("h3", { tabindex: "-1" }, `${group.title}: ${group.entries.length || "none"}`),
      faint(h("strong", {}, isMove ? `From ${picked.join(" to ")}. ` : `On ${picked[0]}. `), prose(group.about))),
    h("ul", {}, group.entries.map((entry) => (group.brief ? briefCard : card)(entry, picked, found)))));
  const jump = (group, n) => button([`${group.title} `, h("b", {}, String(group.entries.length))], () => {
    sections[n].scrollIntoView();
    sections[n].querySelector("h3").focus();
  });
  return [shown.length > 1 && h("nav", { class: "jumps", "aria-label": "Groups" }, shown.map(jump)), sections];
}
