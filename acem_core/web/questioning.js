// The decision on the chosen image, and the switches that intervene on it.

let asked = 0;
let photo = null;

const question = () => ({ image: state.image, changes: state.changes });
const currentView = () => ({ photo, concepts: state.concepts, title: nameField, controls: switches });

async function choose(image) {
  Object.assign(state, { image, changes: {} });
  await ask(loadPhoto(`images/${image}`));
}

async function ask(loading = photo) {
  const turn = ++asked;
  byId("stage").setAttribute("aria-busy", "true");
  try {
    const [answer, loaded] = await Promise.all([request("explain", question()), loading]);
    if (turn !== asked) return; // A later question has overtaken this one.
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
    function flip() {
      if (state.changes[concept.id] === value) delete state.changes[concept.id];
      else state.changes[concept.id] = value;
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

function worthChecking(check) {
  const outcome = ([label, probability]) => [el("b", {}, label), ` (${chance(probability)})`];
  return el("div", { class: "check", "data-group": "check" },
    el("h3", {}, "Most worth checking"),
    check
      ? [el("p", {}, "If this concept is in the image, the answer is ", outcome(check.present),
          ". If not, ", outcome(check.absent), "."),
        reasonRows([check.reason], currentView(), "In this image", "")]
      : el("p", { class: "muted" }, "Nothing: no concept that it is unsure of would sway the answer."));
}

function changedElsewhere({ account, changed }) {
  const listed = new Set([...account.deciding, ...account.missing].map(({ id }) => id));
  const others = changed.filter(({ id }) => !listed.has(id));
  return others.length > 0 && el("div", { "data-group": "changed" },
    el("h3", {}, "Also set by you"), reasonRows(others, currentView(), "In this image", ""));
}

function anyConcept() {
  async function rows(concepts, into) {
    const looks = concepts.slice(0, 5).map(({ id }) => request(`concepts/${id}/look`, question()));
    show(into, reasonRows(await Promise.all(looks), currentView(), "Closest here", ""));
  }
  function draw(found, query) {
    const into = el("div", { class: "muted" }, query && !found.length && "No concept matches.");
    if (query && found.length) rows(found, into);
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
  const { account, changed } = answer;
  const hasConcepts = state.concepts.size > 0;
  function undo() {
    state.changes = {};
    return ask();
  }
  const likeliest = answer.likeliest.map(([label, probability]) =>
    el("div", { class: "likely" }, el("i", { style: { width: `${100 * probability}%` } }),
      el("span", {}, label), el("b", {}, chance(probability))));
  const hint = changed.length
    ? [`With ${counted(changed.length, "concept")} set by you. On its own, the model says `,
      el("b", {}, answer.untouched), ". ", el("button", { onclick: undo }, "Undo")]
    : "Press Yes or No beside a concept to overrule the model, and watch the answer change.";
  return decision(account, currentView(), {
    header: [verdicts(account.label, answer.truth, answer.blackbox),
      hasConcepts && el("p", { class: changed.length ? "hint caution" : "hint muted" }, hint)],
    aside: [el("p", { class: "muted" }, answer.file), likeliest,
      el("button", { "data-key": "picture", onclick: savePicture }, "Save as a picture")],
    after: hasConcepts && [changedElsewhere(answer), worthChecking(answer.check), anyConcept()],
  });
}
