//! The options of rustc that reach brine as attributes, module flags and target features. Each is
//! seen in the image, or is refused by name.

use crate::harness::*;

const KERNEL: &str = "x86_64-unknown-none";
const FIRMWARE: &str = "aarch64-unknown-none";

/// A program without a library, so that all of its image is brine's code.
const BARE: &str = r#"#![no_std]
    #![no_main]
    #![feature(c_variadic)]
    use core::hint::black_box as bb;
    #[inline(never)]
    fn out<const N: u8>() { bb(N); }
    #[unsafe(no_mangle)]
    #[inline(never)]
    extern "C" fn choose(n: u8) {
        match n { 0 => out::<0>(), 1 => out::<1>(), 2 => out::<2>(), 3 => out::<3>(),
            4 => out::<4>(), 5 => out::<5>(), 6 => out::<6>(), 7 => out::<7>(), _ => {} }
        bb(n);
    }
    #[unsafe(no_mangle)]
    #[inline(never)]
    extern "C" fn leaf(n: u64) -> u64 { n * n }
    fn crowded() -> u64 { let all = bb([1u64; 24]).map(bb); choose(bb(0)); all.iter().sum() }
    unsafe extern "C" fn variadic(_: u8, list: ...) { bb(list); }
    #[cfg(target_arch = "x86_64")]
    extern "efiapi" fn called_by_firmware() { choose(bb(1)); choose(bb(2)) }
    #[unsafe(no_mangle)]
    extern "C" fn _start() -> ! {
        #[cfg(target_arch = "x86_64")]
        bb(called_by_firmware as *const ());
        bb([leaf as *const (), crowded as _, variadic as _]);
        loop {}
    }
    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }"#;

/// The program [`BARE`] for one target.
struct Bare(Project, &'static str);

impl Bare {
    fn new(target: &'static str) -> Option<Bare> {
        (has_target(target) && has_tool("llvm-objdump-22"))
            .then(|| Bare(Project::new(BARE), target))
    }

    fn build(&self, flags: &str) -> std::process::Command {
        let mut build = self.0.brine(&format!("build --release --target {}", self.1));
        build.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags);
        build
    }

    fn dump(&self, options: &str) -> Ran {
        let line = format!("--no-show-raw-insn {options} target/brine/{}/release/app", self.1);
        self.0.command("llvm-objdump-22", &line).succeeds()
    }

    fn code_of(&self, function: &str) -> Ran {
        self.dump(&format!("--disassemble-symbols={function}"))
    }
}

#[test]
fn options_show_in_a_kernel() {
    let Some(bare) = Bare::new(KERNEL) else { return };
    bare.build("").succeeds();
    bare.code_of("choose").says("jmpq\t*").omits("endbr64");
    // Neither a variadic function nor one in the Windows convention may touch a vector register.
    bare.dump("-d").omits("xmm");
    bare.dump("--dwarf=frames").omits("FDE");

    bare.build("-Cjump-tables=no -Cforce-unwind-tables").succeeds();
    bare.code_of("choose").omits("jmpq\t*");
    bare.dump("--dwarf=frames").says("FDE");

    bare.build("-Zcf-protection=branch").succeeds();
    bare.code_of("choose").says("endbr64").omits("jmpq\t*");
}

#[test]
fn options_show_in_firmware() {
    let Some(bare) = Bare::new(FIRMWARE) else { return };
    bare.build("").succeeds();
    bare.code_of("choose").says("br\t");
    bare.code_of("leaf").omits("x29");
    bare.dump("-d").says("x9").says("x20").omits("bti").omits("paci");

    bare.build("-Zbranch-protection=bti,pac-ret -Ctarget-feature=+reserve-x9,+reserve-x20")
        .succeeds();
    bare.code_of("choose").says("bti\tc").says("paciasp").says("autiasp").omits("br\t");
    bare.code_of("leaf").says("bti\tc").omits("paciasp");
    let code = bare.dump("-d").stdout;
    let mut words = code.split(|c: char| !c.is_ascii_alphanumeric());
    assert!(!words.any(|word| ["x9", "w9", "x20", "w20"].contains(&word)), "{code}");

    bare.build("-Zbranch-protection=pac-ret,leaf,b-key -Cforce-frame-pointers").succeeds();
    bare.code_of("leaf").says("pacibsp").says("autibsp").says("x29");
}

