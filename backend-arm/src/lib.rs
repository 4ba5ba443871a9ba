//! Internal to brine: the Thumb back end.
