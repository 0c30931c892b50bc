// Looking things up in what page_data.py handed over, and the addresses that name them.

// Each runtime has data of its own. The page reads one's, and loads again to show another's.
const RUNTIMES = JSON.parse(byId("runtime-list").textContent);
const askedRuntime = () => new URLSearchParams(location.hash.split("?")[1]).get("on") || RUNTIMES[0].name;
const runtimeMeant = () => RUNTIMES.find(({ name }) => name === askedRuntime().toLowerCase() || name === askedRuntime()) ?? RUNTIMES[0];
const runtime = runtimeMeant();
const data = JSON.parse(document.querySelectorAll("script.data")[RUNTIMES.indexOf(runtime)].textContent);
const onOption = runtime.name === "cpu" ? "" : ` --on ${runtime.name}`;
const latest = data.releases.at(-1);
const trials = data.trials.map((trial) =>
  Object.fromEntries(Object.entries(trial).map(([key, number]) => [key, data.texts[number]])));

const caseNamed = (name) => data.cases.find((item) => item.name === name);
const rowNamed = (item, name) => item.rows.find((row) => row.name === name);
const isWorkaround = (row) => row.held !== null;
const trialOf = (row, column) => (row && Object.hasOwn(row.trials, column) ? trials[row.trials[column]] : null);
const trialsOf = (row) => Object.values(row.trials).map((number) => trials[number]);
const reproducedOn = (row) => Object.keys(row.trials).filter((c) => trialOf(row, c).outcome === "reproduced");
const newestOf = (columns) => columns.findLast((column) => data.releases.includes(column)) ?? columns.at(-1);

// How a case stands on a release, as page_standings.py has it.
const standingOf = (item, column) =>
  item.standings[item.standingOn[data.picks.indexOf(column)]] ?? { group: null, rows: [] };
const showing = (item, column) => standingOf(item, column).rows.filter((row) => row.verdict === "reproduced");
const hasHeld = (item, row, column) => showing(item, column).some((bug) => bug.workarounds.includes(row.name));

// Returns the symptom that is named as in `resnet50_dag.NOT_A_DAG`, with its case.
function symptomNamed(name) {
  const isIt = (symptom) => symptom.name === name;
  const item = data.cases.find((each) => each.symptoms.some(isIt));
  return item && { item, ...item.symptoms.find(isIt) };
}

const unlessFirst = (name) => (name === RUNTIMES[0].name ? "" : name);
const addressOn = (name, ...parts) =>
  `#${parts.filter(Boolean).map(encodeURIComponent).join("/")}${unlessFirst(name) && `?${new URLSearchParams({ on: name })}`}`;
const address = (...parts) => addressOn(runtime.name, ...parts);

function overviewAddress(choices, on = runtime.name) {
  const made = Object.entries({ on: unlessFirst(on), ...choices }).filter(([, value]) => value);
  return made.length ? `#?${new URLSearchParams(made)}` : "#";
}

// Returns the numbers in `1.18`, `v1.18.1` or `onnxruntime==1.18.1`, as the command line reads them.
function versionOf(typed) {
  const found = /^\s*(?:(?:onnxruntime(?:-gpu|-web|-openvino)?|ort)\s*(?:==|[-=:@])?)?\s*v?(\d+(?:\.\d+)*)\s*$/i.exec(typed);
  return found?.[1].split(".").map(Number);
}

function compareVersions(one, other) {
  const steps = [...one, ...other].map((_, n) => (one[n] ?? 0) - (other[n] ?? 0));
  return steps.find(Boolean) ?? 0;
}

// Returns the release or other stack that a reader means, whether or not this report has it.
function columnMeant(typed) {
  if (typed.trim().toLowerCase() === "latest") return latest;
  if (data.picks.includes(typed.trim())) return typed.trim();
  const version = versionOf(typed);
  return version && data.releases.find((release) => compareVersions(versionOf(release) ?? [], version) === 0);
}

// Says that there is no such release, and links to the nearest by `addressOf`.
function unknownRelease(typed, addressOf = (ort) => overviewAddress({ ort })) {
  const version = versionOf(typed);
  if (!version) return notice(`“${typed}” is not a release. Pick one such as ${latest}.`);
  const older = data.releases.filter((release) => compareVersions(versionOf(release) ?? [], version) < 0);
  const nearest = data.releases.slice(Math.max(older.length - 1, 0), older.length + 1);
  return notice(`Unknown release “${typed}”. Nearest: `, commas(nearest.map((r) => link(addressOf(r), r))), ".");
}
