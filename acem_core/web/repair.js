// Naming concepts, rejecting them, and the refit.

const POLL_MS = 500;
let refitting = false;

const controlsOf = (key) => document.querySelectorAll(`[data-key="${key}"]`);

function nameField(concept) {
  function showSaved() {
    for (const field of controlsOf(`name-${concept.id}`)) {
      field.value = concept.name;
      field.ariaInvalid = null;
    }
  }
  // A name that cannot be saved stays in its box, marked, to be corrected or tried again.
  async function save({ target }) {
    const saved = await request(`concepts/${concept.id}/name`, { name: target.value }).catch((error) => {
      target.ariaInvalid = "true";
      throw error;
    });
    concept.name = saved.name;
    say(`Saved: concept ${concept.id} ${concept.name ? `is “${concept.name}”` : "has no name"}.`);
    showSaved();
    drawRejections();
  }
  function onkeydown(event) {
    if (event.key === "Escape") showSaved();
    else if (event.key === "Enter" && event.target.ariaInvalid) save(event);
  }
  const field = el("input", {
    class: "name", value: concept.name, placeholder: `concept ${concept.id} ✎`, maxlength: 200,
    title: `Concept ${concept.id}. Type a name, then press Enter.`, "data-key": `name-${concept.id}`,
    "aria-label": `Name of concept ${concept.id}`, onchange: save, onkeydown,
  });
  return el("div", { class: "named" }, field, el("span", { class: "muted" }, `#${concept.id}`));
}

function rejectButton(concept) {
  return el("button", {
    class: "reject", value: concept.id,
    "data-key": `reject-${concept.id}`, "aria-label": `Reject concept ${concept.id}`,
    title: "The model should never use this concept",
    "aria-pressed": String(state.rejected.has(concept.id)), onclick: () => toggleRejection(concept.id),
  }, "Reject");
}

function toggleRejection(id) {
  if (refitting) return say("Wait for the refit to finish.", true);
  if (!state.rejected.delete(id)) state.rejected.add(id);
  localStorage.setItem(rejectionsKey(), JSON.stringify([...state.rejected]));
  restoreRejections();
}

// The browser keeps them for each run until its refit, through reloads and across tabs.
const rejectionsKey = () => `rejected-${state.run.key}`;

function restoreRejections() {
  state.rejected = new Set(JSON.parse(localStorage.getItem(rejectionsKey())));
  for (const button of document.querySelectorAll("button.reject")) {
    button.setAttribute("aria-pressed", String(state.rejected.has(Number(button.value))));
  }
  drawRejections();
}

window.addEventListener("storage", () => state.run && restoreRejections());

function drawRejections() {
  const bar = byId("rejections");
  const ids = [...state.rejected];
  bar.hidden = !ids.length && !refitting;
  if (refitting) {
    return show(bar, el("progress"), "Refitting. This can take about as long as the run did.");
  }
  const names = ids.map((id) => nameOf(state.concepts.get(id))).join(", ");
  show(bar,
    el("span", {}, "Rejected: ", el("b", {}, names), ". A refit trains a new model, and keeps this one."),
    el("button", { onclick: () => ids.forEach(toggleRejection) }, "Cancel"),
    el("button", { class: "primary", onclick: async () => follow(await request("refit", { drop: ids })) },
      `Refit without ${ids.length > 1 ? "them" : "it"}`));
}

async function follow(status) {
  const key = rejectionsKey();
  refitting = true;
  drawRejections();
  try {
    while (status.state === "running") {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      status = await request("refit");
    }
  } finally {
    refitting = false;
    drawRejections();
  }
  if (status.state === "failed") throw new Error(`The refit failed: ${status.error}`);
  if (status.state !== "done") throw new Error("The refit stopped when its server did.");
  localStorage.removeItem(key);
  await loadRun();
  announceRefit(status).focus();
}

function announceRefit({ parent, before, notes }) {
  const [now, earlier] = [state.run.accuracy, before].map((share) => `${(100 * share).toFixed(1)}%`);
  byId("refitted").hidden = false;
  return show(byId("refitted"),
    el("b", {}, `You now see the refitted model. It gets ${now} of the test images right`),
    ` (before: ${earlier}). It is saved in `, el("code", {}, state.run.folder),
    ". The earlier one is unchanged in ", el("code", {}, parent), ".",
    ...notes.map((note) => el("p", {}, note)));
}
