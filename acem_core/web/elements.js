// Building blocks. Text enters a page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else node.setAttribute(key, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function show(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share > 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

// A probability is never shown as a certainty, whatever rounding has made of it.
const chance = (probability) => percent(Math.min(Math.max(probability, 1e-9), 0.999));
const signed = (amount) => `${amount <= -0.05 ? "−" : "+"}${Math.abs(amount).toFixed(1)}`;
const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

// Draws a long list a page at a time.
function paged(items, draw, className, size = 24) {
  const list = el("div", { class: className });
  const more = el("button", { class: "more", onclick: () => extend().focus() });
  function extend() {
    const start = list.childElementCount;
    const added = items.slice(start, start + size).map(draw);
    list.append(...added);
    const left = items.length - list.childElementCount;
    more.hidden = !left;
    more.textContent = `Show more (${left.toLocaleString("en")} left)`;
    return added[0] && fill(added[0], start && added[0].tabIndex < 0 ? { tabindex: -1 } : {}, []);
  }
  extend();
  return el("div", {}, items.length ? list : el("p", { class: "muted" }, "Nothing here."), more);
}

const searchText = (text) => text.toLowerCase().replace(/[ _#-]+/g, " ").trim();

// Case and the kind of separator do not count. An item whose `id` is typed comes first.
function searchable(label, items, textOf, draw) {
  const results = el("div", {}, draw(items, ""));
  function search(event) {
    const query = searchText(event.target.value);
    const isId = (item) => String(item.id) === query;
    const matching = items.filter((item) => searchText(textOf(item)).includes(query));
    matching.sort((one, other) => isId(other) - isId(one));
    show(results, draw(matching, query));
  }
  const box = el("input", { type: "search", placeholder: label, "aria-label": label, oninput: search });
  return el("div", {}, box, results);
}

// One section at a time, with buttons: a sandboxed frame may not follow links, even within a page.
function makeTabs(onOpen) {
  const sections = [...document.querySelectorAll("[data-tab]")];
  const buttons = sections.map((section) =>
    el("button", { onclick: () => open(section.id) }, section.dataset.tab),
  );
  function open(id) {
    sections.forEach((section, index) => {
      section.hidden = section.id !== id;
      buttons[index].setAttribute("aria-current", String(section.id === id));
    });
    onOpen(id);
    window.scrollTo(0, 0);
  }
  show(byId("tabs"), buttons);
  open(sections[0].id);
  return open;
}