#[test]
fn a_hardened_callee_is_not_inlined_into_other_code() {
    let Some(bare) = Bare::new(KERNEL) else { return };
    let project = &bare.0;
    project.write("helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n");
    project.write(
        "helper/src/lib.rs",
        "#![no_std] #[unsafe(no_mangle)] pub fn guarded(n: u8) { unsafe { core::arch::asm!(\"\", in(\"al\") n) } other() }
        #[inline(never)] fn other() { core::hint::black_box(0); }",
    );
    let manifest = project.read("Cargo.toml");
    let hardened = "[dependencies]\nhelper.path = 'helper'\n\
                    [profile.release.package.helper]\nrustflags = ['-Cjump-tables=no']\n";
    project.write(
        "Cargo.toml",
        &format!("cargo-features = ['profile-rustflags']\n{manifest}{hardened}"),
    );
    project.write(
        "src/main.rs",
        &BARE.replace("loop {}\n    }", "helper::guarded(1); loop {}\n    }"),
    );
    bare.build("").succeeds();
    bare.code_of("_start").says("<guarded>");
}

#[test]
fn what_is_not_honoured_is_refused_with_its_option() {
    let kernel = [
        ("-Zretpoline -Cunsafe-allow-abi-mismatch=retpoline", "-Zretpoline"),
        ("-Zfunction-return=thunk-extern", "-Zfunction-return"),
        ("-Zstack-protector=all", "-Zstack-protector"),
        ("-Zpatchable-function-entry=4", "-Zpatchable-function-entry"),
        ("-Zllvm-module-flag=unheard-of:u32:1:error", "unheard-of"),
        ("-Ctarget-feature=+harden-sls-ret", "+harden-sls-ret"),
        ("-Ctarget-feature=+unheard-of", "+unheard-of"),
    ];
    let firmware = [
        ("-Zbranch-protection=pac-ret,pc", "-Zbranch-protection"),
        ("-Ctarget-feature=+tpidr-el1", "+tpidr-el1"),
    ];
    for (target, cases) in [(KERNEL, &kernel[..]), (FIRMWARE, &firmware)] {
        let Some(bare) = Bare::new(target) else { continue };
        for (flags, name) in cases {
            let stderr = bare.build(flags).finishes().stderr;
            let is_refusal = |line: &str| line.contains("brine") && line.contains(name);
            assert!(
                stderr.contains("error") && stderr.lines().any(is_refusal),
                "{flags}: {stderr}"
            );
        }
    }
}

#[test]
fn unwinding_passes_signed_return_addresses() {
    if !has_aarch64_linux() {
        return;
    }
    let project = Project::new(
        r#"struct Noisy(u8);
        impl Drop for Noisy { fn drop(&mut self) { print!("{} ", self.0) } }
        #[inline(never)]
        fn descend(depth: u8) -> u8 {
            if depth == 9 { return 0 }
            let _noisy = Noisy(depth);
            if depth == 0 { std::panic::resume_unwind(Box::new(())) }
            descend(std::hint::black_box(depth - 1)) + 1
        }
        fn main() { println!("{} {}", descend(9), std::panic::catch_unwind(|| descend(2)).is_err()) }"#,
    );
    for protection in ["bti,pac-ret", "pac-ret,leaf,b-key"] {
        let mut run = project.brine(&format!("run --release --target {AARCH64_LINUX}"));
        run.env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", format!("-Zbranch-protection={protection}"));
        run.env("QEMU_CPU", "max,pauth-impdef=on").succeeds().prints("0 1 2 0 true\n");
    }
}

#[test]
fn each_version_of_dwarf_is_written_in_its_own_forms() {
    if !has_tool("gdb") || !has_tool("llvm-dwarfdump-22") {
        return;
    }
    let project = Project::new(
        "struct Pair { first: u8, second: u64 }
        static ORIGIN: Pair = Pair { first: 1, second: 2 };
        #[inline(never)]
        fn show(number: u64, pair: &Pair) {
            println!(\"{} {}\", number + pair.second, pair.first);
        }
        fn main() { show(std::hint::black_box(40), std::hint::black_box(&ORIGIN)) }",
    );
    for version in [2, 3, 5] {
        let flags = format!("-Cdwarf-version={version} -Cdebuginfo=2 -Cstrip=none");
        project.brine("build --release").env("RUSTFLAGS", flags).succeeds();
        let image = project.built("release/app");
        let entries =
            command("llvm-dwarfdump-22").args(["-v", "--name=app", "-c"]).arg(&image).succeeds();
        assert_eq!(entries.stdout.contains("DW_FORM_exprloc"), version == 5, "{entries}");
        let mut gdb = command("gdb");
        for line in
            ["break app::show", "run", "print *pair", "print app::ORIGIN.second", "info source"]
        {
            gdb.args(["-ex", line]);
        }
        let session = gdb.args(["-nx", "-batch"]).arg(&image).succeeds();
        session
            .says("number=40")
            .says("{first: 1, second: 2}")
            .says("$2 = 2")
            .says(&format!("DWARF {version}"));
    }
}

#[test]
fn dead_code_is_linked_when_that_is_asked_for() {
    let project = Project::new("#[allow(dead_code)] fn never_called() {} fn main() {}");
    project.brine("build").env("RUSTFLAGS", "-Clink-dead-code").succeeds();
    command("nm").arg(project.built("debug/app")).succeeds().says("never_called");
}
