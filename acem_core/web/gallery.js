// Concepts as cards. A concept has `id`, `name`, `strip`, `present`, `classes` and `matches`.

const nameOf = (concept) => concept.name || `concept ${concept.id}`;

function strip(source, name, className = "strip") {
  if (!source) return el("div", { class: `${className} blank` }, "no picture");
  const image = el("img", { src: source, alt: `${name} in training images`, loading: "lazy" });
  return el("div", { class: className }, image);
}

function conceptTitle(concept) {
  const aside = concept.name ? ` #${concept.id}` : concept.matches && ` ≈ ${concept.matches}`;
  return el("b", { class: "name", title: nameOf(concept) }, nameOf(concept),
    el("span", { class: "muted" }, aside));
}

function conceptCard(concept, classNames, title) {
  const others = concept.classCount - concept.classes.length;
  const served = concept.classes.map((label) => `“${classNames[label]}”`).join(", ");
  const matches = concept.matches !== concept.name && concept.matches;
  return el(
    "article",
    { class: "card concept", "data-concept": concept.id },
    title(concept),
    strip(concept.strip, nameOf(concept)),
    el("p", {}, served ? `Counts for ${served}` : "Counts for no class",
      others > 0 && ` and ${others} more`),
    el("p", { class: "muted" }, `Found in ${percent(concept.present)} of test images.`,
      matches && ` Matches the annotation “${matches}”.`),
  );
}

const conceptText = (concept, classNames) =>
  [`concept ${concept.id}`, concept.name, ...concept.classes.map((at) => classNames[at])].join("\n");

function gallery(concepts, classNames, title = conceptTitle) {
  return searchable(
    "Find a concept by name, id or class",
    concepts,
    (concept) => conceptText(concept, classNames),
    (found) => paged(found, (concept) => conceptCard(concept, classNames, title), "cards", 48),
  );
}
