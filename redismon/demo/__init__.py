"""Local servers and a throttled link, for the demo and the live tests."""
