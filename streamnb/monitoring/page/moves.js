// What `streamnb imap` has moved or tagged, and putting it back.

const SINCE_THE_MOVE = { "put back": "It was put back.", "moved on": "It has been moved elsewhere since.", gone: "It was deleted." };

function moveRow(move) {
  const { id, model } = move;
  const state = html("span", { role: "status", class: "state quiet clip" }, SINCE_THE_MOVE[move.state]);
  const tell = (text, kind = "") => Object.assign(state, { textContent: text, title: text, className: `state quiet clip ${kind}` });
  const button = html("button", { class: "small manage", onclick: () => isEnabled(button) && putBack() }, "Put it back");

  function putBack() {
    enable(button, false);
    tell("Putting it back…");
    command("v1/live/put-back", { id, model }).then(() => tell("It is back in the inbox, and learned as good mail.", "good"), (error) => {
      enable(button, true);
      tell(`Not confirmed: ${reasonOf(error)}`, "bad");
    });
  }

  enable(button, move.state === "filed");
  const name = move.subject || id;
  const did = `${move.action === "tag" ? "Tagged" : "Moved to"} ${move.folder}: ${move.reason}`;
  return html("li", {},
    html("div", { class: "line" },
      html("button", { class: "link clip", title: `Why? ${name}`, onclick: () => openWhy({ model, id }) }, name),
      clipped("span", `${clock(move.time)} · ${move.account}`, "quiet")),
    clipped("p", [move.sender, did].filter(Boolean).join(" · "), "quiet"),
    html("div", { class: "line start" }, button, state));
}

function openMoves() {
  const ask = () => request("v1/live/moves", { signal: null }); // it may have to ask the mail server
  load($("#move-list"), ask, (moves) => (moves.length
    ? html("ul", { class: "events" }, moves.map(moveRow))
    : empty("No message has been moved or tagged yet.")));
}
