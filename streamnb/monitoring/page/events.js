// Lists of events, each of which can be labelled. A row never changes its size.

const keyOf = ({ model, id }) => JSON.stringify([model, id]);

/** `inReview` leaves out what holds for that whole list. */
function eventRow(event, inReview) {
  const { model, id, label, status, source } = event;
  const name = event.title || id;
  const controls = labeller(event);
  const about = [
    event.time && clock(event.time),
    model !== address.model && model,
    source && !event.history.some((given) => given.source === source) && `for ${source}`,
    !inReview && label && `judged ${label}`,
    event.rule && `by the rule ${event.rule}`,
    (status === "warming_up" || (status === "unsure" && !inReview)) && status.replace("_", " "),
    event.unfamiliar && "like no lesson",
  ];
  const onclick = () => openWhy(event, (labels) => controls.update(labels, performance.now()));
  const row = html("li", {},
    html("div", { class: "line" },
      html("button", { class: "link clip", title: `Why? ${name}`, onclick }, name),
      event.audit && html("span", { class: "pill audit", title: "A sure verdict that was drawn for a check. Label it, right or wrong." }, "audit"),
      clipped("span", about.filter(Boolean).join(" · "), "quiet")),
    event.title && clipped("p", event.detail || id, "quiet"),
    controls);
  return Object.assign(row, { update: controls.update, offer: controls.offer });
}

/** Fills a box with the events of a route, a page at a time. */
function listEvents(box, path, query, otherwise) {
  const list = html("ul", { class: "events" });
  const more = html("button", { class: "more", onclick: () => isEnabled(more) && extend() });
  let after;

  function add({ events, next }) {
    list.append(...events.map((event) => eventRow(event, false)));
    after = next;
    enable(more, Boolean(next));
    say(more, next ? "Show more" : "That is all");
    return list.children.length || next ? [list, more] : otherwise;
  }

  function extend() {
    enable(more, false);
    get(path, { ...query, after }).then(add, (error) => {
      enable(more, true);
      say(more, `Try again: ${reasonOf(error)}`);
    });
  }

  return load(box, () => get(path, query), add);
}

const READING_MS = 5000; // a full review list changes no more often
const review = { latest: [], rows: new Map(), listedAt: 0 };
const isReviewInUse = () => $("#doubts").matches(":hover, :focus-within") || $("#why").open || matchMedia("(pointer: coarse)").matches;

/** The list holds still under a pointer, a finger or the keyboard, so that no label goes astray. */
function showReview(force = false) {
  const [list, { latest, rows }] = [$("#unsure"), review];
  const beingRead = rows.size >= 5 && Date.now() - review.listedAt < READING_MS;
  if (force) rows.clear(); // so that each gets today's classes
  if (!rows.size || !(isReviewInUse() || beingRead)) {
    review.rows = new Map(latest.map((event) => [keyOf(event), rows.get(keyOf(event)) ?? eventRow(event, true)]));
    const wanted = [...review.rows.values()];
    if (wanted.length !== list.children.length || wanted.some((row, at) => row !== list.children[at])) {
      review.listedAt = Date.now();
      put(list, wanted);
    }
    if (force) list.scrollTop = 0;
  }
  const newer = latest.filter((event) => !review.rows.has(keyOf(event))).length;
  say($("#newer"), newer ? `Show ${newer} newer` : "Refresh");
  $("#no-unsure").hidden = review.rows.size > 0;
}

/** `labelled` are those that have left the queue, and may still be on the screen. */
function takeReview(events, labelled, askedAt) {
  review.latest = events;
  for (const event of [...events, ...labelled]) review.rows.get(keyOf(event))?.update(event.history, askedAt);
  for (const event of events) {
    const row = review.rows.get(keyOf(event));
    if (row && !row.matches(":hover, :focus-within")) row.offer(event.classes, isReviewInUse());
  }
  showReview();
}
