// The panel that a cell or a scenario's name opens: what happened, what to do, and the evidence.

const MEANINGS = {
  "reproduced": "The symptom showed.",
  "clean": "The symptom did not show, and the quantized model ran and compared well.",
  "blocked": "Another known bug came first, so this says nothing about a fix.",
  "unsupported": "This stack lacks something that the scenario needs, so this says nothing about a fix.",
  "unexplained": "It failed in a way that no case names.",
  "error": "There was no answer.",
  "clean on another kind of CPU": "The bug cannot show on the CPU that ran this, so this is no fix.",
};

// A link scrolls to the panel, and so past the case's own heading.
const panel = (item, heading, ...content) =>
  h("section", { id: "trial" }, h("h3", { tabindex: "-1" }, `${item.name}::`, h("wbr", {}), heading), content);

const about = (row) => [
  ["Scenario", prose(row.description)],
  ["Looks for", row.symptom && h("code", {}, row.symptom)],
  ["Conditions", row.conditions.join(", ")],
];

const spans = (row) => row.spans.map(([outcome, span]) =>
  h("p", {}, h(outcome === "reproduced" ? "strong" : "span", {}, `${span} ${outcome}`)));

function scenarioPanel(item, row) {
  const outcome = isWorkaround(row) ? ["Outcome", row.held] : ["First fixed", row.firstFixed];
  return panel(item, row.name,
    terms([...about(row), ["Spans", spans(row)], outcome]),
    row.code && titled("h4", "Code", copyable(row.code)),
    titled("h4", "Rerun", copyable(`${row.rerun} --ort all`)),
    row.export && titled("h4", "Write a reproducer", copyable(row.export)));
}

// Returns the scenario that shows a symptom on this release, if there is one.
function showingSymptom(symptom, column) {
  const shows = (trial) => trial?.outcome === "reproduced" && (trial.symptom ?? symptom.name) === symptom.name;
  return symptom.rows.map((name) => rowNamed(symptom.item, name)).find((row) => shows(trialOf(row, column)));
}

function blockedBy(item, name, column) {
  const symptom = symptomNamed(name);
  if (!symptom) {
    return h("p", {}, "Blocked by ", h("code", {}, name), ", of a case that is not in this report. ", everyCaseCommand());
  }
  const row = showingSymptom(symptom, column);
  const [other] = symptom.rows;
  const target = row ? address(symptom.item.name, row.name, column) : address(symptom.item.name, other);
  // A case may name a failure that none of its scenarios looks for. Its page then has no more to say.
  const leadsOn = other || symptom.item !== item;
  return h("p", {}, "Blocked by ", leadsOn ? link(target, name) : name, ". ", prose(symptom.means || (symptom.item === item ? "" : symptom.item.title)));
}

function whatHappened(item, row, column, trial) {
  const shown = trial.outcome === "reproduced";
  const named = symptomNamed(trial.symptom);
  const symptom = shown && (named ?? item.symptoms.find((each) => each.text === row.symptom));
  const seen = trial.detail ?? named?.text ?? (shown && row.symptom);
  const silent = showing(item, column).some((bug) => bug.name === row.name && bug.silent);
  const bug = isWorkaround(row) && trialOf(rowNamed(item, row.cures), column)?.outcome;
  const fared = hasHeld(item, row, column) ? "The workaround held." : bug === "reproduced" && shown && "The workaround did not help.";
  const told = shown && (symptom?.means || (row.symptom && !row.aside && item.title));
  const idle = trial.fellBack && trial.outcome === "unsupported" && `${runtime.name} left the quantized work to the CPU, so this says nothing of it.`;
  const meaning = trial.noWheel ? "It did not run: there is no wheel for this platform." : told || idle || MEANINGS[trial.outcome];
  return [
    h("p", {}, fared && `${fared} `, prose(meaning),
      silent && " It is silent: nothing fails, and the result is wrong."),
    trial.outcome === "blocked" && trial.symptom && blockedBy(item, trial.symptom, column),
    seen && h("pre", {}, seen),
    row.conditions.length > 0 && h("p", {}, `Conditions: ${row.conditions.join(", ")}.`),
    trial.problem && h("p", { class: "alarm" }, trial.differs && `Not as recorded: expected ${trial.expected}. `, trial.problem),
    trial.placement && h("p", {}, trial.placement),
    trial.remarks && h("p", {}, trial.remarks),
  ];
}

function whatToDoIfBlocked(item, row, column, trial) {
  const symptom = symptomNamed(trial.symptom);
  const blocker = symptom && showingSymptom(symptom, column);
  const avoiding = item.rows.filter((each) => each.cures === row.name && trialOf(each, column)?.outcome === "clean");
  if (avoiding.length) return workarounds(item, avoiding, () => `avoided what blocks it on ${column}`);
  if (blocker) return [h("p", {}, "First get past the bug that blocks it."), whatToDo(symptom.item, blocker, column)];
  const later = data.releases.includes(column) ? data.releases.slice(data.releases.indexOf(column)) : [];
  const free = later.find((release) => ["clean", "reproduced"].includes(trialOf(row, release)?.outcome));
  return h("p", {}, `This report has no way past it on ${column}.`,
    free && [" The next release that gets past it is ", link(address(item.name, row.name, free), free), `: ${trialOf(row, free).outcome}.`]);
}

function nextStep(item, row, column, trial) {
  const cured = isWorkaround(row) && rowNamed(item, row.cures);
  if (cured && trialOf(cured, column)?.outcome === "reproduced") {
    return hasHeld(item, row, column) ? workarounds(item, [row], () => `held on ${column}`) : whatToDo(item, cured, column);
  }
  if (trial.outcome === "reproduced") {
    return isWorkaround(row) ? h("p", {}, `Do not rely on this workaround on ${column}.`) : whatToDo(item, row, column);
  }
  if (trial.outcome === "blocked") return whatToDoIfBlocked(item, row, column, trial);
  const others = showing(item, column);
  const settled = trial.outcome === "clean" || (trial.outcome === "unsupported" && !trial.noWheel);
  return [
    h("p", {}, settled ? "Nothing, for this scenario." : "The bug is not known to be absent here, so rerun it."),
    others.length > 0 && h("p", {}, `The case does show on ${column}, in `, scenarioLinks(item, others, column), "."),
  ];
}

function trialPanel(item, row, column, trial) {
  const output = [["Traceback", trial.traceback], ["Standard error", trial.stderr]];
  return panel(item, `${row.name} on ${column}: ${trial.outcome}`,
    h("div", { class: "pair" },
      h("div", { class: "happened" }, titled("h4", "What happened", whatHappened(item, row, column, trial))),
      h("div", { class: "to-do" }, titled("h4", "What to do", nextStep(item, row, column, trial)))),
    titled("h4", "Rerun", copyable(trial.rerun ?? `${row.rerun} --ort ${column}`)),
    data.recorded && faint("This verdict is recorded. A history keeps no traceback, so rerun the trial to see one."),
    output.map(([name, text]) => text && folded(name, name, copyable(text))),
    folded("stack", "Scenario and stack", terms([
      ...about(row),
      ["Expected", trial.expected],
      ["Measured", trial.figures],
      ["Stack", trial.stack],
      ["CPU", trial.cpu],
      ["Cost", trial.cost],
    ])));
}
