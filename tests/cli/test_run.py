"""`streamnb run`, as a real process."""

import json
import os
import random
import resource
import signal
import subprocess

import pytest

from tests.support import COMMAND, environment, lines, parsed, streamnb

LESSONS = [{"text": "free money", "label": "spam"}, {"text": "lunch today", "label": "ham"}]


def model(state):
    return json.loads(streamnb("inspect", "--json", "--state", state).stdout)["models"]["default"]


def started(*arguments, **settings):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*COMMAND, "run", *map(str, arguments)]
    return subprocess.Popen(command, text=True, env=environment(**settings), **pipes)


def answer(process, **event):
    process.stdin.write(lines([event]))
    process.stdin.flush()
    return json.loads(process.stdout.readline())


@pytest.fixture
def mixed(tmp_path):
    """Lessons without ids, late and early labels, corrections and forgets."""
    seeded, events = random.Random(5), []
    for n in range(6000):
        text = " ".join(f"w{seeded.randrange(500)}" for _ in range(12))
        content, label = {"text": text, "features": {"x": seeded.random()}}, seeded.choice("abc")
        near = n + seeded.randrange(-300, 50)
        kinds = [content | {"label": label}, content | {"id": n}, {"id": near, "label": label}]
        events.append(seeded.choice([*kinds * 3, {"id": near, "forget": True}]))
    (path := tmp_path / "mixed.jsonl").write_text(lines(events))
    return path


def test_bad_lines_are_rejected_by_number_and_kept_while_the_stream_goes_on(tmp_path):
    bad = ["not json", '{"txet": "\\u001b[2J"}', '{"\\u001b[2J": 1}']
    text = lines(LESSONS[:1]) + "\n".join(bad) + "\n" + lines(LESSONS[1:])
    done = streamnb("run", "--state", tmp_path, stdin=text, expect=1)
    assert [prediction["label"] for prediction in parsed(done.stdout)] == [None, "spam"]
    assert "line 3: rejected: unknown key 'txet'; did you mean 'text'?" in done.stderr
    assert "learned 2, rejected 3" in done.stderr and "\x1b" not in done.stderr
    letters = parsed(streamnb("inspect", "--dead-letters", "--state", tmp_path).stdout)
    assert [(letter["offset"], letter["input"]) for letter in letters] == list(enumerate(bad, 2))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_standard_input_is_answered_line_by_line_and_a_signal_ends_it_cleanly(tmp_path, ending):
    with started("--state", tmp_path) as process:
        assert [answer(process, **lesson)["version"] for lesson in LESSONS] == [0, 1]
        process.send_signal(ending)
        assert process.wait(60) == 0
        assert ("SIGHUP" in process.stderr.read()) == (ending == signal.SIGHUP)
    assert model(tmp_path)["classes"] == {"ham": 1, "spam": 1}


def test_upkeep_goes_through_the_running_worker(tmp_path):
    state = ("--state", tmp_path / "state")
    with started(*state) as process:
        answer(process, text="fine", label="ham")
        answer(process, text="poison", label="spam", source="evil")
        assert (
            "would take back 1" in streamnb("undo", "--source", "evil", "--dry-run", *state).stdout
        )
        streamnb("backup", tmp_path / "backup.zip", *state)
        assert "took back 1" in streamnb("undo", "--source", "evil", *state).stdout
        assert "1 other erased" in streamnb("rebuild", *state).stdout
        assert "did you mean 'default'" in streamnb("remove", "defualt", *state, expect=2).stderr
        assert answer(process, text="poison")["probabilities"].keys() == {"ham"}
    streamnb("restore", tmp_path / "backup.zip", "--state", tmp_path / "restored")
    assert model(tmp_path / "restored")["sources"] == {"default": 1, "evil": 1}


