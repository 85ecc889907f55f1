// The report. Each section is drawn when it is first opened.

const run = JSON.parse(byId("content").textContent);
const concepts = new Map(run.concepts.map((concept) => [concept.id, concept]));
const classNames = run.classes.map(({ name }) => name);

function caseViewer(cases) {
  const stage = el("div");
  let wanted;
  async function pick(chosen) {
    wanted = chosen;
    buttons.forEach((button, at) => button.setAttribute("aria-current", String(cases[at] === chosen)));
    const photo = await loadPhoto(run.photos[chosen.row]);
    if (wanted !== chosen) return;
    show(stage, decision(chosen, { photo, concepts }));
  }
  const buttons = cases.map((each) => {
    const label = `${each.truth}, predicted as ${each.account.label}`;
    const source = run.photos[each.row];
    return el("button", { class: source && "thumb", title: label, onclick: () => pick(each) },
      source ? el("img", { src: source, alt: label }) : label);
  });
  pick(cases[0]);
  return [el("div", { class: "picker" }, buttons), stage];
}

function classProfile(profile) {
  const chips = profile.concepts.map(({ id, adds, found }) => {
    const concept = concepts.get(id);
    return el("figure", { class: "chip" },
      strip(concept.strip, nameOf(concept), "strip short"),
      el("figcaption", {}, conceptTitle(concept), el("b", {}, signed(adds))),
      profile.images > 0 && el("span", { class: "muted" }, `found in ${percent(found)}`));
  });
  const others = profile.conceptCount - chips.length;
  return el("article", { class: "card profile" },
    el("h3", {}, profile.name, el("span", { class: "muted" }, profile.images
      ? ` ${profile.right} of ${counted(profile.images, "test image")} right`
      : " no test images")),
    el("div", { class: "chips" }, chips),
    !chips.length && el("p", { class: "muted" }, "No concept adds to its score here."),
    others > 0 && el("p", { class: "muted" }, `And ${others} more, adding less to its images.`));
}

function droppedByFilter({ by, clusters }) {
  const card = (cluster) =>
    el("article", { class: "card concept" },
      el("b", { class: "name" }, `From “${cluster.label}”, ${counted(cluster.members, "segment")}`),
      cluster.strip && strip(cluster.strip, "The cluster"),
      el("p", {}, `Why: ${cluster.reason}`));
  return [
    el("h3", {}, "The filter ", el("code", {}, by), ` dropped ${counted(clusters.length, "cluster")}`),
    paged(clusters, card, "cards", 12),
  ];
}

const parts = {
  examples: () => caseViewer(run.cases.examples),
  mistakes: () => caseViewer(run.cases.mistakes),
  disagreements: () => caseViewer(run.cases.disagreements),
  gallery: () => gallery(run.concepts, classNames),
  profiles: () => searchable("Find a class", run.classes, ({ name }) => name,
    (found) => paged(found, classProfile, "stack", 20)),
  confusion: () => [
    confusionMatrix(run.confusion, run.classes),
    commonestPairs(run.confusion, run.classes, "The commonest mix-ups", "True class", "Predicted"),
  ],
  disputes: () => commonestPairs(
    run.disputes, run.classes, "The commonest disagreements", "This model says", "The black box says"),
  curves: () => interventionChart(run.curves),
  dropped: () => run.dropped.map(droppedByFilter),
};

makeTabs((section) => {
  for (const part of byId(section).querySelectorAll("div[id]:empty")) show(part, parts[part.id]());
});
