// What to try for an error that no case knows. This follows known/first_aid.py.

function firstAid({ log, text, setting, version }) {
  const frames = log.frames.join(" "), error = log.exceptions.at(-1)?.message || log.text;
  const stepWith = (step, values) => step.map((template) => filled(template, values));
  const without = (name) => {
    const dropped = RULES.INTERCHANGED.includes(name.toLowerCase()) ? RULES.INTERCHANGED : [name.toLowerCase()];
    const kept = RULES.WEIGHTED.filter((each) => !dropped.includes(each.toLowerCase()));
    const operator = name[0].toUpperCase() + name.slice(1);
    return stepWith(RULES.LEAVE_OUT, { operator, kept: kept.map((each) => `"${each}"`).join(", ") });
  };
  let found;
  if (!(log.failed || RULES.TROUBLE.test(log.text))) return null;
  const onlyPreProcesses = !(frames || setting.length || RULES.LOADS.test(text)) && RULES.PRE_PROCESSES.test(text);
  if (RULES.INFERENCE_FILE.test(frames) || onlyPreProcesses) return RULES.SKIP_INFERENCE;
  if ((found = RULES.QUANTIZED_OPERATOR.exec(error))) {
    return found[0] === RULES.INDISPENSABLE ? null : without(captured(found));
  }
  if ((found = RULES.OPERATORS_FILE.exec(frames))) return without(captured(found));
  if (setting.includes("float16") && (found = RULES.ANY_OPERATOR.exec(error))) {
    return stepWith(RULES.KEEP_FLOAT32, { operator: captured(found) });
  }
  const calibrates = RULES.CALIBRATION_FILE.test(frames) || !log.exceptions.length;
  if (calibrates && RULES.HISTOGRAMS.test(text) && (setting.includes("static") || !setting.length)) {
    return RULES.USE_MIN_MAX;
  }
  return version && isOlder(version, RULES.RELEASES[0]) ? stepWith(RULES.TOO_OLD, { version }) : null;
}

function measuringStep(log) {
  const steps = [[RULES.SLOW, RULES.TIME_IT], [RULES.INACCURATE, RULES.JUDGE_IT], [RULES.LARGE, RULES.WEIGH_IT]];
  return log.failed ? null : steps.find(([said]) => said.test(log.text))?.[1];
}

function isOlder(version, release) {
  const [[major, minor], [itsMajor, itsMinor]] = [version, release].map((each) => each.split(".").map(Number));
  return major < itsMajor || (major === itsMajor && minor < itsMinor);
}
