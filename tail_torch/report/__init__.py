"""Summaries, statistics and figures."""
