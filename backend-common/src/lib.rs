//! Internal to brine: what its back ends share.
