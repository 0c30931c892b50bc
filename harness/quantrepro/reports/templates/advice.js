// What to do about a bug on one release: the workarounds that held there, and the release without it.

function workarounds(item, rows, noteOn) {
  return h("ul", { class: "workarounds" }, rows.map((row) => h("li", {},
    h("p", {}, copyableProse(row.description)),
    row.code && copyable(row.code),
    faint(link(address(item.name, row.name), row.name), " ", noteOn(row)))));
}

const noWorkaround = (column) => `No workaround ${data.recorded ? `is recorded to hold on ${column}` : `was seen to hold on ${column} in this run`}`;

// `bugs` are scenarios of the case's standing on that release.
function workaroundsFor(item, bugs, column) {
  const held = item.rows.filter((row) => bugs.some((bug) => bug.workarounds.includes(row.name)));
  if (!held.length) return faint(`${noWorkaround(column)}.`);
  // Where they do not all help with every bug, each says which it is for.
  const advises = (row) => row.description + row.code;
  const cured = (row) => bugs.filter((bug) => bug.workarounds.some((name) => advises(rowNamed(item, name)) === advises(row)));
  const forWhich = (row) => cured(row).length < bugs.length && `, for ${cured(row).map((bug) => bug.name).join(", ")}`;
  const triedOn = (row) => (bugs.some((bug) => bug.name === row.cures) ? "" : ` (tried on ${row.cures})`);
  const listed = (rows) => workarounds(item, rows, (row) => [`held on ${column}`, forWhich(row), triedOn(row)]);
  // Each bug's first is enough to act on.
  const firsts = held.filter((row) => bugs.some((bug) => bug.workarounds[0] === row.name));
  const distinct = [...groupedBy(firsts, advises).values()].map(([row]) => row);
  const others = held.filter((row) => !distinct.includes(row));
  const uncured = groupedBy(bugs.filter((bug) => !bug.workarounds.length), (bug) => bug.headline);
  return [
    listed(distinct),
    others.length > 0 && folded(`${item.name} ${bugs[0].name}`, counted(others.length, "more workaround"), listed(others)),
    [...uncured].map(([headline, alike]) => h("p", { class: "uncured" },
      h("strong", {}, noWorkaround(column)), " for ", scenarioLinks(item, alike, column), ": ", prose(headline))),
  ];
}

const scenarioLinks = (item, rows, column) =>
  commas(rows.map((row) => link(address(item.name, row.name, trialOf(rowNamed(item, row.name), column) && column), row.name)));

const everyCaseCommand = () => copyableProse("`quantrepro report --recorded` writes a page with every shipped case.");

function respiteOf(item, row, column) {
  const respite = showing(item, column).find((bug) => bug.name === row.name)?.respite;
  return respite && `It is ${respite}.`;
}

function upgrade(item, row, column) {
  if (!data.releases.includes(column)) return null;
  if (!row.cleanFrom) return h("p", {}, row.outlook);
  const left = showing(item, row.cleanFrom);
  return [
    h("p", {}, h("strong", {}, `Upgrade to ${row.cleanFrom}`), ", where this scenario is clean.",
      !row.isPlainlyFixed && [" ", row.outlook],
      left.length > 0 && [" The case still shows there in ", scenarioLinks(item, left, row.cleanFrom), "."]),
    copyable(runtime.install.replace("{}", row.cleanFrom)),
  ];
}

function whatToDo(item, row, column) {
  const bugs = showing(item, column).filter((bug) => bug.name === row.name);
  const respite = respiteOf(item, row, column);
  const [cures, fix] = [workaroundsFor(item, bugs, column), [respite && h("p", {}, respite), upgrade(item, row, column)]];
  if (bugs.some((bug) => bug.workarounds.length)) return [cures, fix];
  const mayBeOnRecord = !data.recorded && data.releases.includes(column);
  return [fix, cures, mayBeOnRecord && faint(copyableProse(`\`quantrepro list --ort ${column}${onOption}\` gives any that are on record.`))];
}
