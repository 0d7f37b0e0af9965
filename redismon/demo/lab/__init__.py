"""Real servers, relays and load on loopback, for the demo and the live tests."""
