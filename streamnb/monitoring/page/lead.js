// What the overview leads with: how many events needed nobody, and how right their verdicts were.

function showNeededNobody({ needed_nobody: share, precision }) {
  put($("#nobody .figure"), figure(share === null ? "–" : percent(share, 1), "of the latest events"));
  $("#nobody .fill").style.width = portion(share ?? 0);
  const others = precision?.audit ? "The others were unsure or were marked for audit" : "The others were unsure";
  say($("#nobody .quiet"), share === null
    ? "No verdict has been given since this worker started."
    : `Their verdicts were ok, so they could be acted on. ${others}, and wait for a person.`);
}

/** The figure's colour, and the sentence under it. */
function judgePrecision(precision) {
  if (!precision) return ["", "It is not measured. Set model.precision, or model.audit, to have a share of the ok verdicts checked."];
  const { target, kept, reason, audited: { labels, low, high } } = precision;
  if (!kept) return ["bad", `The target cannot be kept, so every verdict is unsure. ${reason}`];
  if (!labels) return ["", "No audit has been labelled yet. They are in the list to review."];
  const interval = `Between ${percent(low, 1)} and ${percent(high, 1)}, by ${counted(labels, "labelled audit")}.`;
  return target !== null && high < target ? ["bad", `${interval} That is below the target.`] : ["", interval];
}

function showPrecision({ precision }) {
  const { target = null, audited: { precision: measured = null, low, high } = {} } = precision ?? {};
  const [kind, sentence] = judgePrecision(precision);
  put($("#precision .figure"), figure(measured === null ? "–" : percent(measured, 1), "of the ok verdicts were right"));
  say($("#target"), target === null ? "" : `target ${number(100 * target, 2)}%`);
  Object.assign($("#precision > .quiet"), { textContent: sentence, title: sentence, className: `quiet ${kind}` });

  const from = Math.min(0.8, Math.floor(10 * Math.min(low ?? 1, target ?? 1)) / 10); // the track ends at 100%
  const place = scale(from, 1, 0, 1);
  Object.assign($("#precision .fill").style, { left: portion(place(low ?? 1)), width: portion(place(high ?? 1) - place(low ?? 1)) });
  Object.assign($("#precision .mark"), { hidden: target === null }).style.left = portion(place(target ?? 1));
  $("#precision .track").title = `From ${percent(from)} to 100%: the interval, and the target as a line`;
}
