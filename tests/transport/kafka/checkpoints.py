"""A site's checkpoints, where it keeps two of them in its folder `shared`."""

from kafka import OffsetSpec, TopicPartition


def checkpoints(site):
    return sorted(site.directory.glob("shared/*/*/*.zip"))


def first_kept(site):
    partition = TopicPartition(site.topic("lessons"), 0)
    return site.admin.list_partition_offsets({partition: OffsetSpec.EARLIEST})[partition].offset


def wait_until_all_are_current(site):
    def current():
        positions = [int(file.name.split("-")[0]) for file in checkpoints(site)]
        return positions == [site.count("lessons")] * 2

    site.until(current, "the checkpoints")
