// Colours the map that Bokeh draws, and moves it from buttons and keys.
Bokeh.embed.embed_item(report.figure, "map").then((views) => {
  const [view] = views.roots;
  const plot = view.model;
  const points = plot.document.get_model_by_name("points");
  const source = points.data_source;
  const map = document.getElementById("map");
  const ramp = ["#440154", "#482475", "#414487", "#355f8d", "#2a788e", "#21918c", "#22a884", "#44bf70", "#7ad151", "#bddf26", "#e3d418"];
  const entry = (column, code) =>
    column === "confidence"
      ? { name: `${code}%`, color: ramp[Math.round(code / 10)] }
      : (report.groups[column][code] ?? { name: "none", color: "#b3b3b3" });

  const cells = { ...source.data };
  for (const column of Object.keys(cells).filter((name) => name !== "x" && name !== "y")) {
    cells[`${column}_text`] = Array.from(cells[column], (code) => entry(column, code).name);
  }

  // Cells that are singled out are drawn last, over the faded others.
  function paint(column, only) {
    const isOn = (row) => only === undefined || cells[column][row] === only;
    const rows = [...cells.x.keys()].sort((a, b) => isOn(a) - isOn(b));
    const data = Object.fromEntries(Object.entries(cells).map(([name, values]) => [name, rows.map((row) => values[row])]));
    data.color = rows.map((row) => (isOn(row) ? entry(column, cells[column][row]).color : "#e7e9ec"));
    source.data = data;
    points.glyph.fill_color = { field: "color" };
    for (const legend of document.querySelectorAll("[data-legend]")) legend.hidden = legend.dataset.legend !== column;
    for (const button of document.querySelectorAll("[data-code]")) button.ariaPressed = Number(button.dataset.code) === only;
  }

  const chosen = () => document.querySelector("#colour :checked").value;
  document.getElementById("colour").addEventListener("change", () => paint(chosen()));
  for (const button of document.querySelectorAll("[data-code]")) {
    button.addEventListener("click", () => paint(chosen(), button.ariaPressed === "true" ? undefined : Number(button.dataset.code)));
  }

  function move(factor, shifts = [0, 0]) {
    if (!factor) return view.reset();
    [plot.x_range, plot.y_range].forEach((range, axis) => {
      const half = (range.end - range.start) / 2;
      const middle = range.start + half * (1 + shifts[axis] / 4);
      range.setv({ start: middle - half * factor, end: middle + half * factor });
    });
  }
  for (const button of document.querySelectorAll("[data-zoom]")) button.addEventListener("click", () => move(Number(button.dataset.zoom)));
  map.addEventListener("keydown", (event) => {
    const shifts = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (shifts) {
      event.preventDefault();
      move(1, shifts);
    }
  });

  // Bokeh does not redraw for the paper's width, so a copy is printed.
  addEventListener("beforeprint", () => {
    const { canvas } = view.export();
    const copy = Object.assign(document.getElementById("printed-map"), { width: canvas.width, height: canvas.height });
    copy.getContext("2d").drawImage(canvas, 0, 0);
  });
  paint(chosen());
  map.dataset.ready = "";
});
