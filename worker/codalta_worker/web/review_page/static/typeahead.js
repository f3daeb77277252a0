// Keys typed while the screen is about to change wait their turn, so each acts on what it would have acted on at leisure.

const NAMED = new Set(["Enter", "Escape", "Backspace", "Delete", "Home", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"]);

const early = [];
let holds = 0;
let handle;

export const isHeld = () => holds > 0;
export const forget = () => early.splice(0);

// Keys wait until `task` has finished.
export async function hold(task) {
  holds += 1;
  document.body.classList.add("waiting");
  try {
    await task();
  } finally {
    holds -= 1;
    while (!holds && early.length) replay(early.shift());
    document.body.classList.toggle("waiting", isHeld());
  }
}

// `handler` returns whether it has used the key.
export function listen(handler) {
  handle = handler;
  document.addEventListener("keydown", (event) => {
    if (isHeld() && canWait(event)) {
      event.preventDefault();
      if (!event.repeat) early.push(event);
    } else if (handle(event)) event.preventDefault();
  });
}

function canWait({ key, ctrlKey, metaKey, altKey }) {
  return ctrlKey || metaKey ? /^[az]$/i.test(key) : !altKey && (key.length === 1 || NAMED.has(key));
}

// The browser does nothing for a key that is played again, so this types it.
function replay(event) {
  if (handle(event)) return;
  const field = document.activeElement;
  // Any other dialog is there to be read first.
  if (!field.matches("dialog input[type=text]")) return document.querySelector("dialog[open]") && forget();
  const { selectionStart: start, selectionEnd: end } = field;
  if (event.ctrlKey || event.metaKey) return event.key.toLowerCase() === "a" && field.select();
  if (event.key === "Backspace") field.setRangeText("", start === end ? Math.max(0, start - 1) : start, end, "end");
  else if (event.key.length === 1) field.setRangeText(event.key, start, end, "end");
  else return;
  field.dispatchEvent(new Event("input"));
}
