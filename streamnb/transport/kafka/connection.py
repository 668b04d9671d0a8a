"""A worker's first contact with the brokers: its topics are there, fit for use, and stay so."""

from functools import partial

from streamnb.config.settings import Settings
from streamnb.transport.kafka.clients import Clients, retrying
from streamnb.transport.kafka.lesson_topic import LessonTopic
from streamnb.transport.kafka.partitioning import Partitioning
from streamnb.transport.kafka.publisher import Publisher
from streamnb.transport.kafka.topics import Topic, Topics, replaced
from streamnb.transport.kafka.watchdog import Watchdog

_MISSES = 3  # seconds: a broker that has just started may not know of a topic yet
_SETTINGS_SECONDS = 3
_COUNTS_SECONDS = 30


class Connection:
    def __init__(
        self,
        settings: Settings,
        clients: Clients,
        watchdog: Watchdog,
        inputs: list[str],
        limit: float,
    ) -> None:
        """`limit` is in seconds, for the first answer."""
        ours = settings.kafka
        self.topics = topics = watchdog.call("Kafka", partial(Topics, clients), limit)

        def ensure(name: str, *rights: str) -> Topic:
            return watchdog.call("Kafka", partial(topics.ensure, name, *rights))

        self.lessons = ensure(ours.lessons, "Read", "Write")
        lesson_topic = LessonTopic(ours, topics, self.lessons)
        watchdog.call("Kafka", partial(retrying, lesson_topic.check_at_start))
        self.predictions = ensure(ours.predictions, "Write")
        self.dead_letters = ensure(ours.dead_letters, "Write")
        self.inputs = [ensure(name, "Read") for name in inputs]
        self.partitioning = Partitioning(settings, topics, self.inputs)
        watchdog.call("Kafka", partial(retrying, self.partitioning.check_counts))
        self._written = [self.lessons, self.predictions, self.dead_letters]
        self.publisher = Publisher(clients, watchdog, min(t.record_bytes for t in self._written))
        self._misses = 0
        watchdog.repeat(self._check_that_topics_stay, 1)
        watchdog.repeat(lesson_topic.check_again, _SETTINGS_SECONDS)
        watchdog.repeat(self.partitioning.check_counts, _COUNTS_SECONDS)
        self.publisher.connect([ours.lessons, ours.predictions])

    def _check_that_topics_stay(self) -> None:
        missing = self.topics.missing([*self._written, *self.inputs])
        self._misses = self._misses + 1 if missing else 0
        if self._misses == _MISSES:
            raise replaced(missing[0])
