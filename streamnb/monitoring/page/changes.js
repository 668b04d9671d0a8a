// Changes to a whole model. Each is shown first, and the worker holds the confirmation to what was shown.

/**
 * `preview` resolves to `{ text, guard }`, or to null if there is nothing to do.
 * `change` takes that guard, and resolves to a sentence.
 */
async function confirmChange({ question, verb, preview, change }) {
  const [dialog, button] = [$("#confirm"), $("#go-on")];
  const tell = (text, kind = "") => Object.assign($("#preview"), { textContent: text, className: kind });
  const refusal = (error) => (error.status === 409
    ? [`Refused: ${error.message}. Close this, and look again.`, "warn"]
    : [`Not confirmed: ${reasonOf(error)}`, "bad"]);
  let shown;
  const run = button.onclick = async () => {
    if (!isEnabled(button)) return;
    enable(button, false);
    say($("#cancel"), "Close");
    tell("Working. Closing this does not stop it.");
    const said = await change(shown.guard).then((text) => [text, "good"], refusal);
    await VIEWS[address.view](); // first, so that nobody goes on to type into a list that is about to be replaced
    if (button.onclick === run) tell(...said);
  };
  say($("#question"), question);
  say($("#cancel"), "Cancel");
  say(button, verb);
  enable(button, false);
  tell("Working out what would change…");
  dialog.showModal();
  $("#cancel").focus();
  try {
    const found = await preview();
    if (button.onclick !== run) return;
    shown = found;
    tell(shown?.text ?? "Nothing would change.");
    enable(button, Boolean(shown));
  } catch (error) {
    if (button.onclick === run) tell(reasonOf(error), "bad");
  }
}

function inLayers({ models }, model) {
  const layers = Object.keys(models).filter((name) => name !== model).length;
  return layers ? ` That includes ${counted(layers, "layer")}.` : "";
}

function confirmUndo(source) {
  const { model } = address;
  const undo = (more) => command("v1/undo", { model, source, ...more });
  const effect = (tally) => `${counted(tally.removed, "lesson")} removed, ${counted(tally.restored, "earlier label")} in force again.`
    + inLayers(tally, model)
    + (tally.frozen ? ` The model's ${counted(tally.frozen, "frozen lesson")} cannot be taken back.` : "");
  confirmChange({
    question: `Take back every label that ${source} gave to ${model}?`,
    verb: "Undo",
    preview: async () => {
      const would = await undo({ dry_run: true });
      return would.labels ? { text: `${counted(would.labels, "label")} would go for good: ${effect(would)}`, guard: { labels: would.labels } } : null;
    },
    change: (guard) => undo(guard).then((done) => `Took back ${counted(done.labels, "label")}: ${effect(done)}`),
  });
}

/** `would` and `did` word the route's answers to the dry run and to the change. */
function confirmClassChange(route, values, { question, verb, would, did }) {
  const { model } = address;
  const ask = (more) => command(route, { model, ...values, ...more });
  confirmChange({
    question,
    verb,
    preview: () => ask({ dry_run: true }).then((tally) => ({ text: would(tally) + inLayers(tally, model), guard: { lessons: tally.lessons } })),
    change: (guard) => ask(guard).then(did),
  });
}

function confirmRename(old, name, merges) {
  confirmClassChange("v1/rename", { old, new: name }, {
    question: merges ? `Merge ${old} into ${name}?` : `Rename ${old} to ${name}?`,
    verb: merges ? "Merge" : "Rename",
    would: ({ lessons, merged }) => `${counted(lessons, "lesson")} of ${old} would ${merged ? `join those of ${name}. The two cannot be parted again.` : `be called ${name}.`}`
      + " A label with the old name would make that class again, so change what sends it too.",
    did: ({ lessons, merged }) => `${merged ? "Merged" : "Renamed"}: ${name} has the ${counted(lessons, "lesson")} of ${old}.`,
  });
}

function confirmRetire(label) {
  const restored = (tally) => (tally.restored ? ` For ${number(tally.restored)} of them, an earlier label is then in force.` : "");
  confirmClassChange("v1/retire", { label }, {
    question: `Retire the class ${label}?`,
    verb: "Retire",
    would: (tally) => `${counted(tally.lessons, "lesson")} would be taken out for good, and no event would be called ${label}.${restored(tally)}`,
    did: ({ lessons }) => `Retired ${label}, with its ${counted(lessons, "lesson")}.`,
  });
}

function confirmPromote({ number: challenger, rollback }) {
  const { model } = address;
  confirmChange({
    question: rollback ? `Roll ${model} back to the model that answered before?` : `Let the challenger answer for ${model}?`,
    verb: rollback ? "Roll back" : "Promote",
    preview: async () => ({ text: "The two change places, on every worker. The other goes on learning, so this can be reversed.", guard: { challenger } }),
    change: (guard) => command("v1/promote", { model, ...guard }).then(() => (rollback
      ? "Rolled back. The model that was promoted is the challenger again."
      : "Promoted. The former model is now the challenger.")),
  });
}
