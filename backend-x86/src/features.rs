//! The instruction-set extensions that a function may use, from its `target-cpu` and
//! `target-features` attributes.
//!
//! Only extensions that change which instructions are selected are tracked. [`UNTRACKED`] says what
//! becomes of the other names.

use brine_backend_common::feature_table;
use brine_backend_common::features::{self, Untracked};

feature_table! {
    Sse "sse" [],
    Sse2 "sse2" [Sse],
    Sse3 "sse3" [Sse2],
    Ssse3 "ssse3" [Sse3],
    Sse41 "sse4.1" [Ssse3],
    Sse42 "sse4.2" [Sse41],
    Sse4a "sse4a" [Sse3],
    Avx "avx" [Sse42],
    Avx2 "avx2" [Avx],
    Fma "fma" [Avx],
    F16c "f16c" [Avx],
    Avx512f "avx512f" [Avx2 Fma F16c],
    Avx512bw "avx512bw" [Avx512f],
    Avx512cd "avx512cd" [Avx512f],
    Avx512dq "avx512dq" [Avx512f],
    Avx512vl "avx512vl" [Avx512f],
    Avx512ifma "avx512ifma" [Avx512f],
    Avx512vbmi "avx512vbmi" [Avx512bw],
    Avx512vbmi2 "avx512vbmi2" [Avx512bw],
    Avx512vnni "avx512vnni" [Avx512f],
    Avx512bitalg "avx512bitalg" [Avx512bw],
    Avx512vpopcntdq "avx512vpopcntdq" [Avx512f],
    Avx512vp2intersect "avx512vp2intersect" [Avx512f],
    Avx512bf16 "avx512bf16" [Avx512bw],
    Avx512fp16 "avx512fp16" [Avx512bw],
    AvxVnni "avxvnni" [Avx2],
    AvxIfma "avxifma" [Avx2],
    AvxNeConvert "avxneconvert" [Avx2],
    AvxVnniInt8 "avxvnniint8" [Avx2],
    AvxVnniInt16 "avxvnniint16" [Avx2],
    Aes "aes" [Sse2],
    Pclmul "pclmul" [Sse2],
    Sha "sha" [Sse2],
    Sha512 "sha512" [Avx2],
    Sm3 "sm3" [Avx],
    Sm4 "sm4" [Avx2],
    Gfni "gfni" [Sse2],
    Vaes "vaes" [Aes Avx2],
    Vpclmulqdq "vpclmulqdq" [Pclmul Avx],
    Popcnt "popcnt" [],
    Lzcnt "lzcnt" [],
    Bmi1 "bmi" [],
    Bmi2 "bmi2" [],
    Adx "adx" [],
    Movbe "movbe" [],
    Cmpxchg16b "cx16" [],
    SoftFloat "soft-float" [],
    // Our own: AVX2 was turned off, so it is not used even where the CPU turns out to have it.
    NeverAvx2 "never avx2" [],
}

const UNTRACKED: Untracked = Untracked {
    refused: &[
        ("+retpoline-external-thunk", "-Zretpoline-external-thunk"),
        ("+retpoline*", "-Zretpoline"),
        (
            "+harden-sls-* +lvi-* +seses +tagged-globals +16bit-mode +32bit-mode +x32 -64bit \
             -64bit-mode -cmov",
            "-Ctarget-feature",
        ),
    ],
    harmless: &[
        ("64bit 64bit-mode cmov cx8 nopl vzeroupper", "the back end takes it for granted"),
        (
            "amx-* apxf avx10* avx512bmm avx512er avx512pf ccmp cf cldemote clflushopt clwb clzero \
             cmpccxadd crc32 egpr enqcmd evex512 fma4 fsgsbase fxsr hreset inline-asm-use-gpr32 \
             invpcid jmpabs kl lwp mmx movdir64b movdiri movrs mwaitx ndd nf pconfig pku ppx \
             prefetchi prefetchwt1 prfchw ptwrite push2pop2 raoint rdpid rdpru rdrnd rdseed rtm \
             sahf serialize sgx shstk sse-unaligned-mem tbm tsxldtrk uintr usermsr waitpkg wbnoinvd \
             widekl x87 xop xsave* zu",
            "it allows instructions that only an intrinsic or assembly asks for",
        ),
        (
            "allow-light-256-bit branch-hint *fusion ermsb false-deps-* fast-* faster-* fsrm idiv* \
             lea-* no-bypass-delay* pad-short-functions prefer-* sbb-dep-breaking slow-* tuning-* \
             use-glm-* use-slm-*",
            "it only says what is fast",
        ),
        (
            "neon crc lse sha2 sha3 dotprod fp16 sve* simd128",
            "it is another architecture's, so rustc warns of it and LLVM ignores it",
        ),
    ],
};

