// A coder's commands, from the keyboard or the mouse.

import { find, finderKey } from "./finder.js";
import { pick, pickerKey } from "./picker.js";
import { send, whenSaved } from "./saving.js";
import * as selection from "./selection.js";
import { byId, post, warn, work } from "./server.js";
import { isHeld, listen } from "./typeahead.js";

const list = sessionStorage.getItem("list") ?? "";
const KINDS = { diagnosis: "un diagnóstico", procedure: "un procedimiento" };

const { isInText } = selection;
const isEditable = () => "editable" in work().dataset;
const isSigned = () => Boolean(document.querySelector("[data-command=reopen]"));
const move = (step) => (isInText() ? selection.moveAmongMentions(step) : selection.moveAmongLines(step));
const named = ({ dataset: { kind, code } }) => ({ kind, code });
const settle = whenSaved(send);

function mayEdit() {
  if (!isEditable()) warn(isSigned() ? "Está firmado: pulse Reabrir (O) para cambiarlo." : "Ahora no se puede cambiar.", "warn");
  return isEditable();
}

// A command on the chosen line. None chooses another line by itself, so a second press lands where the first did.
const onLine = (command) => (value) => mayEdit() && selection.chosen() && command(selection.chosen(), value);
const onSavedLine = (command) => whenSaved(onLine(command));

const decide = (action) =>
  onLine((line, poa) => {
    if ("incomplete" in line.dataset && action !== "reject") return replace(line);
    const rearranges = action === "principal" || line.matches(".excluded");
    (rearranges ? settle : send)({ action, ...named(line), ...(poa && { poa }) });
  });

function replace(line) {
  const { kind, code } = named(line);
  const completing = "incomplete" in line.dataset;
  const onPicked = (picked) => picked === code || sendCode({ action: "replace", kind, code, new_code: picked });
  pick(kind, `${completing ? "Completar" : "Cambiar"} ${code}`, code, onPicked, { completing });
}

function add(kind) {
  const { words = "", ...span } = selection.selectedWords() ?? {};
  const onPicked = (picked) => sendCode({ action: "add", kind, new_code: picked, ...span });
  pick(kind, `Añadir ${KINDS[kind]}`, words.slice(0, 200), onPicked);
}

const sendCode = (fields) => settle(fields, () => selection.choose(byId(`${fields.kind}-${fields.new_code}`)));

function quote(line) {
  const showLast = () => selection.choose(byId(line.id), { place: byId(line.id).querySelector(".quote:last-of-type")?.dataset.place });
  const onFound = ({ note, start, end }) => settle({ action: "quote", ...named(line), note, start, end }, showLast);
  const words = selection.selectedWords();
  if (words) onFound(words);
  else find(`Evidencia de ${line.dataset.code}`, onFound);
}

const unquote = (line, number = selection.place().split(":")[1]) => send({ action: "unquote", ...named(line), number });
const repeat = (line, step) => send({ action: "times", ...named(line), number: Number(line.dataset.times) + Number(step) });

function reorder(line, where) {
  const [position, times] = [Number(line.dataset.position ?? 0), Number(line.dataset.times)];
  return send({ action: "move", ...named(line), number: { first: 1, up: position - 1, down: position + times }[where] });
}

function undo() {
  const { undo: line, ownSignature, reopened } = work().dataset;
  if (ownSignature !== undefined) return send({ action: "undo" }, () => warn("Firma deshecha.", "info"));
  // Only a new signature undoes a reopening.
  if (reopened !== undefined) return offerSignature();
  const button = !isEditable() && !isSigned() && document.querySelector("[data-undoes]");
  if (button) return commands[button.dataset.command]();
  if (!mayEdit()) return;
  if (!line) return warn("No queda nada que deshacer.", "warn");
  return send({ action: "undo" }, () => {
    selection.choose(byId(line));
    warn(`Deshecho el último cambio, en ${line.split("-")[1]}.`, "info");
  });
}

function offerSignature() {
  if (!mayEdit()) return;
  const blocked = document.querySelector("[data-blocked]");
  if (!blocked) return warn(""), byId("signature").showModal();
  warn(byId("standing").textContent.trim());
  selection.choose(byId(blocked.dataset.blocked));
}

function sign() {
  const doubts = [...byId("signature").querySelectorAll("[name=override]")];
  const open = doubts.find((box) => !box.checked);
  if (open) return (byId("unconfirmed").hidden = false), open.focus();
  byId("signature").close();
  const overrides = doubts.map((box) => box.value).join(" ");
  settle({ action: "sign", overrides }, () => document.querySelector("[data-command=next]").focus());
}

async function showTrail() {
  const { page, problem } = await post(`${location.pathname}/trail`, {});
  if (problem) return warn(problem);
  byId("entries").replaceChildren(...page.body.children);
  byId("trail").showModal();
}

