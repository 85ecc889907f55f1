// The workbench: choosing an image, and starting up.

const COLUMNS = 3;
let browsed = 0;

function drawGallery() {
  const title = (concept) => el("div", { class: "naming" }, nameField(concept), rejectButton(concept));
  show(byId("gallery"), state.concepts.size
    ? gallery(state.run.concepts, state.run.classes, title)
    : el("p", { class: "notice" }, "This model is a black box: it has no concepts."));
}

const thumbnails = () => [...byId("thumbnails").querySelectorAll(".thumb")];

// The grid is one stop for the Tab key, so that the decision is not a hundred presses away.
function markChosen(image) {
  const all = thumbnails();
  const chosen = all.find((each) => each.dataset.image === image);
  for (const each of all) {
    each.setAttribute("aria-current", String(each === chosen));
    each.tabIndex = each === (chosen ?? all[0]) ? 0 : -1;
  }
}

function pick(image, changes = {}) {
  markChosen(image);
  return choose(image, changes);
}

function thumbnail([row, truth, predicted]) {
  const { classes } = state.run;
  const wrong = truth !== predicted;
  const label = wrong ? `${classes[truth]}, predicted as ${classes[predicted]}` : classes[truth];
  return el("button",
    { class: "thumb", title: label, tabindex: -1, "data-image": row, onclick: () => pick(String(row)) },
    el("img", { src: `images/${row}?small=true`, alt: label, loading: "lazy" }),
    wrong && el("span", { class: "bad", "aria-hidden": "true" }, "wrong"));
}

async function browse() {
  const turn = ++browsed;
  const query = new URLSearchParams({ selection: byId("selection").value });
  if (byId("label").value) query.set("label", byId("label").value);
  const images = await request(`images?${query}`);
  if (turn !== browsed) return null;
  show(byId("thumbnails"), el("p", { class: "muted" }, counted(images.length, "image")),
    images.length > 0 && paged(images, thumbnail, "thumbs", 8 * COLUMNS));
  markChosen(state.image);
  return images.length ? String(images[0][0]) : null;
}

async function upload(file) {
  if (!file) return;
  if (file.size > state.run.maxUpload) {
    throw new Error(`${file.name} is over the limit of ${state.run.maxUpload / 2 ** 20} MB.`);
  }
  const { image } = await request(`uploads?${new URLSearchParams({ name: file.name })}`, file);
  show(byId("message")); // It may still be about an earlier file.
  openTab("images");
  await pick(image);
}

async function loadRun() {
  const run = await request("run");
  for (const concept of run.concepts) {
    concept.strip = concept.pictured && `exemplars/${concept.id}?run=${encodeURIComponent(run.folder)}`;
  }
  Object.assign(state, { run, concepts: new Map(run.concepts.map((each) => [each.id, each])) });
  document.title = `${run.name} · ACEM workbench`;
  show(byId("title"), run.name);
  show(byId("accuracy"), `${(100 * run.accuracy).toFixed(1)}% right on test images`);
  show(byId("label"), el("option", { value: "" }, "Any class"),
    run.classes.map((name, label) => el("option", { value: label }, name)));
  restoreRejections();
  drawGallery();
  const first = await browse();
  const { image, changes } = lastQuestion() ?? { image: state.image ?? first };
  if (image) await pick(image, changes);
}

async function start() {
  byId("refitted").hidden = true;
  await loadRun();
  const status = await request("refit");
  if (status.state === "running") follow(status);
  else if (status.state === "done") announceRefit(status);
}

const openTab = makeTabs(() => {});
for (const id of ["selection", "label"]) {
  byId(id).addEventListener("change", async () => {
    const first = await browse();
    if (first) await pick(first);
  });
}
byId("choose").addEventListener("click", () => byId("upload").click());
byId("upload").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  target.value = ""; // So that the same file can be chosen again.
  return upload(file);
});
window.addEventListener("dragover", (event) => event.preventDefault());
window.addEventListener("drop", (event) => {
  event.preventDefault();
  return upload(event.dataTransfer.files[0]);
});
byId("thumbnails").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -COLUMNS, ArrowDown: COLUMNS }[event.key];
  const all = thumbnails();
  const next = step && all.includes(event.target) && all[all.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
});

start();
