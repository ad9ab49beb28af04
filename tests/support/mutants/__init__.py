"""Plants faults in a copy of the tree, one at a time, and shows which test catches each."""
