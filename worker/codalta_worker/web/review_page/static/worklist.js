// The worklist from the keyboard.

const links = [...document.querySelectorAll("tbody a")];

// A document's "back" and "next" follow the list that led to it.
if (document.getElementById("filters")) sessionStorage.setItem("list", location.search);
// Back from a document, the coder is where they were.
(links.find((link) => link.pathname === sessionStorage.getItem("opened")) ?? links[0])?.focus();
for (const link of links) link.addEventListener("click", () => sessionStorage.setItem("opened", link.pathname));

document.querySelector("tbody")?.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr").querySelector("a")?.click();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  const tray = document.querySelectorAll(".tabs a")[event.key - 1];
  if (step) links[links.indexOf(document.activeElement) + step]?.focus();
  else if (event.key === "/") document.getElementById("number").focus();
  else if (event.key.toLowerCase() === "f") document.querySelector("#filters [name=since]")?.focus();
  else if (tray) tray.click();
  else return;
  event.preventDefault();
});
