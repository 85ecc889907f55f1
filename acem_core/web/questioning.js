// The decision on the chosen image, and the switches that intervene on it.

let asked = 0;
let photo = null;
// Concepts stay on the page once they have been shown or set, so that a switch never vanishes.
const kept = new Set();
// The row of the last switch holds its place, so that a second press meets the same switch.
let held = null;

function withHeld(group, reasons, answer) {
  if (held?.group !== group) return reasons;
  const isHeld = ({ id }) => id === held.id;
  const reason = reasons.find(isHeld) ?? { ...answer.also.find(isHeld), amount: null };
  return reasons.filter((each) => !isHeld(each)).toSpliced(held.index, 0, reason);
}

const question = () => ({ image: state.image, changes: state.changes });
const currentView = () => ({ photo, concepts: state.concepts, title: nameField, controls: switches });

// Each tab keeps its own, through reloads.
const questionKey = () => `question-${state.run.key}`;
const lastQuestion = () => JSON.parse(sessionStorage.getItem(questionKey()));

async function choose(image, changes) {
  Object.assign(state, { image, changes });
  kept.clear();
  for (const id of Object.keys(changes)) kept.add(Number(id));
  held = null;
  await ask(loadPhoto(`images/${image}`));
}

async function ask(loading = photo) {
  const turn = ++asked;
  sessionStorage.setItem(questionKey(), JSON.stringify(question()));
  byId("stage").setAttribute("aria-busy", "true");
  try {
    const [answer, loaded] = await Promise.all([
      request("explain", { ...question(), also: [...kept] }), loading]);
    if (turn !== asked) return; // A later question has overtaken this one.
    if (loaded !== photo) listed(answer).forEach((id) => kept.add(id));
    photo = loaded;
    keepingFocus(byId("stage"), drawAnswer(answer));
    byId("spoken").textContent = `Predicted ${answer.account.label}, ${chance(answer.account.probability)}`;
  } catch (error) {
    if (turn === asked) show(byId("stage"), el("p", { class: "notice" }, error.message));
  } finally {
    if (turn === asked) byId("stage").removeAttribute("aria-busy");
  }
}

function switches(concept) {
  const option = (text, value) => {
    const pressed = state.changes[concept.id] === value;
    function flip({ currentTarget: button }) {
      const row = button.closest(".reason");
      const index = [...row.parentNode.querySelectorAll("[data-concept]")].indexOf(row);
      held = { id: concept.id, group: row.closest("[data-group]").dataset.group, index };
      button.focus({ preventScroll: true }); // Safari does not, on a click.
      if (state.changes[concept.id] === value) delete state.changes[concept.id];
      else state.changes[concept.id] = value;
      kept.add(concept.id);
      return ask();
    }
    return el("button", {
      "data-key": `set-${concept.id}-${value}`, "aria-pressed": String(pressed), onclick: flip,
      "aria-label": `Set concept ${concept.id} to ${value ? "present" : "absent"}`,
      title: pressed ? "Press again to let the model decide" : "Overrule the model for this image",
    }, text);
  };
  return el("div", { class: "switches" }, option("Yes", 1), option("No", 0), rejectButton(concept));
}

function worthChecking(answer) {
  const { check } = answer;
  const answered = withHeld("check", [], answer).filter(({ id }) => id !== check?.reason.id);
  const outcome = ([label, probability]) => [el("b", {}, label), ` (${chance(probability)})`];
  return el("div", { class: "check", "data-group": "check" },
    el("h3", {}, "Most worth checking"),
    reasonRows(answered, currentView(), "In this image", ""),
    check
      ? [el("p", {}, "If the concept below is in the image, the answer is ", outcome(check.present),
          ". If not, ", outcome(check.absent), "."),
        reasonRows([check.reason], currentView(), "In this image", "")]
      : el("p", { class: "muted" }, "No other concept is in enough doubt to change the answer."));
}

function listed({ account, check }) {
  return [...account.deciding, ...account.missing, ...(check ? [check.reason] : [])].map(({ id }) => id);
}

function others(answer) {
  const unlisted = answer.also.filter(({ id }) => id !== held?.id && !listed(answer).includes(id));
  const reasons = withHeld("others", unlisted, answer);
  return reasons.length > 0 && el("div", { "data-group": "others" },
    el("h3", {}, "No longer deciding"), reasonRows(reasons, currentView(), "In this image", ""));
}

function anyConcept(answer) {
  async function rows(concepts, into) {
    const ids = concepts.slice(0, 6).map(({ id }) => id);
    const { also } = await request("explain", { ...question(), also: ids });
    show(into, reasonRows(also, currentView(), "Closest here", ""));
  }
  function draw(found, query) {
    const into = el("div", {}, query && !found.length && "No concept matches.");
    if (query && found.length) rows(found, into);
    if (!query) show(into, reasonRows(withHeld("any", [], answer), currentView(), "Closest here", ""));
    return into;
  }
  return el("div", { "data-group": "any" }, el("h3", {}, "Check any other concept"),
    searchable("Find a concept by name, id or class", state.run.concepts,
      (concept) => conceptText(concept, state.run.classes), draw));
}

async function savePicture() {
  const href = URL.createObjectURL(await request("picture", question()));
  el("a", { href, download: "explanation.png" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function drawAnswer(answer) {
  const changed = Object.keys(state.changes);
  const hasConcepts = state.concepts.size > 0;
  function undo() {
    state.changes = {};
    held = null;
    return ask();
  }
  const hint = changed.length
    ? [`With ${counted(changed.length, "concept")} set by you. On its own, the model says `,
      el("b", {}, answer.untouched), ". ", el("button", { onclick: undo }, "Undo")]
    : "Press Yes or No beside a concept to overrule the model, and watch the answer change.";
  const account = { ...answer.account };
  for (const group of ["deciding", "missing"]) account[group] = withHeld(group, account[group], answer);
  return decision({ ...answer, account }, currentView(), {
    header: hasConcepts && el("p", { class: changed.length ? "hint caution" : "hint muted" }, hint),
    aside: el("button", { "data-key": "picture", onclick: savePicture }, "Save as a picture"),
    before: hasConcepts && worthChecking(answer),
    after: hasConcepts && [others(answer), anyConcept(answer)],
  });
}
