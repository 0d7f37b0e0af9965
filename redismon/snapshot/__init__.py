"""Frozen facts about each node, link and group at one moment: all that a rule may read."""
