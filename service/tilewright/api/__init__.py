"""The HTTP service. It queues requests and relays replies, and never reads users' IR itself."""
