//! What a function's core has, from the target's profile and the function's `target-cpu` and
//! `target-features` attributes.
//!
//! Only what changes the code is tracked, with whatever implies it. [`UNTRACKED`] says what becomes
//! of the rest.

use brine_backend_common::feature_table;
use brine_backend_common::features::{self, Untracked};
use brine_middle::Features;
use brine_platform::ArmProfile;

use Feature::*;

feature_table! {
    /// `movw`, `cbz`, `b.w` and the exclusive accesses: what Armv8-M Baseline has of Thumb-2.
    Baseline "v8m" [],
    Thumb2 "thumb2" [Baseline],
    Divide "hwdiv" [],
    Dsp "dsp" [],
    AcquireRelease "acquire-release" [],
    Crc "crc" [],
    /// The A profile, with its thread register and its exclusive pairs.
    Application "aclass" [],
    StrictAlign "strict-align" [],
    ReserveR9 "reserve-r9" [],

    FloatRegisters "fpregs" [],
    WideFloatRegisters "fpregs64" [FloatRegisters],
    /// Arithmetic on doubles.
    Double "fp64" [WideFloatRegisters],
    /// Arithmetic on singles.
    Single "vfp2sp" [FloatRegisters],
    /// Floats as immediates.
    Vfp3 "vfp3d16sp" [Single],
    /// The fused multiply-add.
    Vfp4 "vfp4d16sp" [Vfp3],
    /// Rounding to whole numbers.
    Fp8 "fp-armv8d16sp" [Vfp4],
    ManyFloatRegisters "d32" [],
    Vfp2Double "vfp2" [Single Double],
    Vfp3Double "vfp3d16" [Vfp3 Vfp2Double],
    Vfp4Double "vfp4d16" [Vfp4 Vfp3Double],
    Fp8Double "fp-armv8d16" [Fp8 Vfp4Double],
    Vfp3Many "vfp3sp" [Vfp3 ManyFloatRegisters],
    Vfp4Many "vfp4sp" [Vfp4 Vfp3Many],
    Fp8Many "fp-armv8sp" [Fp8 Vfp4Many],
    Vfp3Full "vfp3" [Vfp3Double Vfp3Many],
    Vfp4Full "vfp4" [Vfp4Double Vfp4Many Vfp3Full],
    Fp8Full "fp-armv8" [Fp8Double Fp8Many Vfp4Full],
    Neon "neon" [Vfp3Full],
}

const UNTRACKED: Untracked = Untracked {
    refused: &[
        ("-thumb-mode", "#[instruction_set(arm::a32)]"),
        (
            "+execute-only +harden-sls-* +aapcs-frame-chain +big-endian-instructions \
             +read-tp-tpidrprw +read-tp-tpidrurw",
            "-Ctarget-feature",
        ),
    ],
    harmless: &[
        ("thumb-mode noarm no-movt no-neg-immediates", "the back end never does what it forbids"),
        ("long-calls", "the linker adds a veneer where a call does not reach"),
        ("read-tp-tpidruro", "that is how thread locals are found"),
        (
            "32bit 8msecext aes armv* atomics-32 bf16 cde* clrbhb crypto db dfb dotprod fix-* fp16* \
             fpregs16 fullfp16 hwdiv-arm i8mm iwmmxt* lob mclass mp mve* pacbti perfmon ras rclass sb \
             sha2 trustzone v4t v5t* v6* v7* v8* v9* virtualization",
            "it allows instructions that only an intrinsic or assembly asks for",
        ),
        (
            "avoid-* branch-align-64 cheap-predicable-cpsr disable-* dont-widen-vmovs expand-fp-mlx \
             fpao fuse-* loop-align muxed-units neon-fpmovs neonfp no-branch-predictor \
             no-bti-at-return-twice nonpipelined-vfp prefer-* prof-unpr ret-addr-stack slow* \
             splat-vfp-neon use-* vldn-align vmlx-* wide-stride-vfp zcz",
            "it only says what is fast",
        ),
        (
            "a1* a3* a5* a7* a8 a9 cortex-* exynos krait kryo m3 m55 m7 m85 neoverse-* r4 r5* r7 \
             swift xscale",
            "it names a processor to tune for",
        ),
    ],
};

