"""The benchmark of whole networks. docs/performance.md has the method."""
