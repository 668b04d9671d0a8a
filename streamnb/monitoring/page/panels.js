// The panels that only show what /v1/live says.

const UNWATCHED = "This model is past monitoring.models. Name it in the settings to have its input watched.";
const UNFAIR = "Only unsure verdicts or only mistakes were labelled, and those do not show how good the model is. Set model.audit to have that measured.";

const quoted = (word) => (/^[\w:@./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`); // for a shell
const flags = (state, model) => ` --state=${quoted(state)}${model === "default" ? "" : ` --model=${quoted(model)}`}`;
const figure = (value, unit) => [value, " ", html("small", {}, unit)];

function showTile(id, value, unit, note, traffic, series) {
  $(`#${id} .figure`).replaceChildren(...figure(value, unit));
  say($(`#${id} .quiet`), note);
  drawSpark($(`#${id} .spark`), traffic.map((point) => [point.time, point[series]]));
}

function showTraffic(live, stalled) {
  const { traffic } = live;
  const last = stalled ? undefined : traffic.at(-1);
  showTile("throughput", last ? number(last.rate, last.rate < 10 ? 1 : 0) : "–", "events a second",
    `${counted(live.events, "event")} since the start`, traffic, "rate");
  showTile("latency", last?.p99 ? duration(last.p99) : "–", "p99",
    last?.p50 ? `median ${duration(last.p50)}` : "no answers in the last 5 s", traffic, "p99");
  const labels = `${counted(live.waiting_labels, "label")} waiting, ${number(live.unmatched_labels)} unmatched`;
  showTile("lag", last ? number(last.lag) : "–", live.kafka ? "events unread" : "requests queued",
    live.log_lag ? `${counted(live.log_lag, "log record")} behind` : labels, traffic, "lag");
  const reasons = Object.entries(live.dead_letters).sort((a, b) => b[1] - a[1]);
  const named = reasons.map(([reason, count]) => `${number(count)} ${reason.replace("_", " ")}`);
  showTile("rejected", number(reasons.reduce((total, [, count]) => total + count, 0)),
    "since the start", named.join(", ") || "nothing was rejected", traffic, "rejected");
}

function showQuality({ name, version, rolling, has_labels, curve, drifts }, { now, state }) {
  $("#first-steps").hidden = Boolean(version);
  for (const id of ["#scores", "#curve", "#drift"]) $(id).hidden = !version;
  if (!version) showFirstSteps(name, state);
  say($("#window"), rolling ? `over the last ${counted(rolling.count, "label")}` : "");
  const scores = !rolling ? [] : [
    figure(percent(rolling.accuracy, 1), "right"),
    figure(rolling.log_loss.toFixed(3), "log loss"),
    figure(rolling.calibration_error.toFixed(3), "calibration error"),
  ];
  put($("#scores"), scores.map((score) => html("p", { class: "figure" }, score)));
  if (rolling && curve.length) drawAccuracy($("#curve"), curve, drifts, now);
  else put($("#curve"), empty(rolling ? "" : has_labels ? UNFAIR : "No labels to judge by since this worker started."));
  const matrix = $("#confusion");
  const isEstimated = rolling && rolling.cells.flat().reduce((a, b) => a + b) !== rolling.count; // a label stands for several verdicts
  say($("#axes"), `label down, prediction across${isEstimated ? "; estimated" : ""}`);
  put(matrix, rolling ? confusionTable(rolling, matrix.clientWidth) : empty(has_labels ? "" : "No labels to compare with yet."));
  const drift = drifts.at(-1);
  const remarks = [
    drift && `Drift at ${clock(drift.time)}: errors rose from ${percent(drift.before, 1)} to ${percent(drift.after, 1)}.`,
    !drift && rolling && "No drift found.",
    curve.length && now - curve.at(-1)[0] > 60 && `The last label came ${duration(now - curve.at(-1)[0])} ago.`,
  ];
  say($("#drift"), remarks.filter(Boolean).join(" "));
  $("#drift").classList.toggle("warn", Boolean(drift) && now - drift.time < 3600);
}

function showFirstSteps(name, state) {
  const model = name === "default" ? {} : { model: name };
  const event = JSON.stringify({ ...model, text: "Win a prize", label: "spam" });
  const bearer = sessionStorage.getItem("token") ? ' -H "Authorization: Bearer $TOKEN"' : "";
  say($("#teach-by-run"), `streamnb run${flags(state, name)} events.jsonl`);
  say($("#teach-by-http"), `curl ${new URL("v1/events", location.href)}${bearer} --json ${quoted(event)}`);
}

function showModel(model) {
  const { mix, weights, statuses } = model;
  const predictions = Object.values(statuses).reduce((a, b) => a + b, 0);
  const facts = [
    model.version && `version ${number(model.version)}`,
    model.version && `${counted(model.lessons, "lesson")} in ${bytes(model.bytes)}`,
  ];
  say($("#facts"), facts.filter(Boolean).join(" · "));
  const most = Math.max(...mix.flatMap(({ predicted, taught }) => [predicted, taught])) * 1.05;
  put($("#mix"), bars(
    mix.map(({ label, predicted, taught }) =>
      bar(label, predicted / most, predictions ? percent(predicted, most < 0.1 ? 1 : 0) : "–", taught / most)),
    "No classes yet."));
  const smaller = model.classes.length - mix.length;
  if (smaller > 0) $("#mix").append(html("p", { class: "quiet" }, `and ${number(smaller)} smaller`));
  say($("#lookalikes"), model.lookalikes.replace(/(^|\. )the/g, "$1The"));
  put($("#weights"), bars(
    weights.map(([name, weight]) => bar(name, weight / Math.abs(weights[0][1]), signed(weight))),
    model.version ? "No weight has moved from its start, or this model has no combiner." : "Nothing has been learned yet."));
}

function showInput({ input, watched }) {
  const { faults, drift, spread } = input;
  put($("#faults"), faults.length ? html("div", { class: "bars" }, ...faults.map((fault) => [
    clipped("span", fault.field),
    clipped("span", `${fault.fault.replace("_", " ")}, ${fault.recent ? "now" : `until ${clock(fault.time)}`}`,
      fault.recent ? "bad" : "quiet"),
    html("span", { class: "value" }, number(fault.count)),
  ])) : empty(watched ? "No field was missing, unknown or of another type." : UNWATCHED));
  put($("#field-drift"), bars(
    drift.map(([field, distance]) => {
      const row = bar(field, distance, distance.toFixed(2), input.drifted);
      row[1].classList.toggle("past", distance > input.drifted);
      return row;
    }),
    watched ? "This needs 50 lessons and 50 events." : ""));
  put($("#spread"), spread === null ? empty(watched ? "This needs two classes and 50 events." : "") : [
    html("p", { class: "figure" }, figure(spread.toFixed(2), "across the middle 80%")),
    html("p", { class: "quiet" }, "Near 0, the model gives every event the same score: it cannot tell them apart."),
  ]);
  const drifted = drift.filter(([, distance]) => distance > input.drifted).length;
  $("#alarm").hidden = !input.is_broken;
  $("#drifted").hidden = input.is_broken || !drifted;
}
