"""Gymnasium tasks. Gymnasium is imported only when one is used."""
