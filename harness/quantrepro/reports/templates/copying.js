// Commands and code, with a button that copies them.

async function copy(source, pressed) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A page that is served without HTTPS has no clipboard, and can only copy what is selected.
    getSelection().selectAllChildren(source);
    copied = document.execCommand("copy");
  }
  const said = copied ? "Copied" : "Selected: press Ctrl+C";
  pressed.dataset.said = byId("announcement").textContent = said;
  setTimeout(() => {
    delete pressed.dataset.said;
    byId("announcement").textContent = "";
  }, 2500);
}

function copyButton(source) {
  const name = `Copy ${source.textContent.split("\n")[0]}`;
  const click = (event) => copy(source, event.currentTarget);
  return h("button", { type: "button", class: "copy", title: "Copy", "aria-label": name, click });
}

function copyable(text) {
  const block = h("pre", {}, text);
  return h("div", { class: "copyable" }, block, copyButton(block));
}

// Advice, in which an argument or a call can be copied. A bare name needs no button.
const copyableProse = (text) => prose(text, (code) => {
  const element = h("code", {}, code.replace(/\s+/g, " "));
  return /[=( ]/.test(code) ? h("span", { class: "snippet" }, element, copyButton(element)) : element;
});
