// Starts the page: fills in what never changes, and listens to the reader.

// Each arrow key in a closed picker is a pick. Back should undo them all at once.
function listenToPicker(select) {
  let byKey = false;
  let stepping = null;
  select.addEventListener("keydown", () => (byKey = true));
  select.addEventListener("pointerdown", () => (byKey = false));
  select.addEventListener("blur", () => (byKey = stepping = false));
  select.addEventListener("change", () => {
    // A release in the search box would overrule the pickers, so it moves into them.
    const { release } = readSearch(choices.q);
    const changes = { ...(release && { ort: release, q: "" }), [select.id]: select.value };
    if (changes.ort === "") changes.to = "";
    choose(changes, { isStep: !(byKey && stepping === visit) });
    stepping = visit;
  });
}

fill(byId("origin"), h("p", {}, data.origin), data.missing.map((text) => h("p", { class: "alarm" }, text)));
byId("alive-label").append(`Alive on ${latest}`);
byId("alive").parentElement.hidden = !data.columns.includes(latest);
byId("differs").parentElement.hidden = !differing.length;
byId("kind").append(...[...new Set(data.cases.flatMap((item) => item.kinds))].sort().map((kind) => h("option", {}, kind)));
byId("method").append(...Object.entries(METHODS).map(([value, { name }]) => h("option", { value }, name)));
byId("operator").append(...OPERATORS.map((name) => h("option", {}, name)));
byId("runtime").append(...RUNTIMES.map(({ name, title }) => h("option", { value: name }, `${name}: ${title}`)));
byId("runtime").value = runtime.name;
byId("runtimes").hidden = RUNTIMES.length === 1 && !support && runtime.name === "cpu";
byId("to-support").hidden = !support;

byId("runtime").addEventListener("change", () => switchRuntime(byId("runtime").value));
listenToPicker(byId("ort"));
listenToPicker(byId("to"));
byId("search").addEventListener("input", () => choose({ q: byId("search").value }));
for (const name of ["method", "operator", "kind"]) {
  byId(name).addEventListener("change", () => choose({ [name]: byId(name).value }));
}
for (const name of CHECKBOXES) {
  byId(name).addEventListener("change", () => choose({ [name]: byId(name).checked ? "1" : "" }));
}
byId("clear").addEventListener("click", () => {
  choose({ q: "" }, { isStep: true });
  byId("search").focus();
});
addEventListener("click", followLink);
addEventListener("keydown", onKey);
addEventListener("keydown", onTab);
addEventListener("popstate", () => {
  notePlace();
  route();
});
addEventListener("pagehide", remember);
document.addEventListener("visibilitychange", remember);

history.scrollRestoration = "manual";
recall();
route();
