// The first view: the two questions, and under them the answer or the map of every case.

const CHECKBOXES = ["alive", "differs", "scenarios", "map"];
const MOST_NAMED = 10;

// What the reader has chosen: the address's parameters, with the search box's whole text as `q`.
let choices = {};

const differing = data.cases.flatMap((item) => item.rows.flatMap((row) =>
  Object.keys(row.trials).filter((column) => trialOf(row, column).differs).map((column) => ({ item, row, column }))));
const differingCases = new Set(differing.map(({ item }) => item));

const chosenMethods = () => itemsIn(choices.method.toLowerCase()).filter((method) => Object.hasOwn(METHODS, method));
const chosenOperators = () => itemsIn(choices.operator).map((name) => operatorMeant(name) ?? name);

// Each filter that is on, with its name for a reader. One that this report does not offer is off.
const filters = (picked) => [
  { key: "method", name: `Method: ${choices.method}`, passes: (item) => canReach(item, picked, chosenMethods(), []) },
  { key: "operator", name: `Operator: ${choices.operator}`, passes: (item) => canReach(item, picked, chosenMethods(), chosenOperators()) },
  { key: "kind", name: `Symptom: ${choices.kind}`, passes: (item) => item.kinds.includes(choices.kind) },
  { key: "alive", name: `Alive on ${latest}`, passes: (item) => item.alive.length > 0 },
  { key: "differs", name: "Not as recorded", passes: (item) => differingCases.has(item) },
].filter(({ key }) => choices[key] && !byId(key).parentElement.hidden);

const firstFew = (parts) => [commas(parts.slice(0, MOST_NAMED)), parts.length > MOST_NAMED && ` and ${parts.length - MOST_NAMED} more`];
const caseLinks = (items) => firstFew(items.map((item) => link(address(item.name), item.name)));

function drawPicker(select, chosen, none) {
  const columns = data.picks.includes(chosen) || !chosen ? data.picks : [...data.picks, chosen];
  const releases = data.releases.filter((release) => columns.includes(release)).reverse();
  const others = columns.filter((column) => !releases.includes(column));
  const option = (column) => h("option", { value: column }, column);
  if (select.length !== columns.length + 1 || columns !== data.picks) {
    fill(select, h("option", { value: "" }, none), releases.map(option),
      others.length > 0 && h("optgroup", { label: "Other stacks" }, others.map(option)));
  }
  select.value = chosen ?? "";
}

// A link may choose several at once, or an operator that no case has.
function drawChoice(select, chosen) {
  select.querySelector(".linked")?.remove();
  select.value = chosen.join();
  if (select.selectedIndex < 0) select.append(h("option", { class: "linked", value: chosen.join(), selected: "" }, chosen.join(" or ")));
}

function drawControls(picked, asList) {
  const box = byId("search");
  if (box.value !== choices.q) box.value = choices.q;
  box.rows = Math.min(Math.max(box.value.split("\n").length, Math.ceil(box.value.length / 60), 1), 4);
  byId("clear").hidden = !box.value;
  drawPicker(byId("ort"), picked[0], "Pick one");
  drawPicker(byId("to"), choices.to && columnMeant(choices.to), "No upgrade");
  drawChoice(byId("method"), chosenMethods());
  drawChoice(byId("operator"), chosenOperators());
  byId("kind").value = choices.kind;
  for (const name of CHECKBOXES) byId(name).checked = Boolean(choices[name]);
  byId("scenarios").parentElement.hidden = asList;
  byId("map").parentElement.hidden = !picked.length;
}

// Returns the one or two releases that are picked, and notes on those that are not known.
function readPicks(search) {
  const typed = { ort: search.release ?? choices.ort, to: choices.to };
  const [from, to] = [typed.ort, typed.to].map((text) => text && columnMeant(text));
  const unknown = Object.entries(typed).filter(([, text]) => text && !columnMeant(text));
  const notes = unknown.map(([key, text]) => unknownRelease(text, (release) => overviewAddress({ ...typed, [key]: release })));
  if (to && !typed.ort) notes.push(notice(`Pick your release too, to see what a move to ${to} changes.`));
  if (search.unknownRelease) notes.push(unknownRelease(search.unknownRelease));
  if (search.mentioned) notes.push(notice(link(overviewAddress({ ort: search.mentioned }), `All the bugs on ${search.mentioned}`)));
  return { picked: from ? [from, to].filter(Boolean) : [], notes };
}

