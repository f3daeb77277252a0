// The dialog in which a code is searched for, or built one character at a time.

import { byId, post } from "./server.js";
import { hold, isHeld } from "./typeahead.js";

const dialog = byId("picker");
const query = byId("query");
const choices = byId("choices");
const TYPING_PAUSE_MS = 120;

let kind, finish, pause, notesPause;
let latest = Promise.resolve();

const options = () => [...choices.querySelectorAll("[role=option]")];
const active = () => choices.querySelector("[aria-selected=true]");

// `onPicked` gets a final code. Typing replaces `start`, unless that is a code to complete.
export function pick(wantedKind, title, start, onPicked, { completing = false } = {}) {
  [kind, finish] = [wantedKind, onPicked];
  byId("picker-title").textContent = title;
  choices.replaceChildren();
  activate(null);
  query.value = start;
  dialog.showModal();
  if (completing) return open(start);
  query.select();
  search();
}

function search() {
  clearTimeout(pause);
  pause = null;
  const asked = query.value;
  choices.ariaBusy = "true";
  const request = post(dialog.dataset.address, { kind, query: asked }).then(({ page, problem }) => {
    if (latest !== request || query.value !== asked || !dialog.open) return;
    choices.ariaBusy = "false";
    // The dialog stays open on a failure, since what is typed for it must not be taken for commands.
    const failure = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: problem });
    choices.replaceChildren(...(problem ? [failure] : page.body.children));
    activate(active() ?? options()[0], "center");
  });
  latest = request;
  return request;
}

// Shows the ways on from the start of a code, or a final code's siblings.
function open(code) {
  query.value = code;
  query.focus();
  hold(async () => {
    await search();
    if (!("typed" in (active()?.dataset ?? {}))) query.value = byId("options")?.dataset.prefix || code;
  });
}

function activate(option, block = "nearest") {
  clearTimeout(notesPause);
  byId("notes").replaceChildren();
  if (!option) return;
  active()?.removeAttribute("aria-selected");
  option.ariaSelected = "true";
  option.scrollIntoView({ block });
  query.setAttribute("aria-activedescendant", option.id);
  notesPause = setTimeout(async () => {
    const { page, problem } = await post(`${dialog.dataset.address}/notes`, { kind, code: option.dataset.code });
    if (!problem && option === active()) byId("notes").replaceChildren(...page.body.children);
  }, TYPING_PAUSE_MS);
}

function take(option) {
  if (!option || !dialog.open) return;
  if (!("final" in option.dataset)) return open(option.dataset.code);
  dialog.close();
  finish(option.dataset.code);
}

const move = (step) => activate(options()[options().indexOf(active()) + step] ?? active());
const keys = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  ArrowRight: () => active() && open(active().dataset.code),
  Enter: () => take(active()),
};

export function pickerKey({ key, shiftKey }) {
  if (key === "Escape") return dialog.close(), true;
  const movesCaret = key === "ArrowRight" && query.selectionStart < query.value.length;
  if (document.activeElement !== query || !Object.hasOwn(keys, key) || shiftKey || movesCaret) return false;
  // A quick typist must never take an option of an earlier search.
  if (choices.ariaBusy !== "true") keys[key]();
  else hold(() => (pause ? search() : latest).then(() => choices.ariaBusy === "true" || keys[key]()));
  return true;
}

query.addEventListener("input", () => {
  clearTimeout(pause);
  choices.ariaBusy = "true";
  pause = setTimeout(search, TYPING_PAUSE_MS);
});

dialog.addEventListener("click", ({ target, detail }) => {
  if (isHeld() || detail > 1) return;
  const link = target.closest("[data-open]");
  if (link) open(link.dataset.open);
  else take(target.closest("[role=option]"));
});
