"""`Options`, the values that go in it, and the checks on them."""
