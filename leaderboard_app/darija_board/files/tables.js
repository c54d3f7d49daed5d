// Sorting, searching and filtering of the tables that list entries. A row carries its own link, wherever it moves.
(() => {
  const tables = [...document.querySelectorAll("table.sortable")];
  const filters = document.getElementById("filters");
  if (!filters) return;
  const byName = new Intl.Collator("en", { numeric: true, sensitivity: "base" }).compare;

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
  }

  function filter() {
    const words = filters.querySelector("input").value.toLowerCase().split(/\s+/);
    const chosen = [...filters.querySelectorAll("select")].filter((select) => select.value);
    const rows = tables.flatMap((table) => [...table.tBodies[0].rows]);
    for (const row of rows) {
      const named = words.every((word) => row.dataset.name.toLowerCase().includes(word));
      row.hidden = !named || !chosen.every((one) => row.dataset[one.dataset.facet].split("|").includes(one.value));
    }
    for (const section of document.querySelectorAll("[data-filtered]")) {
      section.hidden = !section.querySelector("tbody tr:not([hidden])");
    }
    const shown = rows.filter((row) => !row.hidden).length;
    const count = shown ? `${shown} of ${rows.length} entries` : "No entry matches. Clear the search or a filter.";
    document.getElementById("shown").textContent = shown < rows.length ? count : "";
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
  addEventListener("pageshow", filter); // going back restores the controls
})();
