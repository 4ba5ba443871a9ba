//! The extensions that a function may use, from its `target-cpu` and `target-features` attributes.
//!
//! Only those that change the code are tracked, and those that have intrinsics, so that inlining
//! cannot move one out from behind its check. [`UNTRACKED`] says what becomes of the others.

use brine_backend_common::feature_table;
use brine_backend_common::features::{self, Untracked};
use brine_middle::Features;

feature_table! {
    /// Multiplication without division.
    Zmmul "zmmul" [],
    M "m" [Zmmul],
    A "a" [],
    F "f" [],
    D "d" [F],
    /// The compressed instructions, but for the loads and stores of floats, which `C` adds.
    Zca "zca" [],
    C "c" [Zca],
    Zcb "zcb" [Zca],
    Zba "zba" [],
    Zbb "zbb" [],
    Zbs "zbs" [],
    B "b" [Zba Zbb Zbs],
    /// Misaligned loads and stores are fast.
    Unaligned "unaligned-scalar-mem" [],
    /// Stands for an explicit `-relax`.
    NoRelax "no-relax" [],
    Zbkc "zbkc" [],
    Zbc "zbc" [],
    Zbkb "zbkb" [],
    Zbkx "zbkx" [],
    Zknd "zknd" [],
    Zkne "zkne" [],
    Zknh "zknh" [],
    Zksed "zksed" [],
    Zksh "zksh" [],
}

/// The set has a bit for each general register, from this one on, that is set if it is reserved.
const FIRST_RESERVED: u32 = 96;

const UNTRACKED: Untracked = Untracked {
    refused: &[(
        "+e +reserve-x* +zfinx +zdinx +zhinx* +tagged-globals +experimental-zicfi*",
        "-Ctarget-feature",
    )],
    harmless: &[
        ("32bit 64bit i", "the target has it anyway"),
        ("forced-atomics", "atomic loads and stores are always plain ones between fences"),
        ("save-restore", "the back end decides that for itself, with the same results"),
        ("no-trailing-seq-cst-fence", "the fence that it would spare is never wrong"),
        (
            "h q v supm za* zcd zce zcf zcl* zcm* zf* zi* zk zkn zkr zks zkt ztso zv* sd* sh* sm* \
             ss* sv* xandes* xcv* xmips* xqc* xsf* xsifive* xsmt* xthead* xventana* xwchc",
            "it allows instructions that only an intrinsic or assembly asks for",
        ),
        ("rva2* rvb2* rvi2*", "it names a profile, whose extensions rustc lists beside it"),
        (
            "*-fusion disable-* dlen-* enable-* log-vrgather no-default-unroll no-sink-* optimized-* \
             predictable-* prefer-* short-forward-* single-element-* unaligned-vector-mem use-* \
             vl-dependent-* vxrm-* andes45 mips-p8700 sifive7 ventana-veyron",
            "it only says what is fast",
        ),
        (
            "sse* avx* bmi* fma f16c adx aes lzcnt popcnt pclmul* cmpxchg16b neon simd128",
            "it is another architecture's, so rustc warns of it and LLVM ignores it",
        ),
    ],
};

/// How the names of processors start, with what all such processors have. A target's own features
/// say the rest, and what neither says is merely not used.
const CPUS: &[(&str, &str)] = &[
    ("rp2350-hazard3", "+m,+a,+c,+b,+zcb,+zbkb"),
    ("sifive-p", "+m,+a,+d,+c,+b,+unaligned-scalar-mem"),
    ("sifive-x", "+m,+a,+d,+c,+zba,+zbb"),
    ("spacemit-x60", "+m,+a,+d,+c,+b,+zbc,+zbkc"),
];

impl Feature {
    pub fn is_in(self, features: Features) -> bool {
        features.0 & self.bit() != 0
    }
}

/// One feature, with those that it implies.
pub fn only(feature: Feature) -> Features {
    Features(FEATURES.closure(feature.bit()))
}

/// The features of `cpu`, changed by a list such as `+zbb,-c`. Later entries win.
pub fn parse(cpu: &str, changes: &str) -> Result<Features, String> {
    let known = CPUS.iter().find(|row| cpu.starts_with(row.0)).map_or("", |row| row.1);
    let mut set = 0;
    for change in features::changes(known).chain(features::changes(changes)) {
        let change = match change {
            // Whoever turns compression off means all of it.
            "-c" => "-zca",
            "-relax" => "+no-relax",
            "+relax" => "-no-relax",
            other => other,
        };
        let (sign, name) = change.split_at(1);
        match (sign, FEATURES.apply(set, change), reservation(name)) {
            (_, Some(changed), _) => set = changed,
            ("+", _, Some(bit)) => set |= bit,
            (_, _, Some(bit)) => set &= !bit,
            _ => UNTRACKED.check(change)?,
        }
    }
    Ok(Features(set))
}

/// The bit for a feature such as `reserve-x20`. The registers that have a role here have none.
fn reservation(name: &str) -> Option<u128> {
    let number = name.strip_prefix("reserve-x")?.parse::<u32>().ok()?;
    matches!(number, 3 | 4 | 9 | 18..=31).then(|| 1 << (FIRST_RESERVED + number))
}

/// Whether the function must leave this general register alone.
pub fn is_reserved(features: Features, number: u8) -> bool {
    features.0 >> (FIRST_RESERVED + u32::from(number)) & 1 != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_follow_their_implications() {
        let parsed = |changes| parse("generic-rv32", changes).unwrap();
        assert!(Feature::F.is_in(parsed("+d,+zicsr")) && !Feature::D.is_in(parsed("+d,-f")));
        assert_eq!(parsed("+m,+c,+zcb,-c"), parsed("+m"));
        assert!(is_reserved(parsed("+reserve-x20"), 20));
        assert!(Feature::Zbb.is_in(parse("rp2350-hazard3", "").unwrap()));
        for refused in ["+e", "+reserve-x10", "+zfinx", "+unheard-of"] {
            assert!(parse("", refused).unwrap_err().contains(refused));
        }
    }
}
