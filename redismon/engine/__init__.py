"""The core: observations in, a report and a poll plan out."""
