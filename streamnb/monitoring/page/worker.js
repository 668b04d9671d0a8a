// Talking to the worker.

const PATIENCE_MS = 10_000;

async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers });
  const answers = parsed(await response.text()) ?? [{ error: `HTTP ${response.status}` }];
  const refusal = answers.find((answer) => answer.error);
  if (response.ok && !refusal) return answers.at(-1);
  throw Object.assign(new Error(refusal?.error ?? `HTTP ${response.status}`), { status: response.status });
}

/** One JSON value a line. A proxy's error page is none. */
function parsed(text) {
  try {
    return text.trim().split("\n").map((line) => JSON.parse(line));
  } catch {
    return null;
  }
}

/** Without the values that are not set. */
const queryOf = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));
const get = (path, values = {}) => request(`${path}?${queryOf(values)}`);
const post = (path, type, body) => request(path, { method: "POST", headers: { "Content-Type": type }, body });
const command = (path, values) => request(`${path}?${queryOf(values)}`, { method: "POST", signal: null }); // may be long

/** The worker takes them together. Resolves to the answer to the last. */
const sendEvents = (events) => post("v1/events", "application/x-ndjson", events.map((event) => JSON.stringify(event)).join("\n"));

const reasonOf = (error) => (error.status ? error.message : "the worker did not answer");
const mayPass = ({ status }) => !status || status === 401 || status === 429 || status > 500;
const retries = new Map(); // by box: how to load again what failed

/** Shows what `render` makes of the answer to `ask`, unless the box has been asked to show something else since. */
async function load(box, ask, render) {
  const asking = box.awaited = ask();
  retries.delete(box);
  let shown;
  try {
    const answer = await asking;
    if (box.awaited === asking) shown = render(answer);
  } catch (error) {
    if (box.awaited === asking && mayPass(error)) retries.set(box, () => load(box, ask, render));
    shown = html("p", { class: "empty bad" }, `That failed: ${reasonOf(error)}${mayPass(error) ? ". It will be tried again." : ""}`);
  }
  if (box.awaited === asking) put(box, shown);
}

function unload(box) {
  box.awaited = null;
  retries.delete(box);
  put(box);
}

function loadWhatFailed() {
  for (const retry of [...retries.values()]) retry();
}
