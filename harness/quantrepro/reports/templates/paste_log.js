// A pasted log, as the exceptions in it and its other text. This follows inputs/log.py.

const squeezed = (text) => wordsOf(text.toLowerCase()).join("").replace(/["`]/g, "'");

function parseLog(text) {
  const kept = [], exceptions = [];
  let frames = [], functions = [], own = [], whole = false, wrapped = 0, found;
  for (const line of linesOf(text)) {
    if (line.includes(RULES.TRACEBACK_START)) {
      [functions, own, whole, wrapped] = [[], [], true, 0];
    } else if (line.includes(" in ") && (found = RULES.FRAME.exec(line))) {
      functions.push(captured(found));
      frames = [...frames, line].slice(-RULES.FRAMES_KEPT);
      own.push(line);
      wrapped = 0;
    } else if (!RULES.SOURCE.test(line)) {
      kept.push(line);
      whole &&= !RULES.SHORTENED.test(line);
      if ((found = RULES.EXCEPTION.exec(line))) {
        const firstLine = line.slice(found.index + found[0].length);
        const inOnnx = RULES.IN_ONNX.test(own.at(-1) ?? "");
        exceptions.push({ type: captured(found), firstLine, functions, whole, frames: own, inOnnx, more: "" });
        [functions, own, whole, wrapped] = [[], [], false, RULES.MOST_WRAPPED];
      } else if (wrapped && wordsOf(line).length) {
        exceptions.at(-1).more += ` ${line}`;
        wrapped -= 1;
      } else {
        wrapped = 0;
      }
    }
  }
  return logOf(wordsOf(kept.join(" ")).join(" "), exceptions, frames, whole || functions.length > 0);
}

function logOf(text, exceptions, frames, cutShort) {
  const distinct = new Map();
  for (const raised of [...exceptions].reverse()) {
    raised.message = wordsOf(raised.firstLine + raised.more).join(" ");
    raised.squeezed = squeezed(raised.message);
    distinct.set([raised.type, raised.squeezed, ...raised.functions].join(" "), raised);
  }
  return {
    text, exceptions, frames, cutShort,
    squeezed: squeezed(text),
    distinctExceptions: [...distinct.values()],
    killed: !exceptions.length && RULES.KILLED.test(text),
    failed: exceptions.some((raised) => raised.type !== "Warned") || cutShort || RULES.FAILED.test(text),
  };
}

function* linesOf(text) {
  text = text.replaceAll("\0", "").replace(everywhere(RULES.COLOUR), "");
  text = withoutEntities(text.replace(everywhere(RULES.CONTROL), ""));
  for (const [typeset, plain] of Object.entries(RULES.TYPESET)) text = text.replaceAll(typeset, plain);
  for (const stored of text.split(/\r\n|[\n\r\v\f\x85\u2028\u2029]/)) {
    const escaped = stored.includes("\\") && RULES.IN_A_STRING.test(stored);
    for (let line of escaped ? unescaped(stored).split("\n") : [stored]) {
      line = line.replace(RULES.MARGIN, "");
      const joined = line.includes(RULES.TRACEBACK_START) || line.includes(", line ");
      yield* joined ? splitAt(RULES.RUN_TOGETHER, line) : [line];
    }
  }
}

// `split` would add what the pattern's groups hold.
const splitAt = (pattern, line) => line.replace(everywhere(pattern), "\n").split("\n");

const unescaped = (line) => line.replace(everywhere(RULES.ESCAPE), (escape) => (
  escape.length > 2 ? String.fromCharCode(parseInt(escape.slice(2), 16)) : RULES.ESCAPED[escape[1]] ?? escape[1]
));

// The browser knows HTML's entities, such as &quot; or &#39;. It is given nothing but those.
function withoutEntities(text) {
  const decoder = document.createElement("textarea"), decoded = new Map();
  return text.replace(/&#?\w{1,32};?/g, (entity) => {
    if (!decoded.has(entity)) {
      decoder.innerHTML = entity;
      decoded.set(entity, decoder.textContent);
    }
    return decoded.get(entity);
  });
}
