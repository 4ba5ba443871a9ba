//! The processor that bitcode is for, and the platform that this makes of a triple.

use crate::{Architecture, Platform};

/// A processor as LLVM describes it. Both fields may be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu<'a> {
    pub name: &'a str,
    /// Changes to its features, such as `+m,+c,-relax`.
    pub features: &'a str,
}

impl<'a> Cpu<'a> {
    /// Whether the list's last word on a feature turns it on.
    pub fn enables(self, feature: &str) -> bool {
        let mut changes = self.features.rsplit(',').filter_map(|change| change.split_at_checked(1));
        changes.find(|change| change.1 == feature).is_some_and(|change| change.0 == "+")
    }

    /// The features that it [enables](Self::enables). Some may repeat.
    pub fn enabled(self) -> impl Iterator<Item = &'a str> {
        let added = self.features.split(',').filter_map(|change| change.strip_prefix('+'));
        added.filter(move |feature| self.enables(feature))
    }
}

impl Platform {
    /// The platform of a module with this triple and this flag `target-abi`. It has the name of the
    /// built-in target that is nearest.
    ///
    /// On x86-64 and AArch64 each function states its float ABI, and the result need not have that.
    pub fn of_bitcode(triple: &str, abi_name: Option<&str>, cpu: Cpu) -> Option<Self> {
        let first = Self::with_triple(triple).next()?;
        match first.architecture {
            Architecture::X86_64 | Architecture::AArch64 | Architecture::Arm => Some(first),
            Architecture::RiscV32 | Architecture::RiscV64 => {
                let float_abi = first.architecture.float_abi_named(abi_name?)?;
                let fits = |it: &Self| it.float_abi == float_abi && it.suits_risc_v(cpu);
                Some(
                    Self::with_triple(triple)
                        .filter(fits)
                        .last()
                        .unwrap_or(Self { float_abi, ..first }),
                )
            }
        }
    }

    /// Whether the CPU has each extension that the name lists, as `riscv32imc` does M and C.
    fn suits_risc_v(self, cpu: Cpu) -> bool {
        let letters = self.name[self.architecture.name().len()..].split('-').next();
        let letters = letters.unwrap_or_default().replace('g', "imafd");
        letters.matches(|letter| letter != 'i').all(|extension| cpu.enables(extension))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FloatAbi;

    #[test]
    fn the_flag_and_the_features_choose_among_risc_v_targets() {
        let of =
            |abi, features| Platform::of_bitcode("riscv32", Some(abi), Cpu { name: "", features });
        let name = |abi, features| of(abi, features).unwrap().name;
        assert_eq!(name("ilp32", "+forced-atomics"), "riscv32i-unknown-none-elf");
        assert_eq!(name("ilp32", "+m,+a,+zaamo,+c"), "riscv32imac-unknown-none-elf");
        assert_eq!(name("ilp32", "+m,+a,+c,+f,-a"), "riscv32imc-unknown-none-elf");
        assert_eq!(name("ilp32f", "+m,+a,+c,+f"), "riscv32imafc-unknown-none-elf");
        assert_eq!(of("ilp32d", "+f,+d").unwrap().float_abi, FloatAbi::Hard);
        assert_eq!(of("ilp32e", "+e"), None);
    }
}
