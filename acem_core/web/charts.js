// The report's charts. A pair is [first class, second class, count].

const shortened = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};

// Only cells that occur are drawn, so its cost does not grow with the square of the classes.
function confusionMatrix(pairs, classes) {
  const count = classes.length;
  const cell = Math.min(48, 620 / count);
  const side = cell * count;
  const names = count <= 60 ? classes.map(({ name }) => shortened(name, 26)) : [];
  const font = Math.min(13, cell - 1);
  const margin = 30 + 0.6 * font * Math.max(0, ...names.map((name) => name.length));
  const upright = names.every((name) => name.length * 0.6 * font <= cell);
  const middle = (index) => (index + 0.5) * cell;
  const text = (attributes, content) =>
    svg("text", { "font-size": font, "dominant-baseline": "central", ...attributes }, content);
  const cells = pairs.map(([truth, predicted, times]) => {
    const share = times / classes[truth].images;
    return svg("g", {},
      svg("title", {}, `${classes[truth].name}, predicted as ${classes[predicted].name}: ${times}`),
      svg("rect", { x: predicted * cell, y: truth * cell, width: cell, height: cell,
        class: truth === predicted ? "hit" : "miss", opacity: 0.25 + 0.75 * share }),
      cell >= 24 && text({ x: middle(predicted), y: middle(truth), "text-anchor": "middle",
        class: share > 0.55 ? "inverse" : "" }, String(times)));
  });
  const labels = names.map((name, index) => [
    text({ x: -6, y: middle(index), "text-anchor": "end" }, name),
    upright
      ? text({ x: middle(index), y: -12, "text-anchor": "middle" }, name)
      : text({ transform: `translate(${middle(index)},-6) rotate(-90)` }, name),
  ]);
  const top = upright ? 44 : margin;
  const axis = { class: "axis", "text-anchor": "middle", "font-size": 13 };
  return svg("svg",
    { class: "chart", width: side + margin + 2, role: "img", "aria-label": "Confusion matrix",
      viewBox: `${-margin} ${-top} ${side + margin + 2} ${side + top + 2}` },
    svg("rect", { width: side, height: side, class: "frame" }), cells, labels,
    text({ ...axis, x: side / 2, y: 8 - top }, "Predicted class"),
    text({ ...axis, transform: `translate(${8 - margin},${side / 2}) rotate(-90)` }, "True class"));
}

function commonestPairs(pairs, classes, caption, first, second) {
  const unequal = pairs.filter(([one, other]) => one !== other).sort((a, b) => b[2] - a[2]);
  const row = ([one, other, times]) =>
    el("tr", {}, el("td", {}, classes[one].name), el("td", {}, classes[other].name),
      el("td", { class: "number" }, String(times)));
  return unequal.length > 0 && el("table", { class: "listing" },
    el("caption", {}, caption),
    el("tr", {}, el("th", {}, first), el("th", {}, second), el("th", { class: "number" }, "Images")),
    unequal.slice(0, 12).map(row));
}

function interventionChart(curves) {
  const [width, height] = [640, 280];
  const series = { random: "in random order", uncertain: "the most uncertain first" };
  const values = [...curves.random, ...curves.uncertain];
  const step = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2].find(
    (size) => 1 - 5 * size <= Math.min(...values));
  const x = (count) => (width * count) / Math.max(curves.counts.at(-1), 1);
  const y = (accuracy) => (height * (1 - accuracy)) / (5 * step);
  const text = (left, top, anchor, content, className) =>
    svg("text", { x: left, y: top, "text-anchor": anchor, "font-size": 13, class: className }, content);
  const grid = [0, 1, 2, 3, 4, 5].map((line) => 1 - line * step).map((accuracy) => [
    svg("line", { x2: width, y1: y(accuracy), y2: y(accuracy), class: "frame" }),
    text(-8, y(accuracy) + 4, "end", `${(100 * accuracy).toFixed(1)}%`),
  ]);
  const lines = Object.entries(series).map(([order, label], index) => {
    const points = curves.counts.map((count, at) => [x(count), y(curves[order][at])]);
    return svg("g", { class: `series ${order}` },
      svg("polyline", { points: points.join(" ") }),
      points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3.5 })),
      svg("polyline", { points: `${190 + 180 * index},-29 ${215 + 180 * index},-29` }),
      text(222 + 180 * index, -25, "start", label));
  });
  return svg("svg",
    { class: "chart", width: width + 80, viewBox: `-60 -44 ${width + 80} ${height + 94}`,
      role: "img", "aria-label": "Accuracy as more concepts are corrected" },
    grid, lines,
    curves.counts.map((count) => text(x(count), height + 20, "middle", String(count))),
    text(-56, -25, "start", "Accuracy", "axis"),
    text(width / 2, height + 44, "middle", "Concepts corrected in each image", "axis"));
}
