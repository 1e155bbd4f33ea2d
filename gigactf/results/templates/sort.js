// Sorting the table, over all pages of the cohort.

const table = document.querySelector("#cohort");
const { root, allRows } = table.dataset;

// A row is its link and its cells, and a cell is its text, its value and whether it is alarming.
let rows = null;
function everyRow() {
  if (!allRows) return JSON.parse(document.querySelector("#rows").textContent);
  // A cohort of several pages keeps them in a file, which a page on disk can load only as a script.
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: root + allRows, onerror: reject });
    script.onload = () => resolve(window.cohortRows);
    document.head.append(script);
  });
}

function rowElement([link, cells]) {
  const row = document.createElement("tr");
  for (const [text, , alarming] of cells) {
    Object.assign(row.insertCell(), { textContent: text, className: alarming ? "alarm" : "" });
  }
  const name = row.cells[0];
  name.replaceChildren(Object.assign(document.createElement("a"), { href: root + link, textContent: name.textContent }));
  return row;
}

const collator = new Intl.Collator("en", { numeric: true });
const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);

async function sortBy(heading) {
  const caption = document.querySelector("#shown");
  try {
    rows ??= await everyRow();
  } catch {
    caption.textContent = `To sort, keep this page beside ${allRows}.`;
    return;
  }
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const value = (row) => row[1][heading.dataset.column][1];
  rows.sort((a, b) => (value(a) === null) - (value(b) === null) || sign * compare(value(a), value(b)));
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const shown = rows.slice(0, Number(table.dataset.pageSize));
  table.tBodies[0].replaceChildren(...shown.map(rowElement));
  if (allRows) caption.textContent = `The first ${shown.length} of ${rows.length.toLocaleString("en")} in this order.`;
}

for (const heading of table.querySelectorAll("[data-column]")) heading.onclick = () => sortBy(heading);
