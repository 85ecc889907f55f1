// One decision, drawn from an account (see explaining/account.py).
// A view has `photo` (a loaded image, or null) and `concepts` (a Map by id). It may have `title`
// and `controls`, which draw a concept's name and its switches.

async function loadPhoto(source) {
  if (!source) return null;
  const photo = new Image();
  photo.src = source;
  await new Promise((resolve) => (photo.onload = photo.onerror = resolve));
  return photo.naturalWidth ? photo : null;
}

function pathOf(outline, { naturalWidth: width, naturalHeight: height }) {
  const point = ([x, y]) => `${(x * width).toFixed(2)},${(y * height).toFixed(2)}`;
  return outline.map((loop) => `M${loop.map(point).join("L")}Z`).join("");
}

const backdrop = (photo) =>
  svg("image", { href: photo.src, width: photo.naturalWidth, height: photo.naturalHeight });
const markClass = (reason) => (reason.mark ? `mark-${reason.mark}` : "");

function markedPhoto(photo, reasons) {
  if (!photo) return el("div", { class: "photo blank" }, "image not included");
  const marked = reasons.filter((reason) => reason.mark);
  const outlines = marked.toReversed().map((reason) => {
    const d = pathOf(reason.outline, photo);
    const lines = ["halo", "line"].map((name) => svg("path", { d, class: name }));
    return svg("g", { class: markClass(reason), "data-mark": reason.mark }, lines);
  });
  const within = (share) => `clamp(12px, ${100 * share}%, 100% - 12px)`;
  const badges = marked.map((reason) => {
    const style = { left: within(reason.anchor[0]), top: within(reason.anchor[1]) };
    return el("span", { class: `badge ${markClass(reason)}`, style }, reason.mark);
  });
  const viewBox = `0 0 ${photo.naturalWidth} ${photo.naturalHeight}`;
  const label = "The image, with the deciding concepts outlined";
  const maxWidth = `${(520 * photo.naturalWidth) / photo.naturalHeight}px`;
  return el("div", { class: "photo", style: { maxWidth } },
    svg("svg", { viewBox, role: "img", "aria-label": label }, backdrop(photo), outlines), badges);
}

function closeUp(photo, outline) {
  if (!photo || !outline?.length) return el("div", { class: "tile" });
  const size = [photo.naturalWidth, photo.naturalHeight];
  const along = (axis) => outline[0].map((point) => point[axis] * size[axis]);
  const spans = [0, 1].map((axis) => [Math.min(...along(axis)), Math.max(...along(axis))]);
  const extent = Math.max(...spans.map(([low, high]) => high - low));
  const shortest = Math.min(...size);
  const side = Math.max(extent, Math.min(Math.max(1.5 * extent, shortest / 4), shortest));
  const corner = spans.map(([low, high], axis) => {
    const room = size[axis] - side;
    return room < 0 ? room / 2 : Math.min(Math.max((low + high - side) / 2, 0), room);
  });
  const d = pathOf(outline, photo);
  return svg("svg", { class: "tile", viewBox: `${corner.join(" ")} ${side} ${side}`,
    role: "img", "aria-label": "Its region in this image" },
    backdrop(photo),
    svg("path", { class: "dimmed", d: `M0,0H${size[0]}V${size[1]}H0Z${d}` }),
    svg("path", { class: "edge", d }));
}

// `largest` is the amount that fills the bar; without it, the row has no bar.
function reasonRow(reason, view, largest) {
  const concept = view.concepts.get(reason.id);
  const width = `${(75 * Math.abs(reason.amount)) / largest}%`;
  const spotlight = (on) => (event) => {
    const decision = event.currentTarget.closest(".decision");
    for (const outline of decision.querySelectorAll("g[data-mark]")) {
      outline.classList.toggle("faded", on && !!reason.mark && outline.dataset.mark !== reason.mark);
    }
  };
  return el(
    "div",
    { class: `reason ${markClass(reason)}`, "data-concept": reason.id,
      onmouseenter: spotlight(true), onmouseleave: spotlight(false) },
    el("span", { class: reason.mark ? "badge" : "" }, reason.mark),
    closeUp(view.photo, reason.outline),
    strip(concept.strip, nameOf(concept)),
    el("div", { class: "about" },
      (view.title ?? conceptTitle)(concept),
      el("span", { class: "muted" }, reason.status),
      largest && reason.amount !== null && el("div", { class: "amount" },
        el("i", { class: reason.amount < 0 ? "against" : "", style: { width } }),
        el("b", {}, signed(reason.amount)))),
    view.controls?.(concept),
  );
}

function reasonRows(reasons, view, here, amount, largest) {
  if (!reasons.length) return null;
  const titles = ["", view.photo && here, "The concept in training images", amount];
  return el("div", { class: "reasons" },
    el("div", { class: "reason titles" }, titles.map((text) => el("span", {}, text)),
      view.controls && el("span", {}, "Is it there?")),
    reasons.map((reason) => reasonRow(reason, view, largest)));
}

function verdicts(label, truth, blackbox) {
  if (truth === null) return null;
  const right = label === truth;
  return el("p", { class: "verdicts" },
    el("span", { class: right ? "pill good" : "pill bad" }, right ? "Right" : "Wrong"),
    !right && el("span", {}, "True class: ", el("b", {}, truth)),
    el("span", {}, "Black box says: ", el("b", {}, blackbox)));
}

function likelihood([label, probability]) {
  return el("div", { class: "likely" }, el("i", { style: { width: `${100 * probability}%` } }),
    el("span", {}, label), el("b", {}, chance(probability)));
}

// `extra` holds what a page adds: `header`, `aside` under the photo, `before` and `after` the rows.
function decision({ account, file, truth, blackbox }, view, extra = {}) {
  const roles = new Map([[blackbox, "the black box's answer, "], [truth, "the true class, "]]);
  const amounts = [...account.deciding, ...account.missing].map((each) => Math.abs(each.amount));
  const largest = Math.max(0.1, ...amounts);
  return el(
    "article",
    { class: "card decision" },
    el("header", {},
      el("h2", { class: "prediction" }, el("span", { class: "muted" }, "Predicted: "),
        el("b", {}, account.label), el("span", { class: "muted" }, ` (${chance(account.probability)} sure)`)),
      verdicts(account.label, truth, blackbox), extra.header),
    el("div", { class: "seen" }, markedPhoto(view.photo, account.deciding),
      el("p", { class: "muted" }, file), account.likeliest.map(likelihood), extra.aside),
    el("div", { class: "why" },
      extra.before,
      el("h3", {}, `Why “${account.label}”?`),
      el("div", { "data-group": "deciding" },
        reasonRows(account.deciding, view, "In this image", "Adds to its score", largest)),
      el("p", { class: "muted" }, account.total),
      el("h3", {}, `Why not “${account.rival}”? `,
        el("span", { class: "muted" },
          `(${roles.get(account.rival) ?? ""}${chance(account.rival_probability)})`)),
      el("p", {}, account.why_not),
      el("div", { "data-group": "missing" },
        reasonRows(account.missing, view, "Closest here", "If found, closes the gap by", largest)),
      extra.after),
    el("footer", {},
      account.caveats.map((text) => el("p", { class: "caution" }, text)),
      el("p", { class: "muted" }, account.subject)),
  );
}
