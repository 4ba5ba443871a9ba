//! The emulated machine that runs each target's programs, and the C compiler to compare with.
//!
//! These are judges of brine, so they take nothing from its own description of a target. Each CPU
//! is QEMU's nearest to the least that its target may assume, so that a program which assumes more
//! faults.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug)]
pub struct Machine {
    pub target: &'static str,
    pub word_bits: usize,
    /// Debian's cross GCC, and its options for this target.
    gcc: &'static str,
    /// QEMU, and its options for this machine.
    qemu: &'static str,
    pub system: System,
}

#[derive(Debug)]
pub enum System {
    /// QEMU's user mode, with Debian's libraries for the target under `root`.
    Linux { root: &'static str },
    /// A board that starts from `flash`. Programs print and exit by semihosting. The timer is
    /// SysTick or RISC-V's machine timer.
    Board { flash: Range<u32>, ram: Range<u32>, timer_megahertz: u32 },
}

const MICROBIT: System = board(0, 0x2000_0000, 16);
const MPS2: System = board(0, 0x2100_0000, 25);
const MPS2_SECURE: System = board(0x1000_0000, 0x8000_0000, 20);
const VIRT: System = board(0x8000_0000, 0x8040_0000, 10);

const fn board(flash: u32, ram: u32, timer_megahertz: u32) -> System {
    System::Board { flash: flash..flash + (4 << 20), ram: ram..ram + (16 << 20), timer_megahertz }
}

macro_rules! cortex_m {
    ($target:literal, $gcc:literal, $qemu:literal, $system:expr) => {
        Machine {
            target: $target,
            word_bits: 32,
            gcc: concat!("arm-linux-gnueabihf-gcc -ffreestanding -fno-pic -mthumb ", $gcc),
            qemu: concat!("qemu-system-arm -machine ", $qemu),
            system: $system,
        }
    };
}

/// QEMU's generic CPU has many extensions, so each machine takes away those that it lacks.
macro_rules! riscv {
    ($target:literal, $bits:literal, $gcc:literal, $($lacking:ident)*) => {
        Machine {
            target: $target,
            word_bits: $bits,
            gcc: concat!("riscv64-linux-gnu-gcc -ffreestanding -fno-pic -mcmodel=medany ", $gcc),
            qemu: concat!(
                "qemu-system-riscv", $bits, " -machine virt -m 20M -bios none -cpu rv", $bits,
                ",zba=off,zbb=off,zbc=off,zbs=off", $(",", stringify!($lacking), "=off",)*
            ),
            system: VIRT,
        }
    };
}

#[rustfmt::skip]
pub const MACHINES: &[Machine] = &[
    Machine {
        target: "aarch64-unknown-linux-gnu",
        word_bits: 64,
        gcc: "aarch64-linux-gnu-gcc -fPIC",
        qemu: "qemu-aarch64",
        system: System::Linux { root: "/usr/aarch64-linux-gnu" },
    },
    Machine {
        target: "armv7-unknown-linux-gnueabihf",
        word_bits: 32,
        gcc: "arm-linux-gnueabihf-gcc -fPIC",
        qemu: "qemu-arm -cpu cortex-a9,neon=off",
        system: System::Linux { root: "/usr/arm-linux-gnueabihf" },
    },
    Machine {
        target: "riscv64gc-unknown-linux-gnu",
        word_bits: 64,
        gcc: "riscv64-linux-gnu-gcc -fPIC",
        qemu: "qemu-riscv64 -cpu rv64,zba=off,zbb=off,zbc=off,zbs=off",
        system: System::Linux { root: "/usr/riscv64-linux-gnu" },
    },
    // The only board with a Cortex-M0, given more memory than the real one.
    cortex_m!(
        "thumbv6m-none-eabi", "-march=armv6s-m -mfloat-abi=soft",
        "microbit -global nrf51-soc.flash-size=0x400000 -global nrf51-soc.sram-size=0x1000000",
        MICROBIT
    ),
    cortex_m!("thumbv7m-none-eabi", "-march=armv7-m -mfloat-abi=soft", "mps2-an385", MPS2),
    cortex_m!("thumbv7em-none-eabi", "-march=armv7e-m -mfloat-abi=soft", "mps2-an386", MPS2),
    cortex_m!("thumbv7em-none-eabihf", "-march=armv7e-m+fp", "mps2-an386", MPS2),
    // QEMU has no Cortex-M23, so this is a Cortex-M33 too.
    cortex_m!(
        "thumbv8m.base-none-eabi", "-march=armv8-m.base -mfloat-abi=soft", "mps2-an505", MPS2_SECURE
    ),
    cortex_m!(
        "thumbv8m.main-none-eabi", "-march=armv8-m.main -mfloat-abi=soft", "mps2-an505", MPS2_SECURE
    ),
    cortex_m!("thumbv8m.main-none-eabihf", "-march=armv8-m.main+fp", "mps2-an505", MPS2_SECURE),
    riscv!("riscv32i-unknown-none-elf", 32, "-march=rv32i -mabi=ilp32", m a f d c),
    riscv!("riscv32im-unknown-none-elf", 32, "-march=rv32im -mabi=ilp32", a f d c),
    riscv!("riscv32imc-unknown-none-elf", 32, "-march=rv32imc -mabi=ilp32", a f d),
    riscv!("riscv32imac-unknown-none-elf", 32, "-march=rv32imac -mabi=ilp32", f d),
    riscv!("riscv32imafc-unknown-none-elf", 32, "-march=rv32imafc -mabi=ilp32f", d),
    riscv!("riscv64imac-unknown-none-elf", 64, "-march=rv64imac -mabi=lp64", f d),
    riscv!("riscv64gc-unknown-none-elf", 64, "-march=rv64gc -mabi=lp64d",),
];

impl Machine {
    pub fn of(target: &str) -> Option<&'static Self> {
        MACHINES.iter().find(|machine| machine.target == target)
    }