/// A set of features that is closed under implication.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Features(u128);

impl Features {
    /// What every x86-64 processor has.
    pub const BASELINE: Features = Features(Feature::Sse.bit() | Feature::Sse2.bit());

    /// The features of `cpu`, changed by a list such as `+avx2,-bmi2`. Later entries win.
    pub fn parse(cpu: &str, changes: &str) -> Result<Features, String> {
        let mut features = Features::of_cpu(&cpu.replace('_', "-"));
        for change in features::changes(changes) {
            match FEATURES.apply(features.0, change) {
                Some(changed) => features.0 = changed,
                None => UNTRACKED.check(change)?,
            }
            let avx2 = Features(0).with(Feature::Avx2).0;
            if FEATURES.apply(avx2, change).is_some_and(|left| left & avx2 != avx2) {
                features = features.with(Feature::NeverAvx2);
            }
        }
        Ok(features)
    }

    pub fn has(self, feature: Feature) -> bool {
        self.0 & feature.bit() != 0
    }

    /// Adds `feature` and all that it implies.
    pub fn with(self, feature: Feature) -> Features {
        Features(FEATURES.closure(self.0 | feature.bit()))
    }

    /// Whether code that needs `other` may run where `self` is known to be present.
    pub fn includes(self, other: Features) -> bool {
        other.0 & !self.0 == 0
    }

    /// The width of the widest vector register, in bytes.
    pub fn vector_bytes(self) -> u32 {
        match (self.has(Feature::Avx512f), self.has(Feature::Avx)) {
            _ if self.has(Feature::SoftFloat) => 0,
            (true, _) => 64,
            (false, true) => 32,
            (false, false) => 16,
        }
    }

    /// A processor that is not listed gets the baseline.
    fn of_cpu(cpu: &str) -> Features {
        use Feature::*;
        let (parent, added): (&str, &[Feature]) = match cpu {
            "nocona" | "k8-sse3" | "athlon64-sse3" | "opteron-sse3" => ("", &[Sse3, Cmpxchg16b]),
            "core2" | "core-2-duo-ssse3" => ("nocona", &[Ssse3]),
            "atom" | "bonnell" => ("core2", &[Movbe]),
            "penryn" | "core-2-duo-sse4-1" => ("core2", &[Sse41]),
            "x86-64-v2" | "nehalem" | "corei7" | "core-i7-sse4-2" => ("penryn", &[Sse42, Popcnt]),
            "westmere" => ("nehalem", &[Pclmul]),
            "silvermont" | "slm" => ("westmere", &[Movbe]),
            "goldmont" | "goldmont-plus" => ("silvermont", &[Aes, Sha]),
            "tremont" => ("goldmont", &[Gfni]),
            "sandybridge" | "corei7-avx" | "core-2nd-gen-avx" => ("westmere", &[Avx]),
            "ivybridge" | "core-avx-i" | "core-3rd-gen-avx" => ("sandybridge", &[F16c]),
            "x86-64-v3" => ("x86-64-v2", &[Avx2, Bmi1, Bmi2, F16c, Fma, Lzcnt, Movbe]),
            "haswell" | "core-avx2" | "core-4th-gen-avx" | "core-4th-gen-avx-tsx" => {
                ("x86-64-v3", &[Pclmul])
            }
            "broadwell" | "core-5th-gen-avx" | "core-5th-gen-avx-tsx" => ("haswell", &[Adx]),
            "skylake" => ("broadwell", &[Aes]),
            "alderlake" | "raptorlake" | "meteorlake" | "gracemont" => {
                ("skylake", &[AvxVnni, Gfni, Sha, Vaes, Vpclmulqdq])
            }
            "arrowlake" | "grandridge" | "sierraforest" => {
                ("alderlake", &[AvxIfma, AvxNeConvert, AvxVnniInt8])
            }
            "arrowlake-s" | "lunarlake" | "pantherlake" | "wildcatlake" | "clearwaterforest" => {
                ("arrowlake", &[AvxVnniInt16, Sha512, Sm3, Sm4])
            }
            "knl" | "knm" | "mic-avx512" => ("skylake", &[Avx512cd]),
            "x86-64-v4" => ("x86-64-v3", &[Avx512bw, Avx512cd, Avx512dq, Avx512vl]),
            "skylake-avx512" | "skx" => ("x86-64-v4", &[Adx, Aes, Pclmul]),
            "cascadelake" => ("skx", &[Avx512vnni]),
            "cooperlake" => ("cascadelake", &[Avx512bf16]),
            "cannonlake" => ("skx", &[Avx512ifma, Avx512vbmi, Sha]),
            "icelake-client" | "icelake-server" | "rocketlake" => (
                "cannonlake",
                &[Avx512bitalg, Avx512vbmi2, Avx512vnni, Avx512vpopcntdq, Gfni, Vaes, Vpclmulqdq],
            ),
            "tigerlake" => ("icelake-client", &[Avx512vp2intersect]),
            "sapphirerapids" | "emeraldrapids" | "graniterapids" | "graniterapids-d" => {
                ("icelake-server", &[Avx512bf16, Avx512fp16, AvxVnni])
            }
            "diamondrapids" | "novalake" => (
                "sapphirerapids",
                &[AvxIfma, AvxNeConvert, AvxVnniInt8, AvxVnniInt16, Sha512, Sm3, Sm4],
            ),
            "amdfam10" | "barcelona" => ("nocona", &[Lzcnt, Popcnt, Sse4a]),
            "btver1" => ("amdfam10", &[Ssse3]),
            "bdver1" => ("btver1", &[Aes, Avx, Pclmul]),
            "btver2" => ("bdver1", &[Bmi1, F16c, Movbe]),
            "bdver2" | "bdver3" => ("bdver1", &[Bmi1, F16c, Fma]),
            "bdver4" => ("bdver3", &[Avx2, Bmi2, Movbe]),
            "znver1" | "znver2" => ("bdver4", &[Adx, Sha]),
            "znver3" => ("znver2", &[Vaes, Vpclmulqdq]),
            "znver4" => ("icelake-client", &[Avx512bf16, Sse4a]),
            "znver5" | "znver6" => ("znver4", &[Avx512vp2intersect, AvxVnni]),
            _ => return Features::BASELINE,
        };
        Features(
            FEATURES
                .closure(added.iter().fold(Features::of_cpu(parent).0, |set, it| set | it.bit())),
        )
    }
}