function reachNotes(search) {
  const methods = itemsIn(choices.method).filter((method) => !Object.hasOwn(METHODS, method.toLowerCase()));
  const operators = chosenOperators().filter((name) => !OPERATORS.includes(name));
  return [
    methods.map((typed) => notice(`“${typed}” is not a method. Pick one of ${Object.keys(METHODS).join(", ")}.`)),
    operators.map((typed) => notice(`No case's model has an operator “${typed}”.`)),
    search.methods.length > 0 && faint(`Your search keeps the cases that the ${search.methods.join(" or ")} method can reach.`,
      search.otherMethod.length > 0 && [" Of that name, but for another method: ", caseLinks(search.otherMethod), "."]),
  ];
}

// A run's page knows only what the run tried. This says so, and where to find the rest.
function scopeOfRun(picked) {
  const unrun = picked.filter((column) => !data.picks.includes(column));
  const asked = picked.length > 1 ? `diff ${picked.join(" ")}${onOption}` : `list --ort ${picked[0]}${onOption}`;
  const more = picked.every((column) => data.releases.includes(column))
    && copyableProse(` \`quantrepro ${asked}\` gives every bug on record.`);
  return unrun.length
    ? notice(`This run has no trial on ${unrun.join(" or ")}, so it says nothing of what shows there.`, more)
    : faint(`Only what this run measured, for its ${counted(data.cases.length, "case")}.`, more);
}

function hiddenNotes(search, inGroups, picked) {
  const elsewhere = search.isSearch ? search.cases.filter((item) => !inGroups(item)) : [];
  const hides = (filter) => search.cases.some((item) => inGroups(item) && !filter.passes(item));
  const hiding = filters(picked).filter(hides);
  const hidden = search.cases.filter((item) => inGroups(item) && hiding.some((filter) => !filter.passes(item)));
  const lift = (keys) => () => {
    choose(Object.fromEntries(keys.map((key) => [key, ""])), { isStep: true });
    byId("heading").focus();
  };
  return [
    hidden.length > 0 && notice(
      `${counted(hidden.length, search.isSearch ? "matching case" : "case")} hidden by the filter `,
      hiding.map((filter) => `“${filter.name}”`).join(" and "), search.isSearch && [": ", caseLinks(hidden)], ". ",
      button("Show them", lift(hiding.map((filter) => filter.key)))),
    elsewhere.length > 0 && notice(
      `${counted(elsewhere.length, "matching case")} hidden, as not seen on ${picked.join(" or ")}: `, caseLinks(elsewhere), ". ",
      button("Show every release", lift(["ort", "to"]))),
  ];
}

// Returns the scenarios that their case's line would hide: those that an upgrade changes and, in a
// small run, those that ran where that line is blank.
function tellingRows(item, picked) {
  const changes = picked.length > 1 ? upgradeEntries(item, ...picked).filter(({ group }) => group && group !== "stays") : [];
  const changing = changes.flatMap((entry) => entry.steps.map(([name]) => name));
  const behindBlank = (row) => !isWorkaround(row) && Object.keys(row.trials).some((column) => !item.deciding[column]);
  return item.rows.filter((row) => changing.includes(row.name) || (data.summary.length > 0 && behindBlank(row)));
}

// Lines are kept, since making their cells anew would slow each keystroke.
function overviewMap(items, search, picked) {
  const linesOf = (item) => {
    item.line ??= caseLine(item);
    fill(item.line.querySelector(".found"), search.found(item));
    const rows = choices.scenarios ? item.rows : tellingRows(item, picked);
    return [item.line, ...rows.map((row) => (row.line ??= scenarioLine(item, row)))];
  };
  const lines = items.flatMap(linesOf);
  return map(lines, data.columns, picked, search.isSearch ? lines : []);
}

