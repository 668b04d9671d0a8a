"""Events from other programs' records, by the expressions of `[inputs.NAME]`."""

from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError, needs_extra
from streamnb.transport.mapping.framing import bare_event
from streamnb.transport.mapping.mapper import Mapper, Skip
from streamnb.transport.mapping.records import JsonFormat, Record
from streamnb.transport.mapping.registry import RegistryDown

__all__ = ["Mapper", "Record", "RegistryDown", "Skip", "bare_event", "mappers_by_topic"]


def mappers_by_topic(settings: Settings) -> dict[str, Mapper]:
    """A mapper for each topic that a mapping names."""
    mappers = {}
    for topic in dict.fromkeys(its.topic for its in settings.inputs.values() if its.topic):
        inputs = {name: its for name, its in settings.inputs.items() if its.topic == topic}
        avro = [name for name, its in inputs.items() if its.format == "avro"]
        long_keys = any(its.key_format == "long" for its in inputs.values())
        if not avro:
            mappers[topic] = Mapper(inputs, settings.limits, JsonFormat(settings.limits, long_keys))
            continue
        if len(avro) < len(inputs):
            raise StreamnbError(f"the mappings of the topic {topic} must all have one format")
        if not settings.registry.url:
            raise StreamnbError(f'inputs.{avro[0]}.format is "avro", which needs registry.url')
        try:
            from streamnb.transport.mapping.avro import AvroFormat
        except ImportError:
            raise needs_extra(f"inputs.{avro[0]}.format", "avro") from None
        format = AvroFormat(settings.registry, topic, settings.limits, long_keys)
        mappers[topic] = Mapper(inputs, settings.limits, format)
    return mappers