function goToNext() {
  const query = new URLSearchParams(list);
  query.set("after", location.pathname.split("/").pop());
  location.assign(`next?${query}`);
}

// A worker does these, and the page would otherwise show them as done before it has tried.
const awaitOutcome = () => setTimeout(() => location.replace(`${location.pathname}/outcome`));

const commands = {
  accept: decide("accept"),
  reject: decide("reject"),
  poa: decide("poa"),
  principal: decide("principal"),
  replace: onLine(replace),
  add: (kind) => mayEdit() && add(kind),
  quote: onLine(quote),
  unquote: onSavedLine(unquote),
  repeat: onSavedLine(repeat),
  reorder: onSavedLine(reorder),
  undo: whenSaved(undo),
  question: whenSaved(() => selection.moveToQuestion() || warn("No queda ningún código con dudas.", "info")),
  sign: whenSaved(offerSignature),
  confirm: sign,
  reopen: whenSaved(() => isSigned() && send({ action: "reopen" })),
  retry: () => send({ action: "retry" }, awaitOutcome),
  withdraw: () => send({ action: "withdraw" }, awaitOutcome),
  restore: () => send({ action: "restore" }, awaitOutcome),
  next: whenSaved(goToNext),
  back: whenSaved(() => byId("back").click()),
  trail: whenSaved(showTrail),
  help: () => byId("help").showModal(),
};

const keys = {
  arrowdown: () => move(1),
  arrowup: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  arrowright: () => (isInText() ? move(1) : selection.moveAmongEvidence(1)),
  arrowleft: () => (isInText() ? move(-1) : selection.moveAmongEvidence(-1)),
  "shift+arrowup": () => commands.reorder("up"),
  "shift+arrowdown": () => commands.reorder("down"),
  "shift+home": () => commands.reorder("first"),
  " ": commands.question,
  t: () => (isInText() ? selection.chosen()?.focus() : selection.moveAmongMentions(0)),
  escape: () => (warn(""), selection.chosen()?.focus()),
  a: commands.accept,
  r: commands.reject,
  c: commands.replace,
  p: commands.principal,
  ...Object.fromEntries([..."sndie"].map((key) => [key, () => commands.poa(key.toUpperCase())])),
  "+": () => commands.add("diagnosis"),
  "*": () => commands.add("procedure"),
  v: commands.quote,
  x: commands.unquote,
  m: () => commands.repeat(1),
  "-": () => commands.repeat(-1),
  z: commands.undo,
  "ctrl+z": commands.undo,
  o: commands.reopen,
  f: commands.sign,
  g: commands.next,
  l: commands.back,
  h: commands.trail,
  "?": commands.help,
};

function pageKey(event) {
  const isCharacter = event.key.length === 1;
  const modifier = event.ctrlKey || event.metaKey ? "ctrl+" : event.shiftKey && !isCharacter ? "shift+" : "";
  const key = modifier + event.key.toLowerCase();
  if (event.altKey || !Object.hasOwn(keys, key) || isBrowsers(key)) return false;
  if (isCharacter && !modifier && !byId("letters").checked) return false;
  // A key held down must not decide or undo a whole list unseen.
  if (!event.repeat || !isCharacter || "jk".includes(key)) keys[key]();
  return true;
}

// Fields keep their keys, and buttons the space. The text keeps Shift for selecting, and its pane the arrows.
function isBrowsers(key) {
  const focused = document.activeElement;
  if (focused.matches("input, select, textarea") || focused.closest(".notices form")) return true;
  if (key === " ") return focused.matches("button, summary, #report");
  return key.startsWith("shift+") ? isInText() : key.startsWith("arrow") && focused === byId("report");
}

listen((event) => {
  const dialog = document.querySelector("dialog[open]");
  return dialog ? { picker: pickerKey, finder: finderKey }[dialog.id]?.(event) : pageKey(event);
});

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("[data-command]");
  // By the second click of a double one, something else may lie under the pointer.
  const isStray = detail > 1 && !target.closest("mark") && button?.dataset.command !== "undo";
  if (isHeld() || isStray) return;
  if (button) commands[button.dataset.command](button.dataset.value);
  else if (target.closest(".line")) selection.choose(target.closest(".line"), { place: target.closest(".quote")?.dataset.place });
  else if (target.closest("mark") && getSelection().isCollapsed) selection.chooseByMark(target.closest("mark"));
});

byId("letters").checked = localStorage.getItem("letters") !== "false";
byId("letters").addEventListener("change", ({ target }) => localStorage.setItem("letters", target.checked));
byId("back").search = list;
selection.choose(selection.lines()[0]);
// What an amendment changed comes before the first code's words.
document.querySelector(".changes")?.scrollIntoView();
