"""States that are rows of columns: what is learned from them, the policy, and its report."""
