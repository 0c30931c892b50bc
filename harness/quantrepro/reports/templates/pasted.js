// Draws the answer to a pasted text, which answering.js looked up.

const LONGEST_SHOWN = 400;

// Leads to the cell on the reader's release, and there to one with a workaround.
function matchAddress(item, match, release) {
  const own = (match.scenarios ?? []).map((name) => rowNamed(item, name)).filter(Boolean);
  const isCured = (each) => item.rows.some((cure) => cure.cures === each.name && hasHeld(item, cure, release));
  const shown = own.filter((each) => trialOf(each, release)?.outcome === "reproduced");
  const there = shown.find(isCured) ?? shown[0]
    ?? item.rows.find((each) => trialOf(each, release)?.symptom === match.name) ?? own.find((each) => trialOf(each, release));
  if (there) return address(item.name, there.name, release);
  const row = !release && own.find((each) => reproducedOn(each).length);
  return row ? address(item.name, row.name, newestOf(reproducedOn(row))) : address(item.name);
}

function matchName(match, release) {
  const item = caseNamed(match.case);
  return item
    ? h("a", { class: "name", href: matchAddress(item, match, release) }, item.name)
    : [h("strong", {}, match.case), " This case is not in this report."];
}

// The whole words of a text that lie in a span of its squeezed form.
function wordsAt(text, { start, end }) {
  let place = 0;
  return text.split(" ").filter((word) => place < end && (place += word.toLowerCase().length) > start).join(" ");
}

// An exception's own line, if that is short, or else the stretch of the log that matched.
function matchedWords({ raised, span, phrase, text, places, lead }) {
  if (!span) return phrase;
  if (!raised) return wordsAt(text, span);
  const end = Math.max(span.end, squeezed(raised.lines[0]).length);
  const words = end > LONGEST_SHOWN / 2 && span.end ? `… ${wordsAt(raised.message, span)} …` : wordsAt(raised.message, { start: 0, end });
  return raised.type + (words && `: ${words}`) + (places && lead >= 0 ? ` (in ${raised.functions[lead]})` : "");
}

function matchLine(match, release) {
  const words = matchedWords(match), half = LONGEST_SHOWN / 2;
  const why = filled(table.answering.LIKENESS_IN_WORDS[match.likeness], { ...match, symptom: `\`${match.name}\`` });
  return h("li", {},
    h("p", {}, matchName(match, release), " ", prose(caseNamed(match.case)?.title ?? "")),
    words && h("p", { class: "matched" }, "Matched in your text: ",
      h("mark", {}, words.length > LONGEST_SHOWN ? `${words.slice(0, half)} … ${words.slice(-half)}` : words)),
    faint(prose(why)));
}

function causeLine(cause, release) {
  const [sentence, code] = cause.step;
  return h("li", { class: "pair" },
    h("div", {},
      cause.when && h("p", { class: "when" }, "If ", prose(cause.when), ":"),
      h("p", {}, prose(cause.cause)),
      h("p", {}, matchName(cause, release), " ", h("span", { class: "tag" }, cause.status))),
    h("div", { class: cause.step === table.answering.NO_WORKAROUND ? "uncured" : "cure" },
      h("p", {}, copyableProse(sentence)),
      code && folded(`code ${cause.name}`, "Its code", copyable(code))));
}

// Says which release the answer is for, and why.
function releaseUsed({ release, version }, picked) {
  if (version && !release) return `The text names ${version}, which is no release on record.`;
  if (!release) return "Pick your release above, for the causes and the workaround that fit it.";
  if (!version) return `This is for ${release}, which you picked.`;
  return `This is for ${release}, which the text names${picked && picked !== release ? `, and not for ${picked}` : ""}.`;
}

function pastedView(answer, picked) {
  const { sentences, step, causes, matches, alike, release } = answer;
  const lines = (some) => some.map((match) => matchLine(match, release));
  const evidence = h("ul", { class: "matches" }, lines(matches));
  const command = triageCommand("error.txt", release && !answer.version && `--reported ${release}`);
  return h("section", { id: "answer", class: "box" },
    h("h2", { tabindex: "-1" }, "Your error"),
    h("p", { class: "lead" }, copyableProse([...sentences, ...(step ?? []).slice(0, 1)].join(" "))),
    step?.[1] && copyable(step[1]),
    step && causes.length > 0 && h("p", {}, table.answering.ALSO_SHOWN),
    causes.length > 0 && h("ol", { class: "causes" }, causes.map((cause) => causeLine(cause, release))),
    matches.length + alike.length > 0 && h("p", { class: "release" }, releaseUsed(answer, picked), " ",
      data.picks.includes(release) && link(overviewAddress({ ort: release }), `All the bugs on ${release}`)),
    answer.script && notice(prose("This text seems to hold a script. This page runs nothing, and tells a script "
      + "from a log only by its look. The command reads it properly, and runs it with `--run`.")),
    causes.length ? folded("matches", "What matched", evidence) : evidence,
    alike.length > 0 && folded("alike", `Alike, but no match: ${alike.length}`, h("ul", {}, lines(alike))),
    !data.recorded && matches.length > 0 && faint("This answer is from the recorded histories, and not from this run."),
    matches.some((match) => !caseNamed(match.case)) && faint(everyCaseCommand()),
    command !== step?.[1] && faint(copyableProse(`For the whole answer, save the text and run \`${command} --verbose\``)));
}
