// The worklist from the keyboard.

const links = [...document.querySelectorAll("tbody a")];

// A document's "back" and "next" follow the list that led to it.
if (document.getElementById("filters")) sessionStorage.setItem("list", location.search);
links[0]?.focus();

document.querySelector("tbody")?.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr").querySelector("a")?.click();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (step) links[links.indexOf(document.activeElement) + step]?.focus();
  else if (event.key === "/") document.getElementById("number").focus();
  else return;
  event.preventDefault();
});
