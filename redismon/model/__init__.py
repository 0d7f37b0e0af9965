"""Facts, history and arithmetic. No I/O and no clock."""
