//! Internal to brine: the RISC-V back end.
