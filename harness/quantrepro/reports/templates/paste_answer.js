// The answer for a pasted text, whose fields reports/pasting.py explains. Its sentences follow
// known/log_opening.py and known/advice.py.

const MOST_SEARCH_WORDS = 5;
const FEWEST_IN_A_COMPLAINT = 4;
const LONGEST_PASTE = 4 * RULES.MIB;
const LONGEST_SHOWN = 400;
const TOO_LONG = `This page reads at most ${LONGEST_PASTE / RULES.MIB} MiB. Save the text in a file, and ask with:`;
const CANNOT_RUN = "This page runs nothing. The command can also run the script in this text, with `--run`.";

function answerPaste(text, casesOption = "") {
  const commandWith = (...words) => ["quantrepro triage", ...words, casesOption].filter(Boolean).join(" ");
  const command = commandWith("error.txt");
  if (text.length > LONGEST_PASTE) {
    return { sentences: [TOO_LONG], code: command, release: null, matches: [], alike: [], note: "", command };
  }
  const issue = parseIssue(text), found = matchLog(issue), good = found.filter(counts);
  if (!good.length && isSearch(issue)) return null;
  const [sentences, [step, code]] = good.length ? knownOpening(good, issue) : unknownOpening(found, issue, commandWith);
  const shown = (match) => described(match, good, issue);
  return {
    sentences: [...sentences, step],
    code: code.trim(),
    release: issue.release,
    matches: good.map(shown),
    alike: found.filter((match) => !counts(match)).slice(0, RULES.MOST_RESEMBLANCES).map(shown),
    note: issue.hasScript ? CANNOT_RUN : "",
    command,
  };
}

// "per channel", "1.18.1" or "IndexError", but not "KeyError: 7"
function isSearch({ text, log }) {
  const isBrief = !text.trim().includes("\n") && wordsOf(text).length <= MOST_SEARCH_WORDS;
  const isComplaint = wordsOf(text).length >= FEWEST_IN_A_COMPLAINT && measuringStep(log);
  return isBrief && !isComplaint && !(log.cutShort || log.exceptions.some((raised) => raised.message));
}

function knownOpening(good, { release }) {
  const { one } = good[0], count = distinctCauses(good).length - 1;
  let { where } = one;
  if (count) where += count > 1 ? filled(RULES.MORE_CAUSES, { count }) : RULES.ONE_MORE_CAUSE;
  if (one.caseIsAWarning && !one.isBug) where += RULES.ONLY_A_NOTICE;
  const wrong = isSure(good[0], good) ? RULES.SURE + (one.wrongIfSure ?? one.wrong) : RULES.UNSURE + one.wrong;
  return [[wrong, `${where}.`], whatToDo(one, release) ?? RULES.NO_WORKAROUND];
}

function unknownOpening(matches, issue, commandWith) {
  const { log, hasScript, release } = issue, onlyAScript = hasScript && !log.failed;
  const alike = matches.find((match) => match.likeness === "resemblance");
  let said = RULES.NOTHING_MATCHES;
  if (alike) said = filled(RULES.RESEMBLES, { ...alike.one, doubt: alike.doubt });
  else if (onlyAScript) said = RULES.HOLDS_A_SCRIPT;
  else if (log.cutShort && !log.exceptions.length) said = RULES.CUT_SHORT;
  const aid = onlyAScript ? null : firstAid(issue);
  const run = [RULES.RUN_THE_SCRIPT, commandWith("FILE", release && `--reported ${release}`, "--run")];
  const step = !aid && said === RULES.NOTHING_MATCHES && !hasScript && measuringStep(log);
  if (step) return [[RULES.NO_ERROR], step];
  return [[said], aid ?? (hasScript ? run : RULES.BRING_MORE)];
}

function distinctCauses(matches) {
  const causes = [];
  for (const { one } of matches) {
    const whens = causes.filter((cause) => cause.case === one.case).map((cause) => cause.when);
    if (!whens.length || (one.when && !whens.includes(one.when) && whens.every(Boolean))) causes.push(one);
  }
  return causes;
}

const isSure = (match, good) =>
  match.likeness === "symptom" && distinctCauses(good.filter((m) => m.raised === match.raised)).length === 1;

// Python has chosen the step for each run of releases.
function whatToDo({ steps }, release) {
  if (!release) return facts.steps[steps.noRelease];
  let place = RULES.RELEASES.indexOf(release);
  const [, number, held] = steps.byRelease.find(([count]) => (place -= count) < 0);
  if (!held) return facts.steps[number];
  const [sentence, code] = facts.steps[number];
  return [filled(RULES.HELD_ON, { step: sentence.slice(0, -1), releases: release }), code];
}

function described(match, good, { log, release }) {
  const { one, likeness, doubt } = match, [step, code] = whatToDo(one, release) ?? ["", ""];
  return {
    case: one.case,
    scenarios: one.scenarios,
    symptom: one.name,
    likeness,
    sure: isSure(match, good),
    matched: shortened(matchedWords(match, log)),
    why: filled(RULES.LIKENESS_IN_WORDS[likeness], { symptom: `\`${one.name}\``, doubt, cause: one.cause }),
    advice: [one.when && `If ${one.when}:`, one.cause, `${one.where}.`, step].filter(Boolean).join(" "),
    code: code.trim(),
  };
}

// An exception's own line, as far as the match goes, or else the stretch of the log that matched.
function matchedWords({ one, raised, phrase }, log) {
  if (!raised) {
    const span = firstPlace(log.squeezed, one);
    return span ? wordsAt(log.text, span) : phrase || log.text.match(RULES.KILLED)[0];
  }
  const [text] = textsIn(raised.squeezed, one.texts), [start, end] = spanIn(raised.squeezed, text);
  const lineEnd = squeezed(raised.firstLine).length, isLong = Math.max(end, lineEnd) > LONGEST_SHOWN / 2;
  const words = wordsAt(raised.message, isLong && end ? [start, end] : [0, Math.max(end, lineEnd)]);
  const isCut = !raised.message.startsWith(words), goesOn = isLong && end && end < lineEnd;
  const message = `${isCut ? "… " : ""}${words}${goesOn ? " …" : ""}`;
  const place = raised.functions.findLast((name) => one.inside.includes(name) || one.via.includes(name));
  return raised.type + (message && `: ${message}`) + (place ? ` (in ${place})` : "");
}

// The whole words of a text that lie in a span of its squeezed form.
function wordsAt(text, [start, end]) {
  let place = 0;
  return text.split(" ").filter((word) => {
    const before = place;
    place += word.toLowerCase().length;
    return before < end && place > start;
  }).join(" ");
}

const shortened = (text) =>
  (text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN / 2)} … ${text.slice(-LONGEST_SHOWN / 2)}` : text);
