// "Can I use it there?": quantized operators by runtime, or by one runtime's releases.
// Its addresses are #operators, #operators/RUNTIME and #operators/RUNTIME/SCENARIO/RELEASE.

const support = JSON.parse(byId("support-table").textContent);

// Each state's class, mark and meaning.
const STATES = {
  "works": ["works", "✓", "The runtime ran the quantized nodes itself, and the outputs were right."],
  "falls back": ["blocked", "c", "The runtime left the quantized work to ORT's CPU provider."],
  "fails": ["unexplained", "F", "The model did not load, or did not run."],
  "wrong": ["reproduced", "X", "The model ran without an error, and its outputs were wrong."],
  "lacking": ["unsupported", "–", "The release, or the adapter that stood in for a GPU, lacks what the model needs."],
  "not run": ["not-run", "", "It was not run there."],
};

const supportAddress = (...parts) => "#" + [support.name, ...parts].map(encodeURIComponent).join("/") + addressOn(runtime.name).slice(1);

// Returns a row's runs on a runtime, each with its releases.
function runsOf(row, surveyed) {
  let start = 0;
  return row.cells[surveyed.name].map(([count, state, detail, knownAs]) =>
    ({ releases: surveyed.releases.slice(start, start += count), state, detail, knownAs }));
}

const runOn = (row, surveyed, release) => runsOf(row, surveyed).find((run) => run.releases.includes(release));

function supportCell(row, surveyed, release, inWords) {
  const { state } = runOn(row, surveyed, release), [style, mark] = STATES[state];
  const title = `${row.title} on ${surveyed.name} ${release}: ${state}`;
  const href = supportAddress(surveyed.name, row.name, release);
  const current = href === location.hash ? "true" : null;
  return h("td", {}, state !== "not run"
    && h("a", { class: `mark ${style}`, href, title, "aria-label": title, "aria-current": current }, inWords ? state : mark));
}

function supportEvidence(row, surveyed, release) {
  const { state, detail, knownAs } = runOn(row, surveyed, release);
  const span = ({ releases }) => [...new Set([releases[0], releases.at(-1)])].join(" to ");
  const on = surveyed.name === "cpu" ? "" : ` --on ${surveyed.name}`;
  const hasCase = RUNTIMES.some(({ name }) => name === surveyed.name);
  return h("section", { id: "trial" },
    h("h3", { tabindex: "-1" }, `${row.title} on ${surveyed.name} ${release}: ${state}`),
    h("p", {}, STATES[state][2]),
    detail && h("pre", {}, detail),
    knownAs && h("p", {}, "It is known as ", hasCase ? link(addressOn(surveyed.name, knownAs), knownAs) : knownAs, "."),
    terms([
      ["Runtime", [surveyed.title, surveyed.standIn && `, ${surveyed.standIn}`]],
      ["Releases", runsOf(row, surveyed).map((run) => h("p", {}, `${span(run)}: ${run.state}`))],
    ]),
    titled("h4", "Rerun", copyable(`quantrepro run ${support.name}::${row.name}${on} --ort ${release}`)));
}

// `columns` are pairs of a runtime and a release.
function supportTable(columns, byRuntime) {
  const heading = ([surveyed, release]) => h("th", { scope: "col" }, byRuntime
    ? [link(supportAddress(surveyed.name), surveyed.name), h("span", { class: "faint" }, release)]
    : h("span", {}, release));
  const line = (row) => h("tr", {}, h("th", { scope: "row" }, row.title), columns.map((each) => supportCell(row, ...each, byRuntime)));
  const group = ([name, rows]) =>
    h("tbody", {}, h("tr", {}, h("th", { scope: "rowgroup", colspan: columns.length + 1 }, name)), rows.map(line));
  return h("div", { class: "support-scroller" }, h("table", { class: byRuntime ? "support" : "support by-release" },
    h("thead", {}, h("tr", {}, h("td", {}), columns.map(heading))), [...groupedBy(support.rows, (row) => row.group)].map(group)));
}

function supportView(name, scenario, release) {
  const surveyed = support.runtimes.find((each) => each.name === name);
  const row = surveyed?.releases.includes(release) && support.rows.find((each) => each.name === scenario);
  const columns = surveyed ? surveyed.releases.map((each) => [surveyed, each]) : support.runtimes.map((each) => [each, each.releases.at(-1)]);
  const unreal = (surveyed ? [surveyed] : support.runtimes).filter((each) => each.standIn && (surveyed || !each.name.includes(":")));
  const key = Object.entries(STATES).filter(([state]) => state !== "not run");
  return [
    surveyed ? link(supportAddress(), "← Every runtime") : h("a", { id: "back", href: overviewAddress({}) }, "← All cases"),
    h("h2", { tabindex: "-1" }, surveyed ? `Can I use it on ${surveyed.name}?` : "Can I use it there?"),
    name && !surveyed && notice(`The survey has no runtime “${name}”.`),
    surveyed && scenario && !row && notice(`The survey has no cell for “${scenario}” on “${release ?? ""}”.`),
    h("p", {}, surveyed ? `Every release of ${surveyed.title}. ` : "Each runtime's newest release. Its name leads to its others. ", prose(support.method)),
    unreal.length > 0 && faint("Real hardware may do otherwise: ", commas(unreal.map((each) => `${each.name} ran ${each.standIn}`)), "."),
    row && supportEvidence(row, surveyed, release),
    surveyed && h("ul", { class: "legend", "aria-label": "Legend" }, key.map(([state, [style, mark]]) => h("li", {}, h("span", { class: `mark ${style}` }, mark), state))),
    supportTable(columns, !surveyed),
  ];
}
