// Looks up the answer for a pasted text. It has the fields of `TextAnswer` in known/text_answer.py.

const MOST_SEARCH_WORDS = 5;
const FEWEST_IN_A_COMPLAINT = 4;
const LONGEST_PASTE_MIB = 4;

const triageCommand = (...words) => ["quantrepro triage", ...words, data.casesOption].filter(Boolean).join(" ");

// `picked` counts where the text names no version. Returns null for a few search words.
function answerPaste(text, picked) {
  readTable();
  if (text.length > LONGEST_PASTE_MIB * 2 ** 20) {
    const step = ["Save the text in a file, and ask with:", triageCommand("error.txt")];
    return { sentences: [`This page reads at most ${LONGEST_PASTE_MIB} MiB.`], step, causes: [], matches: [], alike: [] };
  }
  const report = readReport(text), { version, script } = report;
  const release = table.releases.find((each) => (version ? [version, `${version}.0`] : [picked]).includes(each)) ?? null;
  const log = logFields(report, release), found = matchLog(log), matches = found.filter((match) => match.counts);
  const answer = matches.length ? knownAnswer(matches, release) : unknownAnswer(found, log, release);
  // "per channel", "1.18.1" or "IndexError" is a search, and "KeyError: 7" is not.
  const words = text.trim().includes("\n") ? Infinity : wordsOf(text).length;
  const isError = found.some((match) => match.counts || (match.span && !match.raised)) || log.cut_short || log.last_message;
  const isBrief = words <= MOST_SEARCH_WORDS || (words <= 2 * MOST_SEARCH_WORDS && namesAWorkload(text));
  if (!isError && isBrief && !(answer.isComplaint && words >= FEWEST_IN_A_COMPLAINT)) return null;
  const alike = found.filter((match) => !match.counts).slice(0, table.answering.MOST_RESEMBLANCES);
  return { ...answer, matches, alike, release, version, script };
}

const distinctCauses = (matches) => matches.reduce((causes, match) =>
  (causes.some((cause) => match.same_cause?.includes(cause.name)) ? causes : [...causes, match]), []);

function stepFor(match, release, [workaround, upgrade]) {
  let place = table.releases.indexOf(release);
  const advice = release ? match.advice_by_release.find(([count]) => (place -= count) < 0)[1] : match.advice;
  if (!advice) return table.answering.NO_WORKAROUND;
  const [action, code] = table.actions[advice[0]], held_on = advice[1] === true ? release : advice[1];
  return [filled(held_on ? workaround : upgrade, { action, held_on }), code];
}

function knownAnswer(matches, release) {
  const { IN_BRIEF, IN_FULL, SEVERAL_CAUSES } = table.answering, [first] = matches;
  const causes = distinctCauses(matches).map((match) => ({ ...match, step: stepFor(match, release, IN_BRIEF) }));
  const sure = first.is_symptom && distinctCauses(matches.filter((match) => match.raised === first.raised)).length === 1;
  if (causes.length > 1 && !sure) return { sentences: [filled(SEVERAL_CAUSES, { count: causes.length })], step: null, causes };
  return { sentences: sure ? first.if_sure : first.if_unsure, step: stepFor(first, release, IN_FULL), causes: causes.slice(1) };
}

function unknownAnswer(found, log, release) {
  const { REPORT_SIGNS, OPENINGS, FIRST_AID, NEXT_STEPS } = table.answering;
  const { case: resembles, doubt, cause } = found.find((match) => match.likeness === "resemblance") ?? {};
  const run_command = triageCommand("FILE", release && `--reported ${release}`, "--run");
  const fields = withSigns(REPORT_SIGNS, { ...log, error: log.last_message || log.text, run_command, resembles, doubt, cause });
  const [step, , opening] = firstResult(FIRST_AID, fields) ?? firstResult(NEXT_STEPS, fields);
  const sentences = [filled(opening || firstResult(OPENINGS, fields), fields)];
  return { sentences, step: step.map((text) => filled(text, fields)), causes: [], isComplaint: Boolean(opening) };
}
