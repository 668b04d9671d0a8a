// The views beside the overview. Each loads when it is opened, and then holds still.

/** The start of a local day, as Unix time. */
function dayStart(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + later) / 1000;
}

function openHistory() {
  const { model, text, label, source, since, until } = address;
  const query = { model, text, label, source, since: since && dayStart(since), until: until && dayStart(until, 1) };
  const none = [text, label, source, since, until].some(Boolean)
    ? empty("No recent verdict matches. ", text && html("button", { class: "link", onclick: () => openWhy({ model, id: text }) }, "Look that id up among the lessons"))
    : empty("This worker has no verdict of this model in its history (monitoring.history).");
  listEvents($("#verdicts"), "v1/live/verdicts", query, none);
}

function openSuspects() {
  const none = empty(shownModel.why_no_suspects ?? "No label is suspect.");
  listEvents($("#suspect-lessons"), "v1/live/lessons", { model: address.model, suspect: true }, none);
}

function openMine() {
  listEvents($("#my-lessons"), "v1/live/mine", { model: address.model }, empty(`This model has no label by ${reader.source}.`));
}

function judgement({ labels, model_errors: own, challenger_errors: other, significant }) {
  if (!labels) return ["No label has come since it caught up, so there is nothing to compare yet.", "quiet"];
  if (own === other) return [`On the same ${counted(labels, "label")}, the two made as many errors.`, ""];
  const difference = `${number(Math.abs(own - other))} ${other < own ? "fewer" : "more"}`;
  const text = `On the same ${counted(labels, "label")}, the challenger made ${difference} errors.`;
  return significant ? [`${text} That is more than chance.`, other < own ? "good" : "bad"] : [`${text} That could be chance.`, ""];
}

function showChallenger({ name, challenger }, state) {
  $("#promote").hidden = !challenger;
  enable($("#promote"), Boolean(challenger?.ready));
  say($("#promote"), challenger?.rollback ? "Roll back…" : "Promote…");
  if (!challenger) {
    return put($("#comparison"), empty("This model has no challenger. Build one from its lessons, with other settings, as in ",
      html("code", {}, `streamnb challenge${flags(state, name)} --set window=5000`), ". It scores in the shadow, and never answers."));
  }
  const { labels, settings } = challenger;
  const [text, kind] = challenger.ready ? judgement(challenger) : ["It is being built from the model's lessons.", "quiet"];
  const side = (heading, errors, at) => html("div", {},
    html("h3", {}, heading),
    html("p", { class: "figure" }, figure(labels ? percent(1 - errors / labels, 1) : "–", `right, with ${counted(errors, "error")}`)),
    settings.map((row) => html("p", {}, html("code", {}, `${row[0]} = ${JSON.stringify(row[at])}`))));
  put($("#comparison"), html("p", { class: kind }, text), html("div", { class: "pair" },
    side("The model, which answers", challenger.model_errors, 1), side(challenger.rollback ? "The challenger, which answered before" : "The challenger", challenger.challenger_errors, 2)));
}

const VIEWS = {
  overview() {}, history: openHistory, moves: openMoves, mine: openMine, sources: openSources,
  classes: openClasses, suspects: openSuspects, challenger() {},
};
