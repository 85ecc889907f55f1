// Talking to the workbench's server, and telling the user what came of it.

const state = {
  run: null,
  concepts: new Map(),
  image: null,
  changes: {},
  rejected: new Set(),
};

const NO_SERVER = "The workbench's server does not answer. Start it again with acem serve.";
const ANOTHER_RUN = 409;

async function request(path, body) {
  const file = body instanceof Blob;
  const headers = {
    "x-acem": "1", "content-type": file ? "application/octet-stream" : "application/json",
    ...(state.run && { "x-acem-run": state.run.key }),
  };
  const post = body && { method: "POST", body: file ? body : JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { headers, ...post }).catch(() => {
    throw new Error(NO_SERVER);
  });
  if (byId("message").textContent === NO_SERVER) show(byId("message"));
  if (response.ok) {
    return response.headers.get("content-type") === "image/png" ? response.blob() : response.json();
  }
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === ANOTHER_RUN) {
    say(detail, true);
    state.image = null;
    await start();
  }
  throw new Error(typeof detail === "string" ? detail : `The server failed (${response.status}).`);
}

let fading;
function say(text, failed = false) {
  clearTimeout(fading);
  byId("message").textContent = text;
  byId("message").className = failed ? "bad" : "good";
  fading = setTimeout(() => show(byId("message")), failed ? 15000 : 3000);
}

window.addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  say(event.reason.message, true);
});

// Redraws, and keeps the keyboard on the control with the same `data-key`.
function keepingFocus(node, ...children) {
  const active = node.contains(document.activeElement) && document.activeElement;
  const group = active && active.closest("[data-group]")?.dataset.group;
  const top = active && active.getBoundingClientRect().top;
  show(node, ...children);
  if (!active) return;
  const twins = [...node.querySelectorAll("[data-key]")].filter(
    (each) => each.dataset.key === active.dataset.key);
  const twin = twins.find((each) => each.closest("[data-group]")?.dataset.group === group);
  // A row that stays in its group also stays under the pointer, whatever has changed above it.
  if (twin) {
    const drift = () => twin.getBoundingClientRect().top - top;
    window.scrollBy(0, drift());
    // At the top of the page there is nothing left to scroll.
    if (drift() < -1) twin.closest(".reasons")?.style.setProperty("padding-top", `${-drift()}px`);
  }
  (twin ?? twins[0] ?? node.querySelector("button"))?.focus({ preventScroll: !!twin });
}
