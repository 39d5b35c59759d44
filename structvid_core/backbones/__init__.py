"""The networks of each paper, behind the `Backbone` seam."""
