//! What a function does, as its callers see it.
