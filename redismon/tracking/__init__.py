"""The only mutable state of the core. Each record is changed by the module that defines it."""