function runSummary() {
  const trial = ({ item, row, column }) => link(address(item.name, row.name, column), `${item.name}::${row.name} on ${column}`);
  const line = ([name, text]) => h("li", {}, h("a", { class: "name", href: address(name) }, name), h("p", {}, copyableProse(text)));
  return [
    differing.length > 0 && notice(h("strong", {}, "Not as recorded: "), firstFew(differing.map(trial)), "."),
    data.summary.length > 0 && h("section", { id: "summary" }, h("h2", {}, "What this run found"), h("ul", {}, data.summary.map(line))),
  ];
}

const casesIn = (groups) => [...new Set(groups.flatMap((group) => group.entries.map((entry) => entry.item)))];

// Returns the answer for the picked releases, or null if none is picked.
function groupsFor(picked, isUnsure) {
  if (!picked.length) return null;
  if (!picked.every((column) => data.picks.includes(column))) return [];
  return picked.length > 1 ? upgradeGroups(...picked, isUnsure) : releaseGroups(picked[0], isUnsure);
}

function drawHeading(search, picked, groups, items) {
  const asked = picked.length > 1 ? `From ${picked.join(" to ")}` : picked.length && `Bugs on ${picked[0]}`;
  document.title = asked ? `${asked}: ${TITLE}` : TITLE;
  byId("heading").textContent = asked || (search.isSearch ? "Matching cases" : "Every case");
  const ofAll = `of ${counted(data.cases.length, "case")}`;
  const isWholeRelease = picked.length === 1 && !search.isSearch && !filters(picked).length;
  const alive = isWholeRelease && casesIn(groups.filter((group) => !group.brief));
  byId("count").value = groups?.length === 0 ? "" : alive ? `${alive.length} ${ofAll} alive` : `${items.length} ${ofAll}`;
}

function nothingFound(search, picked) {
  if (search.isSearch) return "No case matches.";
  return picked.length ? `No case of this report shows on ${picked.join(" or ")}.` : "This report has no case.";
}

// `problem` is a note on the address, if that names what the report lacks.
function drawOverview(problem) {
  const search = readSearch(choices.q);
  const { picked, notes } = readPicks(search);
  const byReach = chosenMethods().length + chosenOperators().length + search.methods.length > 0;
  const isUnsure = (item) => byReach && lacksFacts(item, picked);
  const found = (item) => [search.found(item), isUnsure(item) && h("span", { class: "unsure" }, ` ${NO_FACTS}.`)];
  const unfiltered = groupsFor(picked, isUnsure);
  const isUnrun = unfiltered?.length === 0;
  const concerned = new Set(unfiltered ? casesIn(unfiltered) : data.cases);
  const active = filters(picked);
  const passing = sortedBy(search.cases.filter((item) => active.every((filter) => filter.passes(item))), (item) => [isUnsure(item)]);
  const kept = ({ entries }) => sortedBy(entries.filter(({ item }) => passing.includes(item)),
    ({ item }) => [search.isSearch ? passing.indexOf(item) : 0]);
  const groups = unfiltered?.map((group) => ({ ...group, entries: kept(group) }));
  const items = groups ? casesIn(groups) : passing;
  const asList = Boolean(groups) && !choices.map;
  const hidden = isUnrun ? [] : nodesOf(hiddenNotes(search, (item) => concerned.has(item), picked));

  drawControls(picked, asList);
  drawHeading(search, picked, groups, items);
  fill(byId("opening"), problem, notes, search.answer && pastedView(search.answer, picked[0]), !groups && !search.isSearch && runSummary());
  byId("results").hidden = Boolean(search.answer) && !search.cases.length;
  fill(byId("notes"), groups && !data.recorded && scopeOfRun(picked), reachNotes(search), hidden);
  if (!items.length) fill(byId("atlas"), !hidden.length && !isUnrun && h("p", {}, nothingFound(search, picked)));
  else fill(byId("atlas"), asList ? groupsView(groups, picked, found) : overviewMap(items, { ...search, found }, picked));
  scrollToOpening();
}
