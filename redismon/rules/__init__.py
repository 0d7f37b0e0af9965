"""One file per rule. Rules are pure and import only the model."""
