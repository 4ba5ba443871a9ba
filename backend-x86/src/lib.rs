//! Internal to brine: the x86-64 back end.
