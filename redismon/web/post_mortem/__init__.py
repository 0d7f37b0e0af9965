"""The history over HTTP: its JSON routes, and the page of one incident."""
