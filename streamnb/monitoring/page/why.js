// Why a verdict was given: its evidence, and the lessons behind it.

function evidence(explanation) {
  const fields = explanation.fields.filter(({ score }) => Math.abs(score) >= 0.005);
  const largest = Math.max(...fields.map(({ score }) => Math.abs(score)));
  const faint = Math.max(...fields.flatMap(({ terms }) => terms.map(({ score }) => Math.abs(score)))) / 10;
  const rows = fields.slice(0, 7).map(({ field, score, terms, note }) => {
    if (terms.length === 1 && terms[0].score === score) { // a value, or a single word
      const value = Number(terms[0].term);
      const shown = Number.isFinite(value) && !Number.isInteger(value) ? Number(value.toPrecision(5)) : terms[0].term;
      return [...bar(`${field}: ${shown}`, score / largest, signed(score)), note && html("div", { class: "terms quiet" }, note)];
    }
    const chips = terms.filter((term) => Math.abs(term.score) >= faint).slice(0, 6).map((term) =>
      html("span", { class: term.score < 0 ? "against" : "" }, `${term.term} ${signed(term.score)}`));
    return [...bar(field, score / largest, signed(score)), chips.length > 0 && html("div", { class: "terms" }, chips)];
  });
  const rest = fields.slice(rows.length).reduce((sum, { score }) => sum + score, 0);
  if (rest) rows.push(bar(`${fields.length - rows.length} more`, Math.max(-1, Math.min(rest / largest, 1)), signed(rest)));
  const odds = `Log odds of ${signed(explanation.score)} for ${explanation.label} (+) against ${explanation.against} (−), by field`;
  return [html("p", { class: "quiet" }, odds), html("div", { class: "bars" }, ...rows)];
}

function verdictLine({ label, status, probabilities, needs, rule, audit, unfamiliar }) {
  if (label === null) return html("p", { class: "quiet" }, "No verdict: the model had no lessons.");
  const remarks = [
    needs && `It needs more lessons of ${needs}.`,
    unfamiliar && "It is like no lesson.",
    audit && "It was marked for audit.",
  ];
  return html("div", { class: "line" },
    html("p", { class: "figure" }, rule ? label : `${label} ${chance(probabilities[label], 1)}`),
    html("span", { class: status === "ok" ? "pill good" : "pill warn" }, status.replace("_", " ")),
    html("span", { class: "quiet" }, remarks.filter(Boolean).join(" ")));
}

const part = (heading, content) => (content.length ? [html("h3", {}, heading), ...content] : []);
const notes = (sentences, kind = "") => sentences.map((sentence) => html("p", { class: `quiet note ${kind}` }, sentence));

function lessonTable(lessons, valueOf, follow) {
  const rows = lessons.map((lesson) => {
    const given = lesson.history.at(-1);
    const about = [describe(given), given.time && clock(given.time), lesson.suspect && "suspect", lesson.words?.join(", ")];
    return [
      html("button", { class: "link clip", title: `Why? ${lesson.id}`, onclick: () => follow(lesson) }, lesson.subject || lesson.id),
      clipped("span", about.filter(Boolean).join(" · "), "quiet"),
      html("span", { class: "value" }, valueOf(lesson)),
    ];
  });
  return rows.length ? [html("div", { class: "bars lessons" }, ...rows)] : [];
}

const lessonsBehind = ({ lessons, nearest }, follow) => [
  ...part("The lessons that are most like it, by distance", lessonTable(nearest, ({ distance }) => distance.toFixed(2), follow)),
  ...part("The lessons that did most for it", lessonTable(lessons, ({ score }) => signed(score), follow)),
];

function labelsGiven(history) {
  const rows = history.map((given) => html("li", {}, describe(given), given.time && html("span", { class: "quiet" }, ` ${clock(given.time)}`)));
  return part("Its labels, the oldest first", rows.length ? [html("ol", {}, rows)] : []);
}

function otherVerdicts({ verdicts, verdict: shown, prediction: { id } }) {
  const rows = verdicts.map(({ number, model, time, label, source, recipients }) => html("li", {},
    html("button", { class: "link", "aria-current": number === shown, onclick: () => followWhy({ model, id, number }) }, label ?? "no verdict"),
    html("span", { class: "quiet" }, [` ${clock(time)}`, (source || recipients) && `for ${source || recipients}`, `in ${model}`].filter(Boolean).join(" · "))));
  return part("All its verdicts, the newest first", rows.length > 1 ? [html("ol", { reversed: "" }, rows)] : []);
}

function asGiven({ prediction, now, scored, verdicts, verdict }) {
  const words = verdicts.find(({ number }) => number === verdict)?.words ?? [];
  return [
    verdictLine(prediction),
    scored && html("p", { class: "quiet" }, `Given ${clock(scored)}.`),
    words.length > 0 && html("div", { class: "terms deciding" }, html("b", {}, "Decided by"), words.map((word) => html("span", {}, word))),
    now.label !== null && now.version !== prediction.version && html("p", { class: "quiet" },
      `The model has changed since, and now says ${now.label} ${chance(now.probabilities[now.label], 1)}.`),
  ];
}

const reasonsFor = (answer) => [
  ...labelsGiven(answer.history),
  ...otherVerdicts(answer),
  ...part("The evidence, as the model is now", answer.explanation ? evidence(answer.explanation) : []),
  ...notes(answer.notes),
  ...lessonsBehind(answer, followWhy),
];

const trail = []; // the events that were followed in the dialog; the last is shown

/** `onClose` is told the event's labels, which may have changed here. */
function openWhy({ model, id, number }, onClose) {
  const dialog = $("#why");
  dialog.onclose = () => {
    if (!dialog.open) unload($("#reasons"));
    if (onClose) get("v1/live/labels", { model, id }).then(onClose, () => {});
  };
  dialog.showModal();
  trail.length = 0;
  followWhy({ model, id, number });
}

function followWhy(event) {
  trail.push(event);
  const { model, id, number: verdict } = event;
  const ask = () => get("v1/live/why", { model, id, verdict });
  const [given, reasons] = [html("div"), html("div")];
  const redraw = (answer) => {
    put(given, asGiven(answer));
    return reasonsFor(answer);
  };
  $("#back").hidden = trail.length < 2;
  $("#close-why").focus();
  put($("#reasons"), empty("Tracing the verdict…"));
  load($("#reasons"), ask, (answer) => {
    const { title, detail, message_id } = answer.event;
    put(reasons, redraw(answer));
    return [
      clipped("b", answer.subject || title || id, "name"),
      html("p", { class: "quiet" }, [detail, message_id, title && `id ${id}`, `model ${model}`].filter(Boolean).join(" · ")),
      labeller(answer.event, () => load(reasons, ask, redraw)),
      given,
      reasons,
    ];
  });
}

function goBack() {
  trail.pop();
  followWhy(trail.pop());
}
