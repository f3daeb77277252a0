// Which code is chosen, and which of its words are lit.

const all = (selector) => [...document.querySelectorAll(selector)];
const placesOf = (mark) => mark.dataset.places.split(" ");
const lineOf = (place) => document.getElementById(place.split(":")[0]);

let currentPlace = null;

export const lines = () => all(".line");
export const chosen = () => document.querySelector(".line[aria-current]");
export const place = () => currentPlace;
export const isInText = () => document.getElementById("report").contains(document.activeElement);

export function choose(line, { place = null, focus = true } = {}) {
  if (!line) return;
  for (const other of lines()) {
    other.removeAttribute("aria-current");
    other.tabIndex = -1;
  }
  line.setAttribute("aria-current", "true");
  line.tabIndex = 0;
  if (focus) line.focus({ preventScroll: true });
  line.scrollIntoView({ block: "nearest" });

  currentPlace = place?.startsWith(`${line.id}:`) && places().includes(place) ? place : `${line.id}:0`;
  for (const quote of line.querySelectorAll(".quote")) quote.classList.toggle("current", quote.dataset.place === currentPlace);
  for (const mark of all("mark")) {
    mark.classList.toggle("lit", placesOf(mark).some((each) => each.startsWith(`${line.id}:`)));
    mark.classList.toggle("current", placesOf(mark).includes(currentPlace));
  }
  if (focus) document.querySelector("mark.current")?.scrollIntoView({ block: "nearest" });
}

export function moveAmongLines(step) {
  choose(lines()[lines().indexOf(chosen()) + step]);
}

// Round to the start, if none follows. Returns whether there is one.
export function moveToQuestion() {
  const at = lines().indexOf(chosen()) + 1;
  const next = [...lines().slice(at), ...lines().slice(0, at)].find((line) => "question" in line.dataset);
  choose(next);
  return Boolean(next);
}

export function moveAmongEvidence(step) {
  const own = places().filter((place) => lineOf(place) === chosen());
  if (own.length) choose(chosen(), { place: own.at((own.indexOf(currentPlace) + step) % own.length) });
}

// In the order of the text, so that mentions which overlap are each reached.
export function moveAmongMentions(step) {
  const place = places()[Math.max(0, places().indexOf(currentPlace) + step)];
  if (!place) return;
  choose(lineOf(place), { place, focus: false });
  focusOn(document.querySelector("mark.current"));
}

// Only for as long as it has the focus: a drag cannot start on the first letter of a focusable element.
function focusOn(mark) {
  mark.tabIndex = -1;
  mark.focus();
  mark.onblur = mark.onpointerdown = () => mark.removeAttribute("tabindex");
}

// Clicking again goes on to the next code that rests on the same words.
export function chooseByMark(mark) {
  const own = placesOf(mark);
  const place = own[(own.indexOf(currentPlace) + 1) % own.length];
  choose(lineOf(place), { place, focus: false });
  focusOn(mark);
}

// The server counts code points, and the browser UTF-16 units.
export function selectedWords() {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const text = all(".text").find((each) => range.intersectsNode(each));
  if (!text) return null;
  const before = new Range();
  const offset = (node, within) => {
    before.selectNodeContents(text);
    if (before.comparePoint(node, within) < 0) return 0;
    if (before.comparePoint(node, within) === 0) before.setEnd(node, within);
    return [...before.toString()].length;
  };
  const start = offset(range.startContainer, range.startOffset);
  const end = offset(range.endContainer, range.endOffset);
  const words = [...text.textContent].slice(start, end).join("");
  if (!words.trim()) return null;
  const leading = words.length - words.trimStart().length;
  const trailing = words.length - words.trimEnd().length;
  return { note: text.dataset.note, start: start + leading, end: end - trailing, words: words.trim() };
}

function places() {
  return [...new Set(all("mark").flatMap(placesOf))];
}
