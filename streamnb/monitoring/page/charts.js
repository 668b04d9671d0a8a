// Charts, drawn at the size of the box that holds them.

const scale = (from, to, start, end) => (value) =>
  start + ((value - from) / (to - from || 1)) * (end - start);

/** A line with the area under it. A point whose value is null leaves a gap. */
function trace(points, x, y, floor) {
  const runs = [[]];
  for (const [time, value] of points) {
    if (value === null) runs.push([]);
    else runs.at(-1).push([x(time).toFixed(1), y(value).toFixed(1)]);
  }
  return runs.filter((run) => run.length).flatMap((run) => [
    svg("path", { class: "area", d: `M${run[0][0]},${floor}L${run.join("L")}V${floor}Z` }),
    svg("path", { class: "trace", d: `M${run[0]}L${run.join("L")}` }),
  ]);
}

function drawSpark(box, points) {
  const { clientWidth: width, clientHeight: height } = box;
  box.classList.toggle("flat", !points.some(([, value]) => value));
  if (points.length < 2) return box.replaceChildren();
  const x = scale(points[0][0], points.at(-1)[0], 0, width);
  const y = scale(0, Math.max(...points.map(([, value]) => value)), height - 3, 3);
  box.replaceChildren(svg("svg", { width, height, "aria-hidden": true }, trace(points, x, y, height)));
}

function drawAccuracy(box, curve, drifts, now) {
  const [width, height, left, top] = [box.clientWidth, 204, 38, 20];
  const floor = height - 24;
  const start = Math.min(curve[0][0], now - 10);
  const worst = Math.min(...curve.map(([, accuracy]) => accuracy));
  const step = [0.01, 0.02, 0.05, 0.1, 0.25].find((size) => 1 - 4 * size <= worst);
  const x = scale(start, now, left, width - 4);
  const y = scale(1 - 4 * step, 1, floor, top);
  const levels = [0, 1, 2, 3, 4].map((n) => 1 - n * step).flatMap((level) => [
    svg("line", { class: "rule", x1: left, x2: width, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, n) => {
    const time = start + (n * (now - start)) / 2;
    return svg("text", { x: x(time), y: height - 7, "text-anchor": anchor }, clock(time));
  });
  let named = -Infinity;
  const marks = drifts.filter(({ time }) => time >= start).map(({ time }) => {
    const at = x(time);
    const hasRoom = at - named > 36;
    if (hasRoom) named = at;
    return svg("g", { class: "drift" },
      svg("line", { x1: at, x2: at, y1: top - 3, y2: floor }),
      hasRoom && svg("text", { x: at, y: top - 7, "text-anchor": "middle" }, "drift"));
  });
  const label = `Accuracy since ${clock(start)}: at worst ${percent(worst, 1)}`;
  box.replaceChildren(svg("svg", { width, height, role: "img", "aria-label": label },
    levels, times, trace(curve, x, y, floor), marks,
    svg("circle", { cx: x(curve.at(-1)[0]), cy: y(curve.at(-1)[1]), r: 3.5, fill: "currentColor" })));
}

/** A row of a `.bars` grid. `share` is of the track's width, and negative for evidence against. */
function bar(name, share, value, mark) {
  const width = portion(Math.abs(share));
  const track = html("div", { class: "track" },
    html("div", { class: share < 0 ? "fill against" : "fill", style: { width } }),
    mark !== undefined && html("div", { class: "mark", style: { left: portion(mark) } }));
  return [clipped("span", name), track, html("span", { class: "value" }, value)];
}

const bars = (rows, otherwise) => (rows.length ? html("div", { class: "bars" }, ...rows) : empty(otherwise));

/** Where the columns are too narrow for the names, they go by the numbers of the rows. */
function confusionTable({ classes, cells }, width) {
  const names = cells.map((_, at) => classes[at] ?? "others");
  const longest = 7.5 * Math.max(...names.map((name) => name.length));
  const numbered = longest > Math.min((width - 80) / (names.length + 1), 76);
  const sum = (counts) => counts.reduce((a, b) => a + b);
  const head = (scope, name) => html("th", { scope }, html("div", { title: name }, name));
  // Among the other classes a prediction on the diagonal need not be right.
  const rate = (at, total) => html("td", { class: "none" },
    total && at < classes.length ? percent(cells[at][at] / total) : "–");
  const rows = cells.map((counts, row) => html("tr", {}, head("row", numbered ? `${row + 1} ${names[row]}` : names[row]),
    counts.map((count, column) => {
      const depth = portion(count && 0.06 + 0.42 * Math.sqrt(count / sum(counts)));
      const tint = row !== column ? "miss" : row < classes.length ? "hit" : "none";
      const kind = `${tint} ${count ? "" : "none"}`;
      return html("td", { class: kind, style: { "--depth": depth } }, number(count));
    }),
    rate(row, sum(counts))));
  const style = { "--columns": names.length + 1, "--names": `${Math.min(longest + 24, 120)}px` };
  return html("table", { class: numbered ? "numbered" : "", style },
    html("thead", {}, html("tr", {}, html("td"),
      [...names.map((name, at) => (numbered ? at + 1 : name)), "recall"].map((name) => head("col", name)))),
    html("tbody", {}, rows),
    html("tfoot", {}, html("tr", {}, head("row", "precision"),
      names.map((_, at) => rate(at, sum(cells.map((counts) => counts[at])))))));
}
