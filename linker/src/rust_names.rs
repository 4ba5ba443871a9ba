//! What a symbol's name says about the Rust item behind it.

/// Whether rustc has made the name, in either of its schemes. C++'s names begin with `_ZN` too, but
/// lack the hash, and a user's own may begin with `_R`.
pub fn is_mangled(name: &str) -> bool {
    if name.starts_with("_ZN") {
        let hash = name.rsplit_once("17h").and_then(|(_, rest)| rest.get(..17)?.strip_suffix('E'));
        hash.is_some_and(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
    } else {
        name.starts_with("_R") && rustc_demangle::try_demangle(name).is_ok()
    }
}

/// Whether it is one of the functions by which the standard library calls the allocator and the
/// panic handler. Their names depend on no crate.
pub fn is_runtime_hook(name: &str) -> bool {
    name.starts_with("_RNv") && name.contains("_7___rustc")
}
