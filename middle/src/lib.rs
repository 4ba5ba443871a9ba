//! Internal to brine: the graph IR and its optimiser.
