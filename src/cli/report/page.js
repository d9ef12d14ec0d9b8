"use strict";
// More panels than this stay folded when they match, and more matches than this go unmarked.
const MOST_UNFOLDED = 5, MOST_MARKED = 5000;

const [filter, exceptions, count] = ["filter", "exceptions", "count"].map(id => document.getElementById(id));
const main = document.querySelector("main");
const panels = Array.from(main.children, element => ({
  element,
  name: element.querySelector("b").textContent.toLowerCase(),
  text: element.textContent.toLowerCase(),
  hasException: element.querySelector(".repaired, .refused") !== null,
  startsOpen: element.open,
}));
const query = () => filter.value.trim().toLowerCase();

// The function of that very name comes first, then those whose names hold the query, then those that mention it.
function applyFilter() {
  const wanted = query(), isFiltered = wanted !== "" || exceptions.checked;
  const shown = new Set(panels.filter(panel => panel.text.includes(wanted) && (panel.hasException || !exceptions.checked)));
  for (const panel of panels) {
    const { element, name } = panel;
    element.hidden = !shown.has(panel);
    element.style.order = wanted === "" ? "" : name === wanted ? 0 : name.includes(wanted) ? 1 : 2;
    element.open = isFiltered ? !element.hidden && (shown.size <= MOST_UNFOLDED || name === wanted) : panel.startsOpen;
  }
  main.classList.toggle("exceptions", exceptions.checked);
  count.value = isFiltered ? `${shown.size} of ${panels.length} shown` : "";
  markMatches();
}

function markMatches() {
  if (!CSS.highlights) return;
  const wanted = query(), marks = new Highlight();
  for (const element of wanted ? main.querySelectorAll("details[open]") : []) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    for (let node; marks.size < MOST_MARKED && (node = texts.nextNode()); ) {
      const text = node.data.toLowerCase();
      for (let at = text.indexOf(wanted); at >= 0 && marks.size < MOST_MARKED; at = text.indexOf(wanted, at + wanted.length)) {
        marks.add(new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + wanted.length }));
      }
    }
  }
  CSS.highlights.set("found", marks);
}

function toggleFacts(event) {
  const row = event.target.closest("[data-facts]");
  if (!row) return;
  if (row.nextElementSibling?.matches("dl")) row.nextElementSibling.remove();
  else row.after(document.getElementById(`facts${row.dataset.facts}`).content.cloneNode(true));
}

function filterByAddress() {
  filter.value = decodeURIComponent(location.hash.slice(1));
  applyFilter();
}

filter.addEventListener("input", applyFilter);
exceptions.addEventListener("change", applyFilter);
main.addEventListener("toggle", event => event.target.open && markMatches(), true);
main.addEventListener("click", event => getSelection().isCollapsed && toggleFacts(event));
main.addEventListener("keydown", event => event.key === "Enter" && toggleFacts(event));
addEventListener("hashchange", filterByAddress);
if (location.hash) filterByAddress();
