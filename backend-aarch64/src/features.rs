//! The extensions that a function may use, from its `target-cpu` and `target-features` attributes.
//!
//! Only those that change the code are tracked, and those that have intrinsics, so that inlining
//! cannot move one out from behind its check. [`UNTRACKED`] says what becomes of the others.

use brine_backend_common::feature_table;
use brine_backend_common::features::{self, Untracked};
use brine_middle::Features;

use Feature::*;

feature_table! {
    /// Floating point and vectors, which Rust only enables together.
    Neon "neon" [],
    /// Every access must be aligned, as it must while the MMU is off.
    StrictAlign "strict-align" [],
    Lse "lse" [],
    Crc "crc" [],
    Aes "aes" [Neon],
    Sha2 "sha2" [Neon],
    Sha3 "sha3" [Sha2],
    Sm4 "sm4" [Neon],
    Rdm "rdm" [Neon],
    Half "fullfp16" [Neon],
    HalfLong "fp16fml" [Half],
    DotProduct "dotprod" [Neon],
    Matrices "i8mm" [Neon],
    Javascript "jsconv" [Neon],
}

/// The set has a bit for each general register, from this one on, that is set if it is reserved.
const FIRST_RESERVED: u32 = 96;

const UNTRACKED: Untracked = Untracked {
    refused: &[(
        "+reserve-x* +call-saved-x* +harden-sls-* +tpidr* +tagged-globals +fix-cortex-a53-835769",
        "-Ctarget-feature",
    )],
    harmless: &[
        ("reserve-lr-for-ra execute-only", "the back end never does what it forbids"),
        ("outline-atomics", "atomic operations are inline, and work on every processor"),
        (
            "CONTEXTIDREL2 all altnzcv am amvs bf16 brbe bti btie ccdp ccidx ccpp chk clrbhb cmh \
             cmpbr complxnum cpa crypto cssc d128 dit ecv el2vmsa el3 ete f16f32* f16mm f32mm f64mm \
             f8f* faminmax fgt flagm fmv fp-armv8 fp8* fpac fprcvt fptoint gcie gcs hbc hcx ite lor ls64 lscp \
             lse128 lse2 lsfe lsui lut mec mops* mpam* mte* nmi nv occmo pan* pauth* pcdphint \
             perfmon poe2 pops predres prfm-slc-target rand ras* rcpc* rme sb sel2 sme* spe spe-eef \
             specres* ssbs ssve-* sve* tev the tlb* tme tracev8.4 trbe uaops v8a v8r vh wfxt xs",
            "it allows instructions that only an intrinsic or assembly asks for",
        ),
        (
            "addr-lsl-* aggressive-* alternate-* alu-lsl-fast ascend-* avoid-* balance-* disable-* \
             enable-select-opt force-32bit-jump-tables fuse-* *-fusion *-aligned-only max-interleave-* \
             no-bti-at-return-twice no-neg-immediates no-sve-* no-zcz-* predictable-* slow-* \
             store-pair-suppress use-* zcm* zcz*",
            "it only says what is fast",
        ),
        (
            "a3* a5* a6* a7* ampere* apple-* c1-* carmel cortex-* exynos* falkor fujitsu-* kryo \
             neoverse* olympus oryon-* saphira thunderx* tsv110",
            "it names a processor to tune for",
        ),
        (
            "sse* ssse3 avx* bmi* fma f16c adx lzcnt popcnt pclmul* sha cmpxchg16b simd128",
            "it is another architecture's, so rustc warns of it and LLVM ignores it",
        ),
    ],
};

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
        features.0 & self.bit() != 0
    }
}

fn set_of(features: &[Feature]) -> u128 {
    features.iter().fold(0, |set, feature| set | feature.bit())
}

/// The features of `cpu`, changed by a list such as `+lse,-neon`. Later entries win.
pub fn parse(cpu: &str, changes: &str) -> Result<Features, String> {
    let is_recent = RECENT_CPUS.iter().any(|start| cpu.starts_with(start));
    let mut set = set_of(if is_recent { &[Neon, Lse, Crc] } else { &[Neon] });
    for change in features::changes(changes) {
        // Without floating point there are no vectors either.
        let change = if change == "-fp-armv8" { "-neon" } else { change };
        let (sign, name) = change.split_at(1);
        match (sign, FEATURES.apply(set, change), reservation(name)) {
            (_, Some(changed), _) => set = changed,
            ("+", _, Some(bit)) => set |= bit,
            (_, _, Some(bit)) => set &= !bit,
            ("+", ..) if name.starts_with("v8.") || name.starts_with("v9") => {
                set |= set_of(&[Lse, Crc]);
            }
            _ => UNTRACKED.check(change)?,
        }
    }
    Ok(Features(set))
}

/// The bit for a feature such as `reserve-x20`. The registers that pass arguments have none.
fn reservation(name: &str) -> Option<u128> {
    let number = name.strip_prefix("reserve-x")?.parse::<u32>().ok()?;
    matches!(number, 9..=15 | 18 | 20..=28).then(|| 1 << (FIRST_RESERVED + number))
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
        let parse = |cpu, changes| parse(cpu, changes).unwrap();
        assert_eq!(parse("generic", "+v8a,+outline-atomics").0, set_of(&[Neon]));
        assert_eq!(parse("generic", "+sha3,+strict-align,-neon").0, set_of(&[StrictAlign]));
        assert_eq!(parse("neoverse-n1", "-lse,+sha3").0, set_of(&[Neon, Crc, Sha2, Sha3]));
        assert!(Lse.is_in(parse("cortex-a53", "+v8.2a")) && !Lse.is_in(parse("cortex-a57", "")));
    }

    #[test]
    fn every_feature_that_rustc_and_llvm_have_is_classified() {
        let mut rustc = std::process::Command::new("rustc");
        rustc.args(["--print=target-features", "--target=aarch64-unknown-linux-gnu"]);
        let list = String::from_utf8(rustc.output().expect("rustc runs").stdout).unwrap();
        let names = list.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim()));
        // rustc has names of its own for these, and writes LLVM's.
        let renamed = "crt-static dpb dpb2 fcma fhm flagm2 fp16 frintts paca pacg pmuv3";
        let names: Vec<_> =
            names.filter(|name| !renamed.split(' ').any(|it| it == *name)).collect();
        assert!(names.len() > 100, "{list}");
        let is_unknown = |name: &&&str| {
            parse("", &format!("+{name}")).is_err_and(|why| why.contains("does not know"))
        };
        assert_eq!(names.iter().filter(is_unknown).collect::<Vec<_>>(), [&""; 0]);
    }
}
