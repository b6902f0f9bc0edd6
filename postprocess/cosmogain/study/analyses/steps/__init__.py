"""The estimates that go into a row of `updates`. Each is a step that any rank can compute."""
