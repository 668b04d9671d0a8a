import pytest

from streamnb.events import Event
from streamnb.features.extract import Style, extract
from streamnb.features.identity import mail_id

ORIGINAL = "From: Bo <bo@two.example>\nSubject: {}Lunch\nMessage-ID: <1@two>\n\nOn Friday?\n"
FROM_OUTSIDE = "Received: from a.example (a.example [198.51.100.1]) by mx.example.com\n"


def read(raw):
    return extract([Event(mail=raw)], [Style(True, True)])[0], mail_id(raw.encode())


def wrapped(raw, kind="message/rfc822"):
    boundary = f"r{len(raw)}"
    return (
        "Received: from localhost by mx.example.com\n\twith SpamAssassin (version 4.0.0)\n"
        f"Subject: Lunch\nContent-Type: multipart/mixed; boundary={boundary}\n\n"
        f"--{boundary}\n\n7.1 points\n--{boundary}\n"
        f"Content-Type: {kind}; x-spam-type=original\n\n{raw}\n--{boundary}--\n"
    )


@pytest.mark.parametrize(
    "tag",
    [
        *("***SPAM*** ", "*** SPAM *** ", "*****SPAM(7.1)***** ", "[SPAM] ", "{Spam?} ", "SPAM: "),
        *("[Suspected Spam] ", "[SPAM:####] ", "[spam 12.3] ", "[!! SPAM] ", "[Junk] [BULK] "),
        *("SPAM-LOW: ", "***Spamverdacht*** ", "[PHISHING]: ", "+++SPAM+++ ", "(Possible Spam) "),
    ],
)
def test_a_tag_in_the_subject_changes_neither_the_features_nor_the_id(tag):
    assert read(ORIGINAL.format(tag)) == read(ORIGINAL.format(""))
    assert read(ORIGINAL.format("Re: " + tag)) == read(ORIGINAL.format("Re: "))


@pytest.mark.parametrize("start", ["Spam for ", "[spam-talk] ", "Junk sale: ", "[Bulk order] "])
def test_a_subject_that_only_speaks_of_spam_is_left(start):
    assert read(ORIGINAL.format(start))[0] != read(ORIGINAL.format(""))[0]


def test_a_report_is_read_as_the_message_inside_unless_it_came_from_outside():
    original = FROM_OUTSIDE + ORIGINAL.format("")
    delivered = "Received: from mx.example.com by imap.example.net with LMTP\n"
    for report in (wrapped(original), wrapped(original, "text/plain"), wrapped(wrapped(original))):
        assert read(delivered + report) == read(original)
    assert read(FROM_OUTSIDE + wrapped(original))[1] != read(original)[1]


@pytest.mark.parametrize(
    "name", ["X-UI-Filterresults", "X-Message-Delivery", "X-Mox-Reason", "X-Recommended-Action"]
)
def test_other_filters_headers_are_not_read(name):
    assert read(f"{name}: junk\n" + ORIGINAL.format("")) == read(ORIGINAL.format(""))
