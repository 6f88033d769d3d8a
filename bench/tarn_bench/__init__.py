"""The Python side of the CPU benchmark: the peers that need it, and the published figures."""