    pub fn is_board(&self) -> bool {
        matches!(self.system, System::Board { .. })
    }

    pub fn qemu_name(&self) -> &'static str {
        first_word(self.qemu)
    }

    pub fn gcc_name(&self) -> &'static str {
        first_word(self.gcc)
    }

    pub fn gcc(&self) -> Command {
        command(self.gcc)
    }

    /// The words that run a program whose path follows them. They need [`search_path`].
    pub fn runner(&self) -> String {
        match self.system {
            System::Linux { root } => format!("{} -L {root}", self.qemu),
            System::Board { .. } => {
                format!("{} -nodefaults -display none -semihosting -kernel", self.qemu)
            }
        }
    }

    pub fn run(&self, program: &Path) -> Command {
        let mut qemu = command(&self.runner());
        qemu.arg(program).env("PATH", search_path());
        qemu
    }

    /// Has `cargo run` and `cargo test`, or brine's, start programs on this machine. Its CPU gets
    /// back the extensions that the command's `RUSTFLAGS` turn on.
    pub fn set_runner(&self, cargo: &mut Command) {
        let own = cargo.get_envs().find(|(name, _)| *name == "RUSTFLAGS");
        let flags = own.map_or(std::env::var_os("RUSTFLAGS"), |(_, value)| value.map(Into::into));
        let flags = flags.unwrap_or_default().to_string_lossy().into_owned();
        let added = flags.split([' ', ',', '=']).filter_map(|word| word.strip_prefix('+'));
        let runner =
            added.fold(self.runner(), |line, name| line.replace(&format!(",{name}=off"), ""));
        cargo.env(self.cargo_variable("RUNNER"), runner).env("PATH", search_path());
    }

    /// Has plain cargo link for this machine. For a board, rustc has a linker of its own.
    pub fn set_linker(&self, cargo: &mut Command) {
        if !self.is_board() {
            cargo.env(self.cargo_variable("LINKER"), self.gcc_name());
        }
    }

    fn cargo_variable(&self, key: &str) -> String {
        format!("CARGO_TARGET_{}_{key}", self.target.to_uppercase().replace(['-', '.'], "_"))
    }

    /// A board's regions `FLASH` and `RAM`, as a linker script declares them. They leave out the
    /// end of RAM, where `virt` has its device tree.
    pub fn memory_script(&self) -> Option<String> {
        let System::Board { flash, ram, .. } = &self.system else { return None };
        let ram = &(ram.start..ram.end - (2 << 20));
        let region = |name, range: &Range<u32>| {
            format!("  {name} : ORIGIN = {:#x}, LENGTH = {:#x}\n", range.start, range.len())
        };
        Some(format!("MEMORY\n{{\n{}{}}}\n", region("FLASH", flash), region("RAM", ram)))
    }
}

/// Where `cargo xtask setup` leaves the programs that it could unpack but not install.
pub fn unpacked_programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/bin")
}

/// `PATH`, with [`unpacked_programs`].
pub fn search_path() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [unpacked_programs()].into_iter().chain(std::env::split_paths(&path));
    std::env::join_paths(folders).expect("the checkout's path has no colon")
}

fn first_word(line: &str) -> &str {
    line.split_once(' ').map_or(line, |(word, _)| word)
}

fn command(line: &str) -> Command {
    let mut command = Command::new(first_word(line));
    command.args(line.split(' ').skip(1));
    command
}
