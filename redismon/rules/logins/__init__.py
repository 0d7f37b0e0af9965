"""The parts of logins_failing."""
