"""The default learners, `tail_plus` and `mbtail_plus`, and their parts."""
