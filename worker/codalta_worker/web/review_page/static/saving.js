// Changes are sent one by one, in order, while the coder goes on.

import * as selection from "./selection.js";
import { byId, post, warn, work } from "./server.js";
import { forget, hold } from "./typeahead.js";

const unsent = [];
let sending = Promise.resolve();

// Resolves once all is saved or refused.
export function send(fields, afterwards = () => {}) {
  warn("");
  unsent.push({ fields, afterwards });
  if (unsent.length === 1) sending = sendAll();
  return sending;
}

// For a command that reads the saved state or rearranges the lines. If saving failed, the coder must see that first.
export const whenSaved =
  (command) =>
  (...values) =>
    hold(async () => {
      if (unsent.length) await sending;
      if (!byId("refusal").open) await command(...values);
    });

async function sendAll() {
  work().ariaBusy = "true";
  while (unsent.length) {
    const { fields, afterwards } = unsent[0];
    const { page, problem } = await post(location.pathname, { ...fields, version: work().dataset.version });
    if (page?.getElementById("work")) show(page);
    unsent.shift();
    if (problem) stop(problem, byId(`${fields.kind}-${fields.code}`));
    else afterwards();
  }
  work().ariaBusy = "false";
}

// Whatever is typed next assumes that the change worked, so nothing goes on until the coder has read why it did not.
function stop(problem, line) {
  const dropped = unsent.splice(0).length + forget().length ? " Tampoco se ha guardado lo que tecleó después." : "";
  document.querySelector("dialog[open]")?.close();
  selection.choose(line);
  byId("refusal-text").textContent = problem + dropped;
  byId("refusal").showModal();
}

function show(page) {
  const [chosen, place] = [selection.chosen(), selection.place()];
  const index = selection.lines().indexOf(chosen);
  const scrolled = ["report", "codes"].map((id) => [id, byId(id).scrollTop]);
  const [wasInText, focus] = [selection.isInText(), !document.querySelector("dialog[open]")];
  const [fresh, folded] = [page.getElementById("work"), document.querySelectorAll("#work details:not([open])")];
  fresh.ariaBusy = "true";
  byId("facts").replaceWith(page.getElementById("facts"));
  work().replaceWith(fresh);
  for (const { id } of folded) byId(id)?.removeAttribute("open");
  for (const [id, top] of scrolled) byId(id).scrollTop = top;
  const lines = selection.lines();
  selection.choose(byId(chosen?.id) ?? lines[Math.max(0, Math.min(index, lines.length - 1))], { place, focus: focus && !wasInText });
  if (wasInText && focus) selection.moveAmongMentions(0);
}

window.addEventListener("beforeunload", (event) => {
  if (unsent.length) event.preventDefault();
});
