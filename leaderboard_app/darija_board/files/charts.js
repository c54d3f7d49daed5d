// Draws each figure in the page's colours, and again when the system changes between light and dark.
(() => {
  const charts = document.querySelectorAll("[data-figure]");

  function draw(chart) {
    const style = getComputedStyle(chart);
    const coloured = (key, value) => {
      const variable = typeof value === "string" && value.match(/^var\((--\w+)\)$/);
      return variable ? style.getPropertyValue(variable[1]).trim() : value;
    };
    const { data, layout } = JSON.parse(chart.dataset.figure, coloured);
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger scrolls the page
    return Plotly.react(chart, data, layout, { displayModeBar: false, responsive: true });
  }

  charts.forEach(async (chart) => {
    await draw(chart);
    chart.on("plotly_click", ({ points }) => points[0].customdata && location.assign(points[0].customdata));
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach(draw));
})();
