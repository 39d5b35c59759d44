"""Multi-person animation: everything that the nodes and the command line share."""
