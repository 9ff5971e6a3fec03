"use strict";

// A longer table starts folded. The style has the same number.
const foldedRows = 10;
const collator = new Intl.Collator("en", {numeric: true});

function button(text, onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.textContent = text;
  element.addEventListener("click", onClick);
  return element;
}

// The first press puts the largest number first, or the first name in the alphabet. The next one turns the order round.
function sortBy(table, heading) {
  const numeric = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of heading.parentElement.cells) {
    other.removeAttribute("aria-sort");
  }
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = (a, b) => numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
  const body = table.tBodies[0], column = heading.cellIndex;
  body.append(...[...body.rows].sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column])));
}

function fold(table) {
  const toggle = button("", () => {
    flip();
    if (table.classList.contains("folded")) {
      toggle.scrollIntoView({block: "nearest"});
    }
  });
  function flip() {
    const folded = table.classList.toggle("folded");
    toggle.textContent = folded ? `Show all ${table.tBodies[0].rows.length} rows` : `Show only ${foldedRows} rows`;
    toggle.setAttribute("aria-expanded", !folded);
  }
  toggle.className = "fold";
  flip();
  table.after(toggle);
}

for (const table of document.querySelectorAll("table")) {
  const rows = table.tBodies[0].rows.length;
  if (rows > 1) {
    table.classList.add("sortable");
    for (const heading of table.tHead.rows[0].cells) {
      heading.replaceChildren(button(heading.textContent, () => sortBy(table, heading)));
    }
  }
  if (rows > foldedRows) {
    fold(table);
  }
}
