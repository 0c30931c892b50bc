// One case: its map, with any open cell under its line, and then its story.

function source(item) {
  const on = item.reportedOn ? ` on ${item.reportedOn}` : "";
  if (!item.url) return on && `Found${on}, with no report.`;
  const url = /^https?:\/\//.test(item.url) ? h("a", { href: item.url, rel: "noreferrer" }, item.url) : item.url;
  return [`Reported${on}: `, url];
}

function story(item) {
  const named = (row) => [
    h("p", {}, link(address(item.name, row.name), row.name)),
    h("p", {}, (isWorkaround(row) ? copyableProse : prose)(row.description)),
    row.code && copyable(row.code),
    faint(row.conditions.join(", ")),
  ];
  const bugs = item.rows.filter((row) => !isWorkaround(row));
  const cures = item.rows.filter(isWorkaround);
  return [
    item.cause.length > 0 && titled("h3", "Cause", item.cause.map((text) => h("p", {}, prose(text)))),
    item.changes.length > 0 && titled("h3", "What changed", item.changes.map((text) => h("p", {}, prose(text)))),
    titled("h3", "Workarounds", cures.length
      ? facts(["Workaround", "For", "Outcome"], cures.map((row) => [named(row), row.cures, row.held]))
      : h("p", {}, data.recorded ? "None is recorded." : "None was run.")),
    item.claims.length > 0 && titled("h3", "Claims",
      facts(["The thread says", "Measured"], item.claims.map((claim) => claim.map((text) => prose(text))))),
    bugs.length > 0 && titled("h3", "Scenarios",
      facts(["Scenario", "Spans", "First fixed"], bugs.map((row) => [named(row), spans(row), row.firstFixed]))),
    item.symptoms.length > 0 && titled("h3", "Symptoms", facts(["What is seen", "Symptom", "Meaning"],
      item.symptoms.map((symptom) => [h("code", {}, symptom.text), symptom.name, prose(symptom.means)]))),
    titled("h3", "Rerun on every release", copyable(item.rerun)),
  ];
}

// With no cell open, the advice is for the newest release on which the case's first bug shows.
function firstAdvice(item) {
  const row = item.rows.find((each) => !isWorkaround(each) && reproducedOn(each).length);
  if (!row) return null;
  const column = newestOf(reproducedOn(row));
  return h("section", { class: "first-advice" },
    h("h3", {}, "What to do"),
    faint(scenarioLinks(item, [row], column), ` shows on ${[...row.showsOn, ...row.conditions].join(", ")}.`),
    whatToDo(item, row, column));
}

// Says which part of an address this case lacks.
function lacking(item, scenario, typed) {
  const row = rowNamed(item, scenario);
  if (scenario && !row) {
    return notice(item.unrun.includes(scenario)
      ? `${scenario} was not run, so this report has no verdict for it.`
      : `${item.name} has no scenario “${scenario}”.`);
  }
  if (!row || !typed) return null;
  const column = columnMeant(typed);
  if (!column) return unknownRelease(typed, (release) => address(item.name, row.name, release));
  return !trialOf(row, column) && notice(`${row.name} was not run on ${column}.`);
}

function caseView(item, scenario, typed, wayBack) {
  const row = rowNamed(item, scenario);
  const column = typed && columnMeant(typed);
  const trial = trialOf(row, column);
  const columns = data.columns.filter((c) => item.rows.some((each) => trialOf(each, c)));
  const opened = row && h("li", { class: "opened" }, trial ? trialPanel(item, row, column, trial) : scenarioPanel(item, row));
  const lines = item.rows.flatMap((each) => [scenarioLine(item, each, columns), each === row && opened]).filter(Boolean);
  const sought = row ? lines[lines.indexOf(opened) - 1] : lines.find((line) => line.shownAt.length);
  const [key, drawn] = map(lines, columns, trial ? [column] : [], nodesOf([sought]));
  const current = row && address(item.name, row.name, trial && column);
  [...drawn.querySelectorAll(".line a")].find((each) => each.hash === current)?.setAttribute("aria-current", "true");
  return [
    h("a", { id: "back", href: wayBack ?? overviewAddress({}) }, wayBack ? "← Back to the results" : "← All cases"),
    h("h2", { tabindex: "-1" }, item.name),
    h("p", { class: "lead" }, prose(item.title)),
    faint(source(item), !item.isBug && " It is no bug, but a misuse, a limit or an intended change.",
      item.limit && ` It is a limit of the ${item.limit}.`),
    item.met && faint(item.met),
    item.alive.length > 0 && h("p", { class: "alarm" }, `Alive on ${latest}: ${item.alive.join(", ")}.`),
    lacking(item, scenario, typed),
    !row && firstAdvice(item),
    key,
    drawn,
    item.unrun.length > 0 && faint(`Not run: ${item.unrun.join(", ")}.`),
    story(item),
  ];
}
