"""What only the small rehearsal models need, since they are trained from scratch."""
