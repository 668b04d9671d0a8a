// Who has taught a model and its layers, and the classes that they taught.

const FINDINGS = {
  careless: "It disagrees with the model far more often than the others do, so its labels count for little.",
  echo: "It repeats the model's own verdicts, so its labels are left out of the figures.",
};

function sourceRow({ source, lessons, layers, trust, finding }, choose) {
  const believed = trust === null ? [html("span", { class: "quiet" }, "not judged"), html("span")] : bar("", trust, percent(trust)).slice(1);
  believed[0].classList.toggle("past", Boolean(finding));
  return [
    html("button", { class: "link clip", value: source, title: source, onclick: () => choose(source) }, source),
    html("span", { class: "value", title: layers ? `in the model and ${counted(layers, "layer")}` : "" }, number(lessons)),
    ...believed,
    html("span", {}, html("button", { class: "small manage", "aria-label": `Undo ${source}`, onclick: () => confirmUndo(source) }, "Undo…")),
    finding && html("p", { class: "quiet warn across" }, FINDINGS[finding]),
  ];
}

function openSources() {
  const { model } = address;
  const choose = (source) => {
    for (const link of $("#source-list").querySelectorAll(".link")) link.setAttribute("aria-current", link.value === source);
    say($("#source-name"), `Labels by ${source}`);
    listEvents($("#source-lessons"), "v1/live/lessons", { model, source }, empty("It has no labels left."));
  };
  const heads = ["Source", "Lessons", "Believed", "", ""].map((text) => html("span", { class: "quiet" }, text));
  say($("#source-name"), "Labels");
  unload($("#source-lessons"));
  put($("#source-lessons"), empty("Choose a source to see its labels."));
  return load($("#source-list"), () => get("v1/live/sources", { model }), (sources) => (sources.length
    ? html("div", { class: "bars" }, heads, ...sources.map((source) => sourceRow(source, choose)))
    : empty("Nobody has taught this model yet.")));
}

/** `classes` are all names with their lessons, the largest first. */
function classRow([label, lessons], classes) {
  const [[, largest]] = classes;
  const name = html("input", { placeholder: "new name, or a class", "aria-label": `New name for ${label}`, maxlength: 256, list: "class-names", required: "" });
  const onsubmit = (submit) => {
    submit.preventDefault();
    const wanted = name.value.trim();
    if (wanted) confirmRename(label, wanted, classes.some(([other]) => other === wanted));
  };
  return [
    ...bar(label, lessons / largest, number(lessons)),
    html("form", { class: "line manage", onsubmit }, name,
      html("button", { class: "small", "aria-label": `Rename ${label}` }, "Rename…"),
      html("button", { type: "button", class: "small", "aria-label": `Retire ${label}`, onclick: () => confirmRetire(label) }, "Retire…")),
  ];
}

function openClasses() {
  return load($("#class-list"), () => get("v1/live/classes", { model: address.model }), (classes) =>
    bars(classes.map((sized) => classRow(sized, classes)), "This model has no classes yet."));
}
