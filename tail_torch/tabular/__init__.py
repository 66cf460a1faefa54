"""Tasks with a table: sizes, dynamics, the recursions, roll-outs, policies and their scores."""
