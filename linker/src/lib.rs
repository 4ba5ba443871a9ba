//! Internal to brine: the linker.
