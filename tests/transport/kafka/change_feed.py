"""The manual's recipe on real Debezium and PostgreSQL. It is slow: `make test-debezium` runs it."""

from tests.debezium import debezium, postgres
from tests.transport.mapping.manual import recipes

TABLE = """
CREATE TABLE tickets (id bigint PRIMARY KEY, body text, queue text, queue_set_by text, closed bool);
INSERT INTO tickets VALUES (101, 'refund', 'billing', 'ann'), (102, 'crash', 'tech', 'streamnb');
"""


def test_only_what_people_change_is_learned_and_what_they_take_back_is_unlearned(site):
    topic = "db.public.tickets"
    settings = recipes().replace('topic = "', f'topic = "{site.group}.')
    (file := site.directory / "streamnb.toml").write_text(settings)
    worker = site.start(arguments=("--config", file))

    def after(statement, records, classes):
        expected = site.count(topic) + records
        sql(statement)
        site.until(lambda: site.count(topic) == expected, "the changes")
        site.drain(topic)
        assert worker.models()["default"]["classes"] == classes

    def label(ids, queue, by):
        return f"UPDATE tickets SET queue = {queue}, queue_set_by = '{by}' WHERE id {ids}"

    with postgres() as sql:
        sql(TABLE)
        with debezium(sql, site.broker.address, site.topic("db"), site.directory):
            site.agreed(worker, classes={"billing": 1})  # of the snapshot
            assert site.values(topic)[0].keys() == {"schema", "payload"}
            after("UPDATE tickets SET closed = true WHERE id = 101", 1, {"billing": 1})
            site.until(lambda: "REPLICA IDENTITY FULL" in worker.log, "the warning")
            sql("ALTER TABLE tickets REPLICA IDENTITY FULL")

            new = "INSERT INTO tickets SELECT n, 'ticket ' || n FROM generate_series(1, 60) n"
            after(new, 60, {"billing": 1})
            after(label("<= 60", "'tech'", "streamnb"), 60, {"billing": 1})
            after(label("<= 50", "'billing'", "bob"), 50, {"billing": 51})
            site.command("undo", "--source", "helpdesk")
            worker.post({"id": "1", "label": "sales", "source": "supervisor"})
            after("UPDATE tickets SET closed = true WHERE id <= 50", 50, {"sales": 1})

            after(label("> 55 AND id <= 60", "'tech'", "ann"), 5, {"sales": 1, "tech": 5})
            after(label("= 1", "'tech'", "ann"), 1, {"tech": 6})
            after(label("IN (1, 56)", "NULL", "ann"), 2, {"sales": 1, "tech": 4})
            after("DELETE FROM tickets WHERE id IN (1, 57)", 4, {"tech": 3})  # and two tombstones
    assert (site.count("predictions"), site.count("dead_letters")) == (62, 0)
