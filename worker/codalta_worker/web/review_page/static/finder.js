// The dialog in which evidence is chosen by keyboard: type some of its words, then stretch or shrink it.

import { byId } from "./server.js";

const dialog = byId("finder");
const query = byId("words");
const WORD = /[\p{L}\p{N}]/u;
const MOST_FOUND = 200;

let found = [];
let index = 0;
let finish;

// Without case, accents or line breaks, and of the same length, so that offsets hold.
const fold = (text) =>
  text.replace(/[A-ZÀ-ÿ\s]/g, (letter) => (/\s/.test(letter) ? " " : letter.normalize("NFD")[0].toLowerCase()));
const pane = (note) => document.querySelector(`.text[data-note="${note}"]`);

// `onFound` gets the note, and the offsets in code points.
export function find(title, onFound) {
  finish = onFound;
  byId("finder-title").textContent = title;
  query.value = "";
  dialog.showModal();
  search();
}

function search() {
  const wanted = fold(query.value).trim();
  [found, index] = [[], 0];
  for (const { textContent: text, dataset } of wanted ? document.querySelectorAll(".text") : []) {
    const folded = fold(text);
    for (let at = folded.indexOf(wanted); at >= 0 && found.length < MOST_FOUND; at = folded.indexOf(wanted, at + 1)) {
      const startsWord = !WORD.test(text[at - 1] ?? "");
      if (startsWord) found.push({ note: dataset.note, text, start: at, end: skip(text, at + wanted.length, 1, true) });
    }
  }
  show();
}

// Past the letters, or past what lies between words.
function skip(text, at, step, letters) {
  const next = () => text[step > 0 ? at : at - 1];
  while (next() !== undefined && WORD.test(next()) === letters) at += step;
  return at;
}

function stretch(step) {
  const one = found[index];
  if (!one) return;
  const end = skip(one.text, skip(one.text, one.end, step, step < 0), step, step > 0);
  if (end > one.start) one.end = end;
}

function show() {
  const one = found[index];
  const none = query.value.trim() ? "Esas palabras no están en los informes." : "";
  byId("found").textContent = one ? `${index + 1} de ${found.length}: «${one.text.slice(one.start, one.end)}»` : none;
  CSS.highlights?.delete("found");
  if (!one) return;
  const range = new Range();
  range.setStart(...pointAt(pane(one.note), one.start));
  range.setEnd(...pointAt(pane(one.note), one.end));
  CSS.highlights?.set("found", new Highlight(range));
  const [words, report] = [range.getBoundingClientRect(), byId("report").getBoundingClientRect()];
  if (words.top < report.top + 40 || words.bottom > report.bottom) byId("report").scrollBy(0, words.top - report.top - report.height / 3);
}

function pointAt(element, offset) {
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && offset > nodes.currentNode.length) offset -= nodes.currentNode.length;
  return [nodes.currentNode, offset];
}

function take() {
  if (!found[index]) return;
  const { note, text, start, end } = found[index];
  dialog.close();
  finish({ note, start: [...text.slice(0, start)].length, end: [...text.slice(0, end)].length });
}

export function finderKey({ key }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const words = { ArrowRight: 1, ArrowLeft: -1 }[key];
  if (key === "Escape") dialog.close();
  else if (document.activeElement !== query) return false;
  else if (key === "Enter") take();
  else if (step) (index = (index + step + found.length) % (found.length || 1)), show();
  else if (words) stretch(words), show();
  else return false;
  return true;
}

query.addEventListener("input", search);
byId("take-words").addEventListener("click", take);
dialog.addEventListener("close", () => dialog.open || CSS.highlights?.delete("found"));
