"""A prediction in SpamAssassin's terms: a score, a symbol, a report, and headers on the message."""

import math
import re
from dataclasses import dataclass
from email.header import Header
from importlib.metadata import version

from streamnb.errors import Rejected
from streamnb.events import Prediction
from streamnb.features.identity import ID_HEADER, split_message
from streamnb.runtime.sender_rules import KEEPING, REASONS

SPAM, HAM = "spam", "ham"
THRESHOLD = 5.0
MAX_SCORE = 20.0
_ODDS_AT_THRESHOLD = 4  # a probability of 0.8, the default confidence
_REPORT_FIELDS = 12

_HEAD_BYTES = 512 * 1024
_VERSION = version("streamnb")

_VERDICT_HEADER = re.compile(rb"\n[Xx]-((?i:spam|streamnb)[-_: \t].*+(?:\n[ \t].*+)*+)")
_CONTINUATION = re.compile(rb"(?:[ \t].*+\n)*+")


@dataclass(frozen=True, slots=True)
class Verdict:
    prediction: Prediction
    status: str  # the prediction's, or "known" where someone has labelled this message
    label: str | None  # None unless it is known or the model is sure
    score: float  # at or above THRESHOLD if and only if the label is spam

    @classmethod
    def of(cls, prediction: Prediction) -> "Verdict":
        if (known := prediction.get("known_label")) is not None:
            return cls(prediction, "known", known, MAX_SCORE if known == SPAM else -MAX_SCORE)
        if (status := prediction["status"]) == "warming_up":
            return cls(prediction, status, None, 0.0)
        if (rule := prediction.get("rule")) == "senders.junk":
            return cls(prediction, status, SPAM, MAX_SCORE)
        if rule in KEEPING and status == "ok" and prediction["label"] == HAM:
            return cls(prediction, status, HAM, -MAX_SCORE)  # rspamd adds scores up
        if "needs" in prediction and prediction["label"] == SPAM:
            status = "unsure"
        label = prediction["label"] if status == "ok" else None
        p = min(max(prediction["probabilities"].get(SPAM, 0.0), 1e-15), 1 - 1e-15)
        score = THRESHOLD + math.log(p / (1 - p) / _ODDS_AT_THRESHOLD)
        # Clients such as Exim compare the score themselves, so it must agree with the verdict.
        low, high = (THRESHOLD, MAX_SCORE) if label == SPAM else (-MAX_SCORE, THRESHOLD - 0.1)
        return cls(prediction, status, label, round(min(max(score, low), high), 1) + 0.0)

    @property
    def is_spam(self) -> bool:
        return self.label == SPAM

    @property
    def rule(self) -> str | None:
        return self.prediction.get("rule")

    @property
    def symbol(self) -> str:
        if self.label is None:
            return f"STREAMNB_{self.status.upper()}"
        known = "KNOWN_" if self.status == "known" else ""
        return f"STREAMNB_{known}{'SPAM' if self.is_spam else 'HAM'}"

    def report(self) -> bytes:
        """Every line starts with our own words or a blank, so that none can pass for a header."""
        prediction = self.prediction
        best = prediction["label"] or ""
        guess = f"{best} (probability {prediction['probabilities'].get(best, 0):.4f})"
        summary = {  # deploy/mail/exim/acl_data.conf reads the class from the first two
            "known": f"streamnb: {self.label} (labelled)",
            "ok": f"streamnb: {guess}",
            "unsure": f"streamnb is unsure; its best guess is {guess}",
            "warming_up": "streamnb is warming up: the model has too few lessons to judge",
        }[self.status]
        model = f"model {prediction['model']}, version {prediction['version']}"
        lines = [summary, f"  {model}, id {prediction['id']}"]
        if self.rule:
            lines.append(f"  rule {self.rule}: {REASONS[self.rule]}")
        if needs := prediction.get("needs"):
            lines.append(f"  it has too few lessons of {needs}: teach it more {needs}")
        if why := prediction.get("explanation"):
            lines.append(f"  evidence for {why['label']} against {why['against']}, in log odds:")
            fields = [field for field in why["fields"] if round(field["score"], 2)]
            for field in sorted(fields, key=lambda f: -abs(f["score"]))[:_REPORT_FIELDS]:
                terms = ", ".join(term["term"][:40] for term in field["terms"][:3])
                lines.append(f"  {field['score']:+6.2f} {field['field']:<14} {terms}".rstrip())
        return "".join(_printable(line) + "\n" for line in lines).encode()

    def stamp(self, message: bytes, keep_verdicts: bool = False) -> tuple[bytes, bytes]:
        """The header and its blank line, with our verdict in place of any other; and the body."""
        envelope, head, rest = split_message(message)
        if len(head) >= _HEAD_BYTES:
            raise Rejected("too_large", f"the message's header takes over {_HEAD_BYTES:,} bytes")
        newline = "\r\n" if (head or rest).partition(b"\n")[0].endswith(b"\r") else "\n"
        ours = "".join(f"{name}: {text}{newline}" for name, text in self._headers(newline).items())
        head = _VERDICT_HEADER.sub(rb"\nX-Upstream-\1" if keep_verdicts else b"", b"\n" + head)[1:]
        # A first line that is indented would continue our last header.
        at = indented.end() if (indented := _CONTINUATION.match(head)) else 0
        blank = rest.find(b"\n") + 1
        return envelope + head[:at] + ours.encode() + head[at:] + rest[:blank], rest[blank:]

    def _headers(self, newline: str) -> dict[str, str]:
        id, name = self.prediction["id"], self.label and _header_text(self.label, newline)
        # rspamd needs "autolearn" after the tests, and milters copy no header of ours but this one.
        details = f"score={self.score} required={THRESHOLD} tests={self.symbol} autolearn=no"
        details += f" version={_VERSION}" + (f" rule={self.rule}" if self.rule else "")
        details += f" id={id}" + (f" class={name}" if name else "")
        headers = {"X-Spam-Flag": "YES"} if self.is_spam else {}
        headers |= {
            "X-Spam-Status": f"{'Yes' if self.is_spam else 'No'}, {details}",
            "X-Spam-Score": str(self.score),
            "X-Spam-Level": "*" * int(self.score),
        }
        if name:
            headers["X-Streamnb-Class"] = name
        if self.rule:
            headers["X-Streamnb-Rule"] = self.rule
        if needs := self.prediction.get("needs"):
            headers["X-Streamnb-Needs"] = _header_text(needs, newline)
        return headers | {ID_HEADER: id}


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _header_text(text: str, newline: str) -> str:
    """As it is where that is safe, and otherwise as encoded words, which Sieve decodes."""
    text = _printable(text)
    if text.isascii() and "=?" not in text:
        return text
    return Header(text, "utf-8", header_name="X-Streamnb-Class").encode(linesep=newline)
