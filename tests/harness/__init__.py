"""Starts real brokers, stock clients and the gateway, all on loopback."""
