"""The frozen result of one evaluation, and the units in which it is shown."""
