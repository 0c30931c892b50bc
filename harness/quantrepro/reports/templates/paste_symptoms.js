// Whether a log shows one known symptom. This follows known/spellings.py and known/log_symptoms.py.

// Where the pieces first stand in order, with at most `gap` between them: [start, end] or null.
function spanOf(pieces, gap, text) {
  const starts = pieces.map(() => 0);
  for (let n = 0; n < pieces.length;) {
    const after = n ? starts[n - 1] + pieces[n - 1].length : 0;
    starts[n] = text.indexOf(pieces[n], Math.max(starts[n], after));
    if (starts[n] < 0) return null;
    if (n && starts[n] - after > gap) {
      starts[n - 1] = starts[n] - gap - pieces[n - 1].length;
      n -= 1;
    } else {
      n += 1;
    }
  }
  return [starts[0], starts.at(-1) + pieces.at(-1).length];
}

const piecesByText = new Map();

function spanIn(log, text, gap = RULES.LONGEST_GAP) {
  if (!piecesByText.has(text)) piecesByText.set(text, squeezed(text).split("..."));
  const pieces = piecesByText.get(text);
  return spanOf(pieces, gap, pieces.at(-1).endsWith("'") ? `${log}'` : log);
}

const textsIn = (log, texts) => texts.filter((text) => spanIn(log, text));

function firstPlace(log, one) {
  const spans = one.texts.filter(Boolean).flatMap((text) => (
    one.raises && text.length < RULES.SHORTEST_ALONE
      ? one.types.map((type) => spanIn(log, `${type}:...${text}`, RULES.LONGEST_GAP_AFTER_CLASS))
      : [spanIn(log, text)]
  ));
  return sortedBy(spans.filter(Boolean), ([start]) => [start])[0];
}

const matchOf = (one, likeness, more) => ({ one, likeness, doubt: "", raised: null, phrase: "", ...more });
const counts = (match) => match.likeness !== "resemblance" && match.likeness !== "beside";
const surety = (match) => RULES.LIKENESSES.indexOf(match.likeness);
const namesAPlace = (one) => one.inside.length + one.via.length > 0;

const excludes = (one, message, functions = []) =>
  one.unless.some((each) => functions.includes(each) || message.includes(each));

function matchSymptom(one, log) {
  const texts = textsIn(log.squeezed, one.texts);
  if (texts.length && one.raises) {
    const holding = log.distinctExceptions.filter((raised) => (
      texts.some(Boolean) ? textsIn(raised.squeezed, texts).length : one.types.includes(raised.type)
    ));
    const found = holding.slice(0, RULES.MOST_EXCEPTIONS).map((raised) => matchRaised(one, raised));
    const [best] = sortedBy(found, (match) => [surety(match)]);
    if (!one.texts.some(Boolean)) return best?.likeness === "symptom" ? best : null;
    if (best) return best;
  }
  if (texts.length && firstPlace(log.squeezed, one)) {
    if (excludes(one, log.text)) return one.warns ? null : matchOf(one, "resemblance", { doubt: RULES.EXCLUDED });
    return matchOf(one, one.raises ? "message" : "symptom");
  }
  return one.raises || one.warns ? matchPart(one, log) : null;
}

function matchRaised(one, raised) {
  const { type, message, functions } = raised;
  if (excludes(one, message, functions)) return matchOf(one, "resemblance", { doubt: RULES.EXCLUDED, raised });
  const native = one.types.some((each) => RULES.NATIVE_CLASSES.includes(each)) && !namesAPlace(one);
  const wrapped = type === "RuntimeError" && !functions.length && one.texts.some(Boolean);
  if ((native || wrapped) && !one.types.includes(type)) return matchOf(one, "message", { raised });
  const fit = fits(one, raised), filed = fitsFiles(one, raised);
  if (fit === false || filed === false || (one.isImport && functions.length && !raised.inOnnx)) {
    return matchOf(one, "resemblance", { doubt: RULES.ELSEWHERE, raised });
  }
  return matchOf(one, fit && filed ? "symptom" : "message", { raised });
}

// As `Raises.fits`: null if too little of the traceback is there.
function fits({ types, inside, via }, { type, functions, whole }) {
  if (!types.includes(type)) return false;
  if (inside.length && functions.length && !inside.includes(functions.at(-1))) return false;
  if (via.length && !via.some((name) => functions.includes(name))) return whole && functions.length ? false : null;
  return inside.length && !functions.length ? null : true;
}

// As `Raises.fits_files`.
function fitsFiles({ inFile, viaFile }, { frames, whole }) {
  const paths = frames.map((frame) => frame.replaceAll("\\", "/"));
  const has = (parts) => (path) => parts.some((part) => path.includes(part));
  if (inFile.length && paths.length && !has(inFile)(paths.at(-1))) return false;
  if (viaFile.length && !paths.some(has(viaFile))) return whole && paths.length ? false : null;
  return inFile.length && !paths.length ? null : true;
}

function matchPart(one, log) {
  if (log.text.length > 2 * RULES.LONGEST_QUOTE || lengthOf(log.text) > RULES.LONGEST_QUOTE) return null;
  const [raised] = log.exceptions, quoted = raised ? raised.message : log.text, texts = one.texts.join(" ");
  const phrase = longest(phrasesOf([quoted]).flatMap((a) => phrasesOf(one.texts).map((b) => {
    if (b.includes(a)) return a;
    return a.includes(b) && b.length >= RULES.SHORTEST_FRAGMENT ? b : "";
  })));
  if (!phrase || excludes(one, log.text)) return null;
  const theirs = operatorsIn(quoted), ours = operatorsIn(texts);
  if (theirs.length && ours.length && !theirs.some((name) => ours.includes(name))) {
    const doubt = filled(RULES.OTHER_OPERATOR, { ours: ours[0], theirs: theirs[0] });
    return matchOf(one, "resemblance", { doubt, phrase });
  }
  if (raised && (raised.functions.length || !one.types.includes(raised.type))) return null;
  if (log.failed && !(RULES.OMISSION.test(quoted) || texts.includes(quoted))) {
    return matchOf(one, "resemblance", { doubt: RULES.OTHER_WORDS, phrase });
  }
  return matchOf(one, "part", { phrase });
}

const phrasesOf = (texts) => texts
  .flatMap((text) => text.split(RULES.PHRASE_END))
  .map((piece) => piece.replace(/^[ .]+|[ .]+$/g, ""))
  .filter((piece) => wordsOf(piece).length >= RULES.FEWEST_WORDS);

const operatorsIn = (text) =>
  [...allCaptured(RULES.NAMED_OPERATOR, text), ...allCaptured(RULES.CAMEL_CASE, text)].sort();
