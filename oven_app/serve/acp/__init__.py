"""The Agent Client Protocol, version 1, by which editors drive an agent."""
