//! The extensions that a function may use, from its `target-cpu` and `target-features` attributes.
//!
//! Only those that change the code are tracked, and those that have intrinsics, so that inlining
//! cannot move one out from behind its check. Ignoring another merely leaves instructions unused.

use brine_middle::Features;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Floating point and vectors, which Rust only enables together.
    Neon,
    /// Every access must be aligned, as it must while the MMU is off.
    StrictAlign,
    Lse,
    Crc,
    Aes,
    Sha2,
    Sha3,
    Sm4,
    Rdm,
    Half,
    HalfLong,
    DotProduct,
    Matrices,
    Javascript,
}

use Feature::*;

/// LLVM's name for each feature, with what it implies.
const NAMES: &[(&str, Feature, &[Feature])] = &[
    ("neon", Neon, &[]),
    ("strict-align", StrictAlign, &[]),
    ("lse", Lse, &[]),
    ("crc", Crc, &[]),
    ("aes", Aes, &[Neon]),
    ("sha2", Sha2, &[Neon]),
    ("sha3", Sha3, &[Neon, Sha2]),
    ("sm4", Sm4, &[Neon]),
    ("rdm", Rdm, &[Neon]),
    ("fullfp16", Half, &[Neon]),
    ("fp16fml", HalfLong, &[Neon, Half]),
    ("dotprod", DotProduct, &[Neon]),
    ("i8mm", Matrices, &[Neon]),
    ("jsconv", Javascript, &[Neon]),
];

/// How the names of processors of Armv8.1 and later start.
const RECENT_CPUS: &[&str] = &[
    "apple-m",
    "neoverse-",
    "ampere1",
    "cortex-x",
    "cortex-a55",
    "cortex-a65",
    "cortex-a75",
    "cortex-a76",
    "cortex-a77",
    "cortex-a78",
    "cortex-a510",
    "cortex-a520",
    "cortex-a710",
    "cortex-a715",
    "cortex-a720",
    "cortex-a725",
];

impl Feature {
    pub fn is_in(self, features: Features) -> bool {
        features.0 & set_of(&[self]) != 0
    }
}

fn set_of(features: &[Feature]) -> u128 {
    features.iter().fold(0, |set, &feature| set | 1 << feature as u8)
}

/// The features of `cpu`, changed by a list such as `+lse,-neon`. Later entries win.
pub fn parse(cpu: &str, changes: &str) -> Features {
    let is_recent = RECENT_CPUS.iter().any(|start| cpu.starts_with(start));
    let mut set = set_of(if is_recent { &[Neon, Lse, Crc] } else { &[Neon] });
    for (sign, name) in changes.split(',').filter_map(|change| change.trim().split_at_checked(1)) {
        let known = NAMES.iter().find(|row| row.0 == name);
        match (sign, known) {
            ("+", Some(&(_, feature, implied))) => set |= set_of(&[feature]) | set_of(implied),
            ("+", None) if name.starts_with("v8.") || name.starts_with("v9") => {
                set |= set_of(&[Lse, Crc]);
            }
            ("-", Some(&(_, removed, _))) => {
                let gone = NAMES.iter().filter(|row| row.1 == removed || row.2.contains(&removed));
                gone.for_each(|row| set &= !set_of(&[row.1]));
            }
            _ => {}
        }
    }
    Features(set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_follow_their_implications() {
        assert_eq!(parse("generic", "+v8a,+outline-atomics").0, set_of(&[Neon]));
        assert_eq!(parse("generic", "+sha3,+strict-align,-neon").0, set_of(&[StrictAlign]));
        assert_eq!(parse("neoverse-n1", "-lse,+sha3").0, set_of(&[Neon, Crc, Sha2, Sha3]));
        assert!(Lse.is_in(parse("cortex-a53", "+v8.2a")) && !Lse.is_in(parse("cortex-a57", "")));
    }
}
