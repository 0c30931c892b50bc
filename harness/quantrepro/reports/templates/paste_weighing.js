// Weighing a log's matches against the rest of the report, and against each other. This follows
// known/logs.py, and `outdoes` and `contradiction` in known/symptoms.py.

function matchLog({ log, release, setting }) {
  let matches = KNOWN.map((one) => matchSymptom(one, log) ?? matchKilled(one, log, setting)).filter(Boolean);
  if (matches.some(({ likeness }) => likeness === "symptom" || likeness === "message")) {
    matches = matches.filter(({ likeness }) => likeness !== "part");
  }
  matches = matches.filter((match) => !isAnotherPrograms(match, log)).map((match) => {
    const doubt = counts(match) && (contradiction(match.one, release, setting) || offTopic(match, log));
    return doubt ? { ...match, likeness: "resemblance", doubt } : match;
  });
  const last = log.exceptions.at(-1);
  if (last?.message.includes(RULES.NATIVE_MARK) && !isMatched(last, matches)) {
    matches = matches.map((match) => (counts(match) ? { ...match, likeness: "beside" } : match));
  }
  const counting = matches.filter(counts);
  return sortedBy(matches.map((match) => among(match, counting, log)), (match) => rank(match, log, release));
}

function rank(match, log, release) {
  const { one } = match, unseen = Boolean(release) && !covers(one.shownOn, release);
  const found = [match.phrase, ...textsIn(log.squeezed, one.texts)];
  const words = Math.max(...found.map((text) => text.match(everywhere(RULES.WORD))?.length ?? 0));
  return [surety(match), one.warns, !one.scenarios.length, unseen, lacksItsPlace(match), -words, -one.timesShown];
}

const lacksItsPlace = (match) => namesAPlace(match.one) && match.likeness !== "symptom";

const contradiction = (one, release, setting) =>
  (covers(one.cleanOn, release) ? filled(RULES.OTHER_RELEASE, { release }) : ruledOut(one, setting));

function isAnotherPrograms(match, log) {
  const { raised } = match;
  if (counts(match) || !(raised?.functions.length && RULES.EVERYDAY_ERROR.test(raised.message))) return false;
  const places = squeezed([...log.frames, ...raised.functions].join(" "));
  return !(raised.inOnnx || RULES.ON_TOPIC.test(places) || RULES.ON_TOPIC.test(log.squeezed));
}

function offTopic(match, log) {
  if (!lacksItsPlace(match) || RULES.ON_TOPIC.test(log.squeezed)) return "";
  const { raised } = match, message = raised ? raised.firstLine : longest(match.one.texts);
  if (RULES.EVERYDAY_ERROR.test(raised ? message : log.text) && !raised?.inOnnx) return RULES.OFF_TOPIC;
  return lengthOf(log.text) - lengthOf(message) > RULES.LEAST_CONTEXT ? RULES.OFF_TOPIC : "";
}

function isMatched(raised, matches) {
  const start = squeezed(raised.firstLine).slice(0, RULES.TELLING_START);
  return matches.some((match) => match.raised?.squeezed.includes(start) || match.likeness === "part");
}

function among(match, counting, log) {
  const { one, raised } = match, others = counting.filter((other) => other !== match);
  if (one.warns) {
    const firstAt = (known) => firstPlace(log.squeezed, known)?.[0] ?? -1;
    const ownError = others.some((m) => m.one.case === one.case && m.raised);
    const graver = others.some((m) => m.one.isBug || !m.one.warns || firstAt(m.one) > firstAt(one));
    if (((log.failed || log.killed) && !ownError) || (graver && !one.isBug)) return { ...match, likeness: "beside" };
  } else if (counts(match) && raised) {
    const rivals = others.filter((m) => m.raised === raised && m.likeness === "symptom");
    const unconfirmed = raised.functions.length && match.likeness !== "symptom";
    if (rivals.some((m) => unconfirmed || outdoes(m.one, one, raised.functions))) {
      return { ...match, likeness: "resemblance", doubt: RULES.OUTDONE };
    }
  }
  if (match.likeness === "part" && others.some((m) => m.one.case !== one.case && m.phrase.length >= match.phrase.length)) {
    return { ...match, likeness: "resemblance", doubt: RULES.TOO_FEW_WORDS };
  }
  return match;
}

function outdoes(ours, theirs, functions) {
  const depth = ({ inside, via }) => functions.findLastIndex((name) => inside.includes(name) || via.includes(name));
  const includes = (wide, narrow) =>
    narrow.texts.some((sought) => wide.texts.some((text) => spanOf(sought.split("..."), Infinity, text)));
  if (!includes(ours, theirs) || depth(ours) < depth(theirs) || ours.case === theirs.case) return false;
  if (theirs.caseIsAWarning && !ours.caseIsAWarning) return true;
  return !includes(theirs, ours) || (depth(ours) > depth(theirs) && depth(theirs) >= 0);
}

function matchKilled(one, log, setting) {
  const fit = log.killed && one.types.includes("MemoryError") && one.given.some((word) => setting.includes(word));
  return fit ? matchOf(one, "resemblance", { doubt: RULES.ONLY_KILLED }) : null;
}
