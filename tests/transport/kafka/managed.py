"""The command, for which Apache Kafka looks like a managed service.

    python -m tests.transport.kafka.managed serve ...

The brokers do not offer DescribeConfigs, and refuse a topic with endless retention.
"""

from kafka import KafkaAdminClient, errors
from kafka.protocol.admin import DescribeConfigsRequest
from kafka.protocol.broker_version_data import BrokerVersionData

from streamnb.cli.main import main

_api_version, _create_topics = BrokerVersionData.api_version, KafkaAdminClient.create_topics


def api_version(brokers, *arguments, **options):
    (brokers.api_versions or {}).pop(DescribeConfigsRequest.API_KEY, None)
    return _api_version(brokers, *arguments, **options)


def create_topics(admin, topics, **options):
    if any(topic["configs"].get("retention.ms") == "-1" for topic in topics.values()):
        refusal = {"error_code": errors.PolicyViolationError.errno, "error_message": "Too long."}
        return {"topics": [refusal]}
    return _create_topics(admin, topics, **options)


if __name__ == "__main__":
    BrokerVersionData.api_version, KafkaAdminClient.create_topics = api_version, create_topics
    main()
