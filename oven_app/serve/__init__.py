"""Adapters between commands, events and state and other processes. None holds agent logic."""
