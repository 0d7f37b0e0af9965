"""Server text in, typed facts out."""
