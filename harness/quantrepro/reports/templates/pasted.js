// The answer to a pasted error. `answerPaste`, from pasting.py, does the matching.

// Leads to the cell on the log's own release, where there is one, and there to one with a workaround.
function matchAddress(item, match, release) {
  const rows = match.scenarios.map((name) => rowNamed(item, name)).filter(Boolean);
  const isCured = (each) => item.rows.some((cure) => cure.cures === each.name && hasHeld(item, cure, release));
  const shown = rows.filter((each) => trialOf(each, release)?.outcome === "reproduced");
  const row = shown.find(isCured) ?? shown[0] ?? rows.find((each) => reproducedOn(each).length);
  const columns = row ? reproducedOn(row) : [];
  return address(item.name, row?.name, columns.includes(release) ? release : newestOf(columns));
}

// The first match needs no advice of its own, as the answer opens with it.
function matchLine(match, release, withAdvice) {
  const item = caseNamed(match.case);
  return h("li", {},
    h("p", {}, item
      ? [h("a", { class: "name", href: matchAddress(item, match, release) }, item.name), " ", prose(item.title)]
      : [h("strong", {}, match.case), " This case is not in this report."]),
    match.matched && h("p", { class: "matched" }, "Matched in your text: ", h("mark", {}, match.matched)),
    faint(prose(match.why)),
    withAdvice && [h("p", {}, copyableProse(match.advice)), match.code && copyable(match.code)]);
}

function pastedView(answer) {
  const { matches, alike, release } = answer;
  const absent = matches.some((match) => !caseNamed(match.case));
  const picked = release && columnMeant(release);
  return h("section", { id: "answer", class: "box" },
    h("h2", { tabindex: "-1" }, "Your error"),
    h("p", { class: "lead" }, copyableProse(answer.sentences.join(" "))),
    answer.code && copyable(answer.code),
    answer.note && h("p", {}, prose(answer.note)),
    h("ul", { class: "matches" }, matches.map((match, n) => matchLine(match, release, n > 0))),
    alike.length > 0 && folded("alike", `Alike, but no match: ${alike.length}`, h("ul", {}, alike.map((match) => matchLine(match, release)))),
    !data.recorded && matches.length > 0 && faint("This answer is from the recorded histories, and not from this run."),
    absent && faint(everyCaseCommand()),
    answer.command !== answer.code && faint(copyableProse(`For the whole answer, save the text and run \`${answer.command}\``)),
    data.picks.includes(picked) && h("p", {}, link(overviewAddress({ ort: picked }), `All the bugs on ${picked}`)));
}
