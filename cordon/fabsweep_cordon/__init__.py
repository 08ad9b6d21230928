"""The hook that takes stragglers out of service, and returns them after a clean soak."""