/// A function that names no features has the baseline.
impl From<brine_middle::Features> for Features {
    fn from(features: brine_middle::Features) -> Features {
        Features(features.0 | Features::BASELINE.0)
    }
}

impl From<Features> for brine_middle::Features {
    fn from(features: Features) -> brine_middle::Features {
        brine_middle::Features(features.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn implications_hold_in_both_directions() {
        let features = Features::parse("x86-64", "+avx2,+xsave,-unheard-of").unwrap();
        assert!(features.has(Feature::Ssse3) && !features.has(Feature::Fma));
        let features = Features::parse("x86-64-v4", "-sse4.2").unwrap();
        assert!(features.has(Feature::Sse41) && features.has(Feature::Bmi2));
        assert!(!features.has(Feature::Avx) && !features.has(Feature::Avx512vl));
    }

    #[test]
    fn processors_agree_with_rustc() {
        for cpu in ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "lunarlake", "znver5"] {
            let output = Command::new("rustc")
                .args(["--print=cfg", "--target=x86_64-unknown-linux-gnu"])
                .arg(format!("-Ctarget-cpu={cpu}"))
                .output()
                .expect("rustc runs");
            let cfg = String::from_utf8(output.stdout).unwrap();
            for (bit, &(name, _)) in FEATURES.0.iter().enumerate() {
                let name = match name {
                    "pclmul" => "pclmulqdq",
                    "bmi" => "bmi1",
                    "cx16" => "cmpxchg16b",
                    _ => name,
                };
                let expected = cfg.contains(&format!("target_feature=\"{name}\""));
                assert_eq!(
                    Features::parse(cpu, "").unwrap().0 >> bit & 1 == 1,
                    expected,
                    "{name} on {cpu}"
                );
            }
        }
    }

    #[test]
    fn every_feature_that_rustc_and_llvm_have_is_classified() {
        let mut rustc = std::process::Command::new("rustc");
        rustc.args(["--print=target-features", "--target=x86_64-unknown-linux-gnu"]);
        let list = String::from_utf8(rustc.output().expect("rustc runs").stdout).unwrap();
        let names = list.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim()));
        // rustc has names of its own for these, and writes LLVM's.
        let renamed = "crt-static bmi1 cmpxchg16b lahfsahf pclmulqdq rdrand";
        let names: Vec<_> =
            names.filter(|name| !renamed.split(' ').any(|it| it == *name)).collect();
        assert!(names.len() > 100, "{list}");
        let is_unknown = |name: &&&str| {
            Features::parse("", &format!("+{name}")).is_err_and(|why| why.contains("does not know"))
        };
        assert_eq!(names.iter().filter(is_unknown).collect::<Vec<_>>(), [&""; 0]);
    }
}