impl Feature {
    pub fn is_in(self, features: Features) -> bool {
        features.0 & self.bit() != 0
    }
}

fn of_profile(profile: ArmProfile) -> &'static [Feature] {
    match profile {
        ArmProfile::V6M => &[StrictAlign],
        ArmProfile::V8MBase => &[Baseline, Divide, AcquireRelease, StrictAlign],
        ArmProfile::V7M => &[Thumb2, Divide],
        ArmProfile::V7EM => &[Thumb2, Divide, Dsp],
        ArmProfile::V8MMain => &[Thumb2, Divide, AcquireRelease],
        ArmProfile::V7A => &[Thumb2, Dsp, Application],
    }
}

/// What a processor adds to its profile. Code for one that is not listed runs on it all the same.
fn of_cpu(cpu: &str) -> &'static [Feature] {
    match cpu {
        "cortex-m4" => &[Dsp, Vfp4],
        "cortex-m7" => &[Dsp, Fp8Double],
        "cortex-m33" | "cortex-m35p" | "star-mc1" => &[Dsp, Fp8],
        "cortex-m52" | "cortex-m55" | "cortex-m85" | "star-mc3" => &[Dsp, Fp8Double],
        "cortex-a7" | "cortex-a12" | "cortex-a15" | "cortex-a17" => &[Divide, Vfp4Full, Neon],
        "cortex-a32" | "cortex-a35" | "cortex-a53" | "cortex-a55" | "cortex-a57" | "cortex-a72"
        | "cortex-a73" | "cortex-a75" | "cortex-a76" => {
            &[Divide, AcquireRelease, Crc, Fp8Full, Neon]
        }
        _ => &[],
    }
}

/// The features of `cpu`, changed by a list such as `+fp64,-dsp`. Later entries win.
pub fn parse(profile: ArmProfile, cpu: &str, changes: &str) -> Result<Features, String> {
    // Under a triple for Thumb-1, the code must run on any such core.
    let added = if profile.has_thumb2() { of_cpu(cpu) } else { &[] };
    let listed = of_profile(profile).iter().chain(added);
    let mut set = FEATURES.closure(listed.fold(0, |set, feature| set | feature.bit()));
    let mut is_soft = false;
    for change in features::changes(changes) {
        match FEATURES.apply(set, change) {
            Some(changed) => set = changed,
            None if &change[1..] == "soft-float" => is_soft = change.starts_with('+'),
            None => UNTRACKED.check(change)?,
        }
    }
    if is_soft || set & Thumb2.bit() == 0 {
        set = FEATURES.apply(set, "-fpregs").expect("it is in the table");
    }
    Ok(Features(set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_follow_their_implications() {
        let floats = |cpu, changes| {
            let features = parse(ArmProfile::V7EM, cpu, changes).unwrap();
            [FloatRegisters, Single, Double, Vfp4, Fp8].map(|it| u8::from(it.is_in(features)))
        };
        assert_eq!(floats("generic", ""), [0; 5]);
        assert_eq!(floats("generic", "+vfp4d16sp"), [1, 1, 0, 1, 0]);
        assert_eq!(floats("cortex-m7", "+vfp4d16sp"), [1; 5]);
        assert_eq!(floats("cortex-m7", "-fp64"), [1, 1, 0, 1, 1]);
        assert_eq!(floats("cortex-m4", "+soft-float"), [0; 5]);
        assert_eq!(floats("generic", "+v7,+vfp3d16,+thumb2,-neon"), [1, 1, 1, 0, 0]);
    }

    #[test]
    fn every_feature_that_rustc_and_llvm_have_is_classified() {
        let mut rustc = std::process::Command::new("rustc");
        rustc.args(["--print=target-features", "--target=thumbv7em-none-eabi"]);
        let list = String::from_utf8(rustc.output().expect("rustc runs").stdout).unwrap();
        let names = list.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim()));
        let names: Vec<_> = names.filter(|&name| name != "crt-static").collect();
        assert!(names.len() > 100, "{list}");
        let is_unknown = |name: &&&str| {
            let parsed = parse(ArmProfile::V7EM, "", &format!("+{name}"));
            parsed.is_err_and(|why| why.contains("does not know"))
        };
        assert_eq!(names.iter().filter(is_unknown).collect::<Vec<_>>(), [&""; 0]);
    }
}
