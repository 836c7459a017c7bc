"""What every runtime shares: needs, plans, the graph, errors, and reading and writing files."""
