// A coder's commands, from the keyboard or the mouse.

import { pick, warmUp } from "./picker.js";
import * as selection from "./selection.js";
import { post, warn, work } from "./server.js";

const byId = (id) => document.getElementById(id);
const list = sessionStorage.getItem("list") ?? "";
const KINDS = { diagnosis: "un diagnóstico", procedure: "un procedimiento" };

// Changes are sent one by one, in order, while the coder goes on.
const unsent = [];
let sending = Promise.resolve();

function send(fields, afterwards = () => {}) {
  warn("");
  unsent.push({ fields, afterwards });
  if (unsent.length === 1) sending = sendAll();
}

async function sendAll() {
  work().ariaBusy = "true";
  while (unsent.length) {
    const { fields, afterwards } = unsent[0];
    const { page, problem } = await post(location.pathname, { ...fields, version: work().dataset.version });
    if (page?.getElementById("work")) show(page.getElementById("work"));
    unsent.shift();
    if (problem) stop(problem, byId(`${fields.kind}-${fields.code}`));
    else afterwards();
  }
  work().ariaBusy = "false";
}

// Whatever is typed next assumes that the change worked, so nothing goes on until the coder has read why it did not.
function stop(problem, line) {
  const dropped = unsent.splice(0).length ? " Tampoco se han guardado los cambios que siguieron." : "";
  document.querySelector("dialog[open]")?.close();
  selection.choose(line);
  byId("refusal-text").textContent = problem + dropped;
  byId("refusal").showModal();
}

function show(fresh) {
  const chosen = selection.chosen()?.id;
  const scrolled = ["report", "codes"].map((id) => [id, byId(id).scrollTop]);
  const wasInText = byId("report").contains(document.activeElement);
  fresh.ariaBusy = "true";
  work().replaceWith(fresh);
  for (const [id, top] of scrolled) byId(id).scrollTop = top;
  selection.choose(byId(chosen) ?? selection.lines()[0], { focus: !wasInText && !document.querySelector("dialog[open]") });
  if (wasInText) selection.moveAmongMentions(0);
}

const isEditable = () => "editable" in work().dataset;
const isInText = () => byId("report").contains(document.activeElement);
const move = (step) => (isInText() ? selection.moveAmongMentions(step) : selection.moveAmongLines(step));

function decide(action, extra = {}, { advance = true } = {}) {
  const line = selection.chosen();
  if (!line || !isEditable()) return;
  if ("incomplete" in line.dataset && action !== "reject") return replace();
  send({ action, kind: line.dataset.kind, code: line.dataset.code, ...extra });
  if (advance) move(1);
}

function replace() {
  const line = selection.chosen();
  if (!line || !isEditable()) return;
  const { kind, code } = line.dataset;
  const completing = "incomplete" in line.dataset;
  // A final code opens among its siblings.
  const start = completing ? code : code.slice(0, kind === "diagnosis" ? 3 : 4);
  pick(kind, `${completing ? "Completar" : "Cambiar"} ${code}`, start, (picked) =>
    send({ action: "replace", kind, code, new_code: picked }, () => selection.choose(byId(`${kind}-${picked}`))),
  );
}

function add(kind) {
  if (!isEditable()) return;
  const { words = "", ...span } = selection.selectedWords() ?? {};
  pick(kind, `Añadir ${KINDS[kind]}`, words.slice(0, 200), (picked) =>
    send({ action: "add", kind, new_code: picked, ...span }, () => selection.choose(byId(`${kind}-${picked}`))),
  );
}

// Runs a command once all is saved, unless saving failed: the coder must see that first.
const whenSaved = (command) => async () => {
  await sending;
  if (!byId("refusal").open) command();
};

function offerSignature() {
  if (!isEditable()) return;
  if (!document.querySelector("[data-blocked]")) return byId("signature").showModal();
  warn(byId("standing").textContent.trim());
  selection.choose(document.querySelector("[data-gap]"));
}

function goToNext() {
  const query = new URLSearchParams(list);
  query.set("after", location.pathname.split("/").pop());
  location.assign(`next?${query}`);
}

// A worker does these, and the page would otherwise show them as done before it has tried.
const awaitOutcome = () => setTimeout(() => location.replace(`${location.pathname}/outcome`));

const commands = {
  accept: () => decide("accept"),
  reject: () => decide("reject"),
  poa: (poa) => decide("poa", { poa }),
  principal: () => decide("principal", {}, { advance: false }),
  replace,
  add,
  sign: whenSaved(offerSignature),
  confirm: () => send({ action: "sign" }, () => document.querySelector("[data-command=next]").focus()),
  reopen: () => send({ action: "reopen" }),
  retry: () => send({ action: "retry" }, awaitOutcome),
  withdraw: () => confirm("¿Retirar esos códigos de la historia clínica?") && send({ action: "withdraw" }, awaitOutcome),
  next: whenSaved(goToNext),
  back: whenSaved(() => byId("back").click()),
  trail: whenSaved(() => byId("trail").showModal()),
  help: () => byId("help").showModal(),
};

const keys = {
  arrowdown: () => move(1),
  arrowup: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  arrowright: () => (isInText() ? move(1) : selection.moveAmongEvidence(1)),
  arrowleft: () => (isInText() ? move(-1) : selection.moveAmongEvidence(-1)),
  t: () => (isInText() ? selection.chosen()?.focus() : selection.moveAmongMentions(0)),
  escape: () => (warn(""), selection.chosen()?.focus()),
  a: commands.accept,
  r: commands.reject,
  c: commands.replace,
  p: commands.principal,
  ...Object.fromEntries([..."sndie"].map((key) => [key, () => commands.poa(key.toUpperCase())])),
  "+": () => add("diagnosis"),
  "*": () => add("procedure"),
  f: commands.sign,
  g: commands.next,
  l: commands.back,
  h: commands.trail,
  "?": commands.help,
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isCharacter = key.length === 1;
  // The report's pane keeps its arrows for scrolling, and Shift keeps them for selecting.
  const isBrowsers = !isCharacter && (event.shiftKey || (event.target === byId("report") && key !== "escape"));
  if (event.target.matches("select")) return;
  if (event.ctrlKey || event.metaKey || event.altKey || isBrowsers || document.querySelector("dialog[open]")) return;
  if (!Object.hasOwn(keys, key) || (isCharacter && !byId("letters").checked)) return;
  event.preventDefault();
  // A key held down must not decide a whole list unseen.
  if (!event.repeat || !isCharacter || "jk".includes(key)) keys[key]();
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-command]");
  if (button) commands[button.dataset.command](button.dataset.value);
  else if (target.closest(".line")) selection.choose(target.closest(".line"));
  else if (target.closest("mark") && getSelection().isCollapsed) selection.chooseByMark(target.closest("mark"));
});

window.addEventListener("beforeunload", (event) => {
  if (unsent.length) event.preventDefault();
});

byId("letters").checked = localStorage.getItem("letters") !== "false";
byId("letters").addEventListener("change", ({ target }) => localStorage.setItem("letters", target.checked));
byId("back").search = list;
selection.choose(selection.lines()[0]);
if (isEditable()) warmUp();
