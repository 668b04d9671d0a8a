// Keeps the address, asks the worker once a second, and says so when it gets no answer.

const STALLED_SECONDS = 10;
let address = {}; // the model, the view, and what is searched for
let opened = null; // the address whose view has been loaded
let heard = null; // when the worker last answered
let listed = null; // which list of models the chooser holds
let classesAt = Infinity; // the worker's time when the buttons were last checked for former classes
let shownModel = null; // the figures on the screen, which are never of another model than the address

function followAddress() {
  const before = address.model;
  address = Object.fromEntries(new URLSearchParams(location.search));
  if (!Object.hasOwn(VIEWS, address.view)) address.view = "overview";
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== address.view;
  for (const link of $("nav").children) {
    link.href = `?${queryOf({ model: address.model, view: link.dataset.view })}`;
    link.setAttribute("aria-current", link.dataset.view === address.view);
  }
  for (const input of $("#search").querySelectorAll("input")) input.value = address[input.name] ?? "";
  for (const list of document.querySelectorAll(".list")) unload(list);
  if (address.model !== before || !before) forgetModel();
}

function forgetModel() {
  shownModel = null;
  document.body.classList.add("blank");
  if ([...$("#model").options].some(({ value }) => value === address.model)) $("#model").value = address.model;
  review.latest = [];
  showReview(true);
  unload($("#verdict"));
  put($("#verdict"), empty("The verdict appears here, with the words that decided it."));
}

function showReader(live) {
  reader = live.reader;
  for (const right of ["teach", "manage"]) document.body.classList.toggle(`may-${right}`, reader.may.includes(right));
  $("#sign-out").hidden = !sessionStorage.getItem("token");
  $("#sign-out").title = `Signed in${reader.name ? ` as ${reader.name}` : ""}, with the rights: ${reader.may.join(", ")}`;
  for (const note of document.querySelectorAll(".not-kept")) note.hidden = live.keeps_subjects;
  say($("#my-source"), `given as ${reader.source}, the latest first`);
}

function go(values) {
  history.pushState(null, "", `?${queryOf(values)}`);
  followAddress();
  return refresh();
}

function showStatus(text, kind, problem = "") {
  say($("#status"), text);
  $("#status").className = `pill ${kind}`;
  say($("#problem"), problem);
  Object.assign($("#problem"), { hidden: !problem, className: kind });
  document.title = kind === "good" ? "streamnb" : `${text} · streamnb`;
}

function offer(list, names) {
  if (JSON.stringify([...list.options].map(({ value }) => value)) !== JSON.stringify(names)) {
    put(list, names.map((name) => html("option", { value: name }, name)));
  }
}

/** There may be thousands, so they are fetched only when they have changed. */
async function showModels(edition) {
  const { model } = address;
  const wanted = JSON.stringify([edition, model]);
  if (listed === wanted) return;
  const names = await get("v1/live/models");
  if (model !== address.model) return;
  listed = wanted;
  offer($("#model"), names.includes(model) ? names : [model, ...names]);
  $("#model").value = model;
}

function show(live, askedAt) {
  const { model } = live;
  const stalled = live.now - live.heartbeat > STALLED_SECONDS;
  if (live.not_ready) showStatus("Not ready", "warn", `The worker is not ready: ${live.not_ready}`);
  else if (stalled) showStatus("Stalled", "warn", `The worker has been in one step since ${clock(live.heartbeat)}.`);
  else showStatus("Ready", "good");
  Object.assign($("main"), { hidden: false, className: "" });
  $("#chooser").hidden = false;
  showTraffic(live, stalled);

  if (!address.model) {
    history.replaceState(null, "", `?${queryOf({ model: model.name, ...address })}`);
    followAddress();
  }
  shownModel = model;
  document.body.classList.remove("blank");
  showReader(live);
  $("[data-view=moves]").hidden = !live.sorts_mail;
  showModels(live.models_edition).catch(() => {}); // the next second tries again
  offer($("#class-names"), model.classes);
  offerForms(model);

  showNeededNobody(model);
  showPrecision(model);
  showQuality(model, live);
  showModel(model);
  showInput(model);
  showChallenger(model, live.state);
  say($("#no-unsure"), live.lists_unsure
    ? "No recent event is waiting for a label."
    : "This list is turned off (monitoring.unsure_events).");
  if (!live.unsure) return; // the worker was taken up
  takeReview(live.unsure, live.labelled, askedAt);
  for (const [time, label] of model.former_classes) if (time > classesAt) withdrawClass(label);
  classesAt = live.now;
  if (opened !== address) VIEWS[(opened = address).view]();
  loadWhatFailed();
}

function askForToken(refusal) {
  sessionStorage.removeItem("token");
  showStatus("Locked", "warn");
  say($("#refused"), refusal);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  $("main").hidden = $("#chooser").hidden = $("#sign-out").hidden = true;
  $("#sign-in").hidden = false;
  $("#token").focus();
  opened = listed = null;
  followAddress();
  forgetModel();
}

async function refresh() {
  const [{ model }, token, askedAt] = [address, sessionStorage.getItem("token"), performance.now()];
  const isOutdated = () => model !== address.model || token !== sessionStorage.getItem("token");
  let live;
  try {
    live = await get("v1/live", { model });
  } catch (error) {
    if (isOutdated()) return;
    if (error.status === 401) return askForToken(token === null ? "" : "The worker refused that token.");
    if (error.status === 403 && token) return model ? go({}) : askForToken(`Refused: ${error.message}.`);
    const old = shownModel ? ` The figures are from ${clock(heard)}.` : "";
    $("main").className = "stale";
    return showStatus("Disconnected", "bad", `Disconnected: ${reasonOf(error)}.${old} Trying again.`);
  }
  heard = Date.now() / 1000;
  if (!isOutdated()) show(live, askedAt);
}

async function poll() {
  try {
    if (!document.hidden && $("#sign-in").hidden) await refresh();
  } finally {
    setTimeout(poll, 1000);
  }
}

function onSubmit(form, act) {
  form.onsubmit = (submit) => {
    submit.preventDefault();
    act();
  };
}

onSubmit($("#sign-in"), () => {
  const token = $("#token").value.trim();
  $("#token").value = "";
  if (/[^ -~]/.test(token)) return askForToken("The worker refused that token."); // a header cannot carry it
  sessionStorage.setItem("token", token);
  $("#sign-in").hidden = true;
  refresh();
});
onSubmit($("#ask"), tryMessage);
onSubmit($("#search"), () => go({ ...address, ...Object.fromEntries(new FormData($("#search"))) }));
$("nav").onclick = (click) => {
  const { view } = click.target.dataset;
  if (!view || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  go({ model: address.model, view });
};
$("#alarm").onclick = $("#drifted").onclick = (click) => {
  click.preventDefault();
  go({ model: address.model }).then(() => $("#input").scrollIntoView());
};
$("#model").onchange = ({ target }) => go({ ...address, model: target.value });
$("#newer").onclick = () => showReview(true);
$("#promote").onclick = () => isEnabled($("#promote")) && confirmPromote(shownModel.challenger);
$("#back").onclick = goBack;
$("#sign-out").onclick = () => askForToken("");
onpopstate = () => {
  followAddress();
  refresh();
};
followAddress();
poll();
