// Giving an event a label, confirming a suspect one, and taking one's last label back.

// A source cannot vouch for its own label, so a page without a named token has a second name for that.
const SECOND_LOOK = "live-page (second look)";
const MOST_BUTTONS = 8;
let reader = { name: null, source: null, may: [] }; // who is signed in

const describe = ({ label, source }) => `${label ?? "no label"} (by ${source})`;
const isMine = ({ source }) => source === reader.source || (!reader.name && source === SECOND_LOOK);

/** What a label did, and in which colour to say it. The labels are the event's, before and after. */
function effectOf(outcome, before, after) {
  const [was, now] = [before.at(-1), after.at(-1)];
  if (outcome === "waiting") return ["Not learned yet: this worker no longer holds the event. The label waits for it.", "bad"];
  if (outcome === "learned") return [`Learned as ${now?.label}.`, "good"];
  if (outcome !== "repeated" && outcome !== "corrected") return [`Not learned: ${outcome}.`, "bad"];
  if (was?.label !== now?.label) {
    return !was || isMine(was) ? [`Corrected to ${now?.label}.`, "good"] : [`Now ${now?.label}, in place of ${describe(was)}.`, "warn"];
  }
  if (was?.source === now?.source) return [`It was ${now?.label} already. Nothing changed.`, ""];
  return [`Confirmed as ${now.label}.${isMine(was) ? "" : ` It is your label too now, and stays if ${was.source} is undone.`}`, "good"];
}

/** A retraction takes all of a source's labels, so those that are to stay are given again. */
function takingBack(labels) {
  const source = labels.findLast(isMine)?.source ?? reader.source;
  const run = labels.slice(labels.findLastIndex((given) => given.source !== source) + 1);
  const again = run.slice(0, -1).map(({ label }) => (label === null ? { source, forget: true } : { source, label }));
  return [{ source, retract: true }, ...again];
}

/** A click on a class that was renamed or retired would make it again. Its buttons keep their places. */
function withdrawClass(label) {
  for (const button of document.querySelectorAll(".classes button")) {
    if (button.dataset.label !== label) continue;
    enable(button, false);
    button.title = `${label} was renamed or retired`;
  }
}

/**
 * The controls that label an event. `onChange` is told its labels after each change that is made here.
 * `update` takes them as the ledger has them, and `offer` takes classes with their probabilities.
 */
function labeller({ model, id, title, classes, history, suspect }, onChange = () => {}) {
  let [shown, changedAt, unsaved, saving] = [null, 0, 0, Promise.resolve()];
  const state = html("span", { role: "status" });
  const other = html("input", { placeholder: "other ⏎", "aria-label": "Another label", maxlength: 256, list: "class-names" });
  const buttons = html("div", { class: "classes teach" }, other);
  const takeBack = html("button", { type: "button", class: "take-back teach", onclick: () => isEnabled(takeBack) && save(retract) }, "Take it back");
  const tell = (text, kind) => Object.assign(state, { textContent: text, title: text, className: `state quiet clip ${kind}` });
  const classButtons = () => buttons.querySelectorAll("button[value]");
  const labelsNow = () => get("v1/live/labels", { model, id });
  const send = (events) => sendEvents(events.map((event) => ({ id, model, ...event })));

  function teachButton(label, attributes, ...content) {
    const button = html("button", { type: "button", "data-label": label, ...attributes, onclick: () => isEnabled(button) && save(teach, label) }, content);
    return button;
  }

  /** With `holdStill`, only those that make the row no higher. */
  function offer(offered, holdStill = false) {
    const present = new Set([...classButtons()].map(({ value }) => value));
    const height = holdStill && buttons.offsetHeight;
    for (const [label, probability] of offered.filter(([name]) => !present.has(name)).slice(0, MOST_BUTTONS - present.size)) {
      const button = teachButton(label, { value: label, title: label },
        html("span", { class: "clip" }, label), probability !== null && html("small", {}, chance(probability)));
      other.before(button);
      if (holdStill && buttons.offsetHeight > height) button.remove();
    }
  }

  function show(labels) {
    shown = JSON.stringify(labels);
    const last = labels.at(-1);
    for (const button of classButtons()) button.setAttribute("aria-pressed", button.value === last?.label);
    enable(takeBack, labels.some(isMine));
    if (isEnabled(takeBack)) takeBack.classList.add("used");
    tell(last ? `${last.label ? "Labelled " : ""}${describe(last)}` : "", "");
  }

  function update(labels, askedAt) {
    if (!unsaved && askedAt >= changedAt && JSON.stringify(labels) !== shown) show(labels);
  }

  async function teach(before, label) {
    const last = before.at(-1);
    const isOwnSuspect = suspect && last?.label === label && last.source === reader.source;
    if (isOwnSuspect && reader.name) return { said: ["This label is your own, so someone else must confirm it.", "warn"], after: before };
    const { outcome } = await send([{ source: isOwnSuspect ? SECOND_LOOK : reader.source, label }]);
    const after = await labelsNow();
    return { said: effectOf(outcome, before, after), after, waits: outcome === "waiting" };
  }

  async function retract(before) {
    await send(takingBack(before));
    const after = await labelsNow();
    const gone = before.filter(isMine).length - after.filter(isMine).length;
    const taken = gone > 1 ? `Taken back, with ${counted(gone - 1, "earlier label")} of yours.` : "Taken back.";
    return { said: [`${taken} ${after.at(-1)?.label ? `It is ${describe(after.at(-1))} again.` : "It has no label."}`, ""], after };
  }

  /** One after the other, in the order of the clicks. */
  function save(change, label) {
    unsaved += 1;
    tell(label ? `Saving ${label}…` : "Taking it back…", "");
    saving = saving.then(async () => {
      try {
        const { said, after, waits } = await change(await labelsNow(), label);
        show(after);
        if (waits) enable(takeBack, true);
        tell(...said);
        onChange(after);
      } catch (error) {
        enable(takeBack, true); // the label may have arrived all the same
        tell(`Not confirmed: ${reasonOf(error)}`, "bad");
      }
      takeBack.classList.add("used");
      [unsaved, changedAt] = [unsaved - 1, performance.now()];
    });
  }

  const onsubmit = (submit) => {
    submit.preventDefault();
    if (other.value.trim()) save(teach, other.value.trim());
  };
  const inForce = history.at(-1)?.label;
  offer(classes);
  if (inForce) offer([[inForce, null]]);
  if (suspect && inForce) other.after(teachButton(inForce, { class: "vouch" }, `Confirm ${inForce}`));
  show(history);
  const form = html("form", { class: "choices", "aria-label": `Label ${title || id}`, onsubmit }, buttons, state, takeBack);
  return Object.assign(form, { update, offer });
}
