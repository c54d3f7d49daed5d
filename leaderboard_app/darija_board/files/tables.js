// Sorting, searching and filtering of the tables that list entries. A row carries its own link, wherever it moves.
(() => {
  const tables = [...document.querySelectorAll("table.sortable")];
  const filters = document.getElementById("filters");
  if (!filters) return;
  const byName = new Intl.Collator("en", { numeric: true, sensitivity: "base" }).compare;
  const more = document.getElementById("more");
  let most = 50; // laying rows out is what takes time, so the rest wait until they are asked for

  function sort(table, rows, heading) {
    const first = heading.querySelector("button").dataset.first;
    const order = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")] ?? first;
    const sign = order === "ascending" ? 1 : -1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const keyed = rows.map((row) => ({ row, value: parseFloat(row.cells[heading.cellIndex].dataset.value) }));
    keyed.sort(
      heading.classList.contains("model")
        ? (a, b) => sign * byName(a.row.dataset.name, b.row.dataset.name)
        : (a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0, // an empty cell comes last
    );
    table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
    filter();
  }

  function filter() {
    const words = filters.querySelector("input").value.toLowerCase().split(/\s+/);
    const chosen = [...filters.querySelectorAll("select")].filter((select) => select.value);
    const matches = ({ dataset }) =>
      words.every((word) => dataset.name.toLowerCase().includes(word)) &&
      chosen.every((select) => dataset[select.dataset.facet].split("|").includes(select.value));
    let [all, matching, shown] = [0, 0, 0];
    for (const table of tables) {
      const rows = [...table.tBodies[0].rows];
      const found = rows.filter(matches);
      const kept = new Set(found.slice(0, most));
      for (const row of rows) row.toggleAttribute("hidden", !kept.has(row));
      table.closest("[data-filtered]")?.toggleAttribute("hidden", !kept.size);
      [all, matching, shown] = [all + rows.length, matching + found.length, shown + kept.size];
    }
    const count = shown ? `${shown} of ${all} entries` : "No entry matches. Clear the search or a filter.";
    document.getElementById("shown").textContent = shown < all ? count : "";
    more.hidden = shown === matching;
    more.textContent = `Show all ${matching}`;
  }

  for (const table of tables) {
    const rows = [...table.tBodies[0].rows]; // ties keep this order
    table.addEventListener("click", ({ target }) => {
      if (target.closest("thead button")) sort(table, rows, target.closest("th"));
      else if (!target.closest("a") && getSelection().isCollapsed) target.closest("tbody tr")?.querySelector("a").click();
    });
  }
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    most = Infinity;
    filter();
  });
  addEventListener("pageshow", filter); // going back restores the controls
  filter();
})();