def test_a_file_run_again_is_answered_whole_and_only_what_was_added_is_learned(tmp_path):
    file, state = tmp_path / "events.jsonl", tmp_path / "state"
    file.write_text(lines(LESSONS))
    first = parsed(streamnb("run", file, "--state", state).stdout)
    file.write_text(lines(LESSONS * 2))
    again = parsed(streamnb("run", file, "--state", state).stdout)
    assert again[:2] == [
        p | {"known_label": e["label"]} for p, e in zip(first, LESSONS, strict=True)
    ]
    file.write_text(lines([LESSONS[0]] * 3))  # it starts alike, and is another file
    streamnb("run", file, "--state", state)
    assert model(state)["classes"] == {"ham": 2, "spam": 5}


def test_killed_at_random_points_it_reaches_the_model_of_an_unbroken_run(tmp_path, mixed):
    settings = {"worker__snapshot_lessons": 700, "limits__pending_events": 200}
    whole = streamnb("run", mixed, "--state", tmp_path / "unbroken", **settings)
    seeded = random.Random(11)
    for answered in sorted(seeded.sample(range(1, 3000), 6)):
        size = seeded.randrange(20, 200)
        with started(
            mixed, "--state", tmp_path / "killed", worker__batch_size=size, **settings
        ) as p:
            for _ in range(answered):
                assert p.stdout.readline()
            p.kill()
            assert p.wait() == -signal.SIGKILL
    last = streamnb("run", mixed, "--state", tmp_path / "killed", **settings)
    assert [p["id"] for p in parsed(last.stdout)] == [p["id"] for p in parsed(whole.stdout)]
    assert model(tmp_path / "killed")["digest"] == model(tmp_path / "unbroken")["digest"]


def test_a_full_disk_is_a_clear_error_and_loses_nothing_acknowledged(tmp_path):
    events = [{"id": n, "text": f"w{n} " + "x y " * 300, "label": "a"} for n in range(3000)]
    (file := tmp_path / "events.jsonl").write_text(lines(events))
    done = subprocess.run(
        [*COMMAND, "run", file, "--state", tmp_path / "state"],
        capture_output=True,
        text=True,
        env=environment(model__kind="classic", worker__batch_size=50),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21)),
    )
    assert done.returncode == 2 and "the disk is full" in done.stderr
    assert 0 < len(parsed(done.stdout)) <= model(tmp_path / "state")["classes"]["a"] < 3000


def test_other_settings_and_a_mistyped_model_are_pointed_out(tmp_path):
    streamnb("run", "--state", tmp_path, stdin=lines(LESSONS), model__kind="classic")
    said = streamnb("run", "--model", "defualt", "--state", tmp_path, stdin='{"text": "a"}').stderr
    assert "kind = 'classic', but the setting model.kind is 'adaptive'" in said
    assert "did you mean 'default'?" in said
    shown = streamnb("inspect", "--state", tmp_path).stdout
    assert "classic, version 2" in shown and "spam" in shown


def test_a_file_that_was_read_before_says_so_and_can_be_applied_again(tmp_path):
    (file := tmp_path / "events.jsonl").write_text(lines([{"id": 1, "text": "a", "label": "a"}]))
    state = tmp_path / "state"
    assert "--again" not in streamnb("run", file, state=state).stderr
    streamnb("remove", "default", state=state)
    said = streamnb("run", file, state=state).stderr
    assert "an earlier run has read 1 of these" in said and "learned 0" in said
    assert "learned 1" in streamnb("run", file, "--again", state=state).stderr
    assert "learned 0" in streamnb("run", file, state=state).stderr


def test_output_that_nobody_reads_is_an_error_of_its_own(tmp_path):
    unread, output = os.pipe()
    os.close(unread)
    command, env = [*COMMAND, "run"], environment(state=tmp_path)
    given = b'{"text": "a"}\n'
    done = subprocess.run(command, input=given, stdout=output, stderr=subprocess.PIPE, env=env)
    os.close(output)
    assert done.returncode == 2 and b"cannot write the predictions: Broken pipe" in done.stderr
