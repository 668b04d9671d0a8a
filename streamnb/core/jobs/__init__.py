"""The commands that take long: undo, erase, rename, retire, rebuild, challenge and import.

Each is a job that takes its models through stages. A slice does a bounded amount of work, and
lessons are folded between slices. Jobs are carried out in the order of their records.
"""
