// The larger picture. Without this script the table still links to the cards.

const dialog = document.querySelector("dialog");

function enlarge(card) {
  const copy = card.firstElementChild.cloneNode(true);
  const picture = copy.querySelector("img");
  // The file holds the image beside its labels; one half is shown at a time, as large as the window allows.
  picture?.style.setProperty("--shape", picture.getAttribute("width") / 2 / picture.getAttribute("height"));
  dialog.querySelector("#enlarged").replaceChildren(copy);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (event.target === dialog) return dialog.close();
  if (event.target.matches("main img")) return enlarge(event.target.closest("article"));
  const link = event.target.closest("#cohort tbody tr")?.querySelector("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault(); // the table keeps its place
  const card = document.getElementById(link.hash.slice(1));
  if (card) enlarge(card);
  else location.assign(link.href);
});
const linked = document.getElementById(location.hash.slice(1));
if (linked?.matches("article")) enlarge(linked);
