"""People, cameras and shots as plain values. No networks."""
