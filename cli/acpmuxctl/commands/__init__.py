"""One module for each group of commands. `grammar` says which function runs which command."""
