"""One module per command group. `grammar` says which function runs which command."""
