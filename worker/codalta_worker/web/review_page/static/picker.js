// The dialog in which a code is searched for, or built one character at a time.

import { post, warn } from "./server.js";

const dialog = document.getElementById("picker");
const query = document.getElementById("query");
const choices = document.getElementById("choices");
const TYPING_PAUSE_MS = 120;

let kind, finish, pause;
let latest = Promise.resolve();

const options = () => [...choices.querySelectorAll("[role=option]")];
const active = () => choices.querySelector("[aria-selected=true]");

// `onPicked` gets a final code.
export function pick(wantedKind, title, start, onPicked) {
  [kind, finish] = [wantedKind, onPicked];
  document.getElementById("picker-title").textContent = title;
  choices.replaceChildren();
  query.value = start;
  dialog.showModal();
  search(true);
}

// The first search makes the server read its catalogues.
export async function warmUp() {
  for (const each of ["diagnosis", "procedure"]) await post(dialog.dataset.address, { kind: each });
}

function search(fillIn = false) {
  clearTimeout(pause);
  pause = null;
  const asked = query.value;
  choices.ariaBusy = "true";
  const request = post(dialog.dataset.address, { kind, query: asked }).then(({ page, problem }) => {
    if (latest !== request || query.value !== asked) return;
    choices.ariaBusy = "false";
    choices.replaceChildren(...(problem ? [] : page.body.children));
    if (fillIn) query.value = choices.querySelector("#options")?.dataset.prefix || asked;
    activate(options()[0]);
    warn(problem ?? "");
    if (problem) dialog.close();
  });
  latest = request;
}

function activate(option) {
  if (!option) return;
  active()?.removeAttribute("aria-selected");
  option.ariaSelected = "true";
  option.scrollIntoView({ block: "nearest" });
  query.setAttribute("aria-activedescendant", option.id);
}

function take(option) {
  if (!option || !dialog.open) return;
  if ("final" in option.dataset) {
    dialog.close();
    finish(option.dataset.code);
  } else {
    query.value = option.dataset.code;
    query.focus();
    search(true);
  }
}

query.addEventListener("input", () => {
  clearTimeout(pause);
  choices.ariaBusy = "true";
  pause = setTimeout(search, TYPING_PAUSE_MS);
});

query.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step && event.key !== "Enter") return;
  event.preventDefault();
  // A quick typist must never take an option of an earlier search.
  if (pause) search();
  await latest;
  if (choices.ariaBusy === "true") return;
  if (step) activate(options()[options().indexOf(active()) + step]);
  else take(active());
});

choices.addEventListener("click", ({ target }) => take(target.closest("[role=option]")));
