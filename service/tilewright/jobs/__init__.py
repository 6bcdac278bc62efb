"""Requests as jobs: each runs in a confined child, and a durable queue keeps it until then."""
