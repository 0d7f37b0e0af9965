"""One module per command. Wiring only; heavy imports are made lazily."""
