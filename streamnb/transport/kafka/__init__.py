"""The worker on Kafka.

Every call that can block on a broker runs on a thread of its own, so that the worker's thread
is free to score for HTTP and spamd while it waits.

    loop            the worker's thread, from its start to its end
    batches         one batch after another: records in, predictions out
    connection      the first contact
    group           membership of the consumer group, and its commits
    sharing         which worker gets which partitions
    partitioning    warnings about inputs that are not partitioned alike
    assignment      one partition that this worker holds
    resume          where a gained partition goes on, and whether the broker has cut it short
    reader          fetching the partitions
    pacing          which records come next, so that no label misses its event in a backlog
    backfill        the recent past of a gained partition
    log             the lesson log
    lesson_topic    what its topic must be like
    checkpointer    when to write a checkpoint, and how far to trim the log
    sender          events from `streamnb send`
    publisher       all that is written
    topics          creating topics, and what the brokers say about them
    records         events and answers as records
    watchdog        waiting, and giving up
    clients, login  connection settings
    wire            records in a batch, as bytes
    client_patches  all that touches kafka-python's private parts
"""
