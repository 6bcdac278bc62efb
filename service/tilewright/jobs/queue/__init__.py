"""The durable queue, on DBOS: SQLite for one machine, PostgreSQL for several."""
