// Try a message: it is explained, and not kept.

const EXAMPLES = {
  mail: "From: someone@example.org\nSubject: Lunch?\n\nPaste a whole message, or only its text.",
  text: "Paste some text.",
  json: '{"features": {"height": 5.5, "plan": "pro"}}',
};
const HEADER_LINES = /^(?:From \S+ .*\n)?(?:[\w-]+:.*(?:\n|$)(?:[ \t].*\n)*)+/;
const SURE_HEADER = /^(?:subject:|received:\s*(?:from|by)\b|message-id:\s*<|content-type:\s*\w+\/|mime-version:\s*1|date:.*\d:\d\d)/im;
const ADDRESS_HEADER = /^(?:from|sender|to|cc|bcc|reply-to|return-path|delivered-to):.*\S@\S/im;
const FIRST_HEADER = /^(?:From |(?:from|sender|to|cc|bcc|subject|date|received|references|organization|importance|precedence|\w+-[\w-]+):)/i;

/**
 * "URGENT: act now" and "To: whom it may concern" have the form of a header. So headers must hold
 * one that only mail has, or else an address and then an empty line. They must also begin as mail
 * usually does, unless they have all three.
 */
function splitMail(pasted) {
  const text = pasted.trimStart();
  const [head] = text.match(HEADER_LINES) ?? [""];
  const body = text.slice(head.length);
  const hasEmptyLine = /^[ \t]*\n/.test(body);
  const lastLine = head.trimEnd().split("\n").at(-1);
  const endsClearly = hasEmptyLine || SURE_HEADER.test(lastLine) || ADDRESS_HEADER.test(lastLine);
  const [isSure, isAddressed] = [SURE_HEADER.test(head), ADDRESS_HEADER.test(head) && hasEmptyLine];
  const isMail = FIRST_HEADER.test(head) ? isSure || isAddressed : isSure && isAddressed;
  return isMail && endsClearly ? [head.trimEnd(), body.trimStart()] : ["", text];
}

let formsOf = null; // the model, and what it reads, that "Read as" was filled for

/** A text counts only under a name that the model has learned, so each of those is a choice. */
function offerForms({ name, reads, texts }) {
  const [choice, wanted] = [$("#reads"), JSON.stringify([name, reads, texts])];
  if (formsOf !== wanted) {
    formsOf = wanted;
    put(choice,
      html("option", { value: "mail" }, "mail"),
      texts.map((field) => html("option", { value: "text", "data-field": field }, field)),
      html("option", { value: "json" }, "a JSON event"));
    choice.value = reads;
  }
  $("#message").placeholder = EXAMPLES[choice.value];
}

/** The event, and a sentence on how it was read. */
function trialEvent(pasted, { value: reads, dataset: { field } }) {
  if (reads === "json") return [JSON.parse(pasted)];
  if (reads === "text") return [{ text: { [field]: pasted } }];
  const [head, body] = splitMail(pasted);
  const headers = head.match(/^[\w-]+:/gm)?.length;
  const how = head ? `Read as ${counted(headers, "header")} and ${body ? "a" : "no"} body.` : "Read as a body without headers.";
  return [{ mail: `${head || "Subject:"}\n\n${body}` }, how];
}

function tryMessage() {
  const box = $("#verdict");
  let event, how;
  try {
    [event, how] = trialEvent($("#message").value, $("#reads").selectedOptions[0]);
  } catch (error) {
    unload(box);
    return put(box, html("p", { class: "empty bad" }, `No verdict: this is not JSON (${error.message})`));
  }
  const id = `trial ${Math.random()}`; // under its own id, a message that was taught has its old verdict
  const body = JSON.stringify({ ...event, id, model: address.model });
  load(box, () => post("v1/why", "application/json", body), (answer) => [
    verdictLine(answer.prediction),
    how && html("p", { class: "quiet" }, how),
    ...notes(answer.notes, "warn"),
    ...(answer.explanation ? evidence(answer.explanation) : []),
    ...lessonsBehind(answer, openWhy),
  ]);
}
