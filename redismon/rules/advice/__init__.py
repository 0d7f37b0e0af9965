"""Advice that several rules give. It is printed, and never run."""
