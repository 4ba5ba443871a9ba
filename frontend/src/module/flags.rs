//! The module's flags: settings of rustc that hold for all its functions.

use super::ParsedModule;
use super::attributes::table;
use super::metadata::Table;
use crate::error::{Result, unsupported};

/// A flag's name, with its value if that is an integer or a string.
type Flag<'a> = (String, Option<i64>, Option<&'a [u8]>);

/// What the flags ask of each function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    pub marks_branch_targets: bool,
}

impl<'a> ParsedModule<'a> {
    /// The value of an integer module flag, such as `Code Model` or `Dwarf Version`.
    pub fn flag(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.all_flags()?.into_iter().find(|flag| flag.0 == name).and_then(|flag| flag.1))
    }

    /// The value of a module flag that is text, such as `target-abi`.
    pub fn text_flag(&self, name: &str) -> Result<Option<&'a str>> {
        let flag = self.all_flags()?.into_iter().find(|flag| flag.0 == name);
        Ok(flag.and_then(|flag| str::from_utf8(flag.2?).ok()))
    }

    /// Fails if a flag is refused. That is asked only when a function is read, so a library whose
    /// bitcode would merely be inlined from is still linked.
    pub(crate) fn flags(&self) -> Result<Flags> {
        let read = || {
            let mut flags = Flags::default();
            for (name, value, _) in self.all_flags()? {
                if let Some(refusal) = table::refusal_of_module_flag(&name, value) {
                    return Err(unsupported!("{refusal}"));
                }
                flags.marks_branch_targets |= name == "cf-protection-branch" && value != Some(0);
            }
            Ok(flags)
        };
        self.flags.get_or_init(read).clone()
    }

    fn all_flags(&self) -> Result<Vec<Flag<'a>>> {
        let none = Table::default();
        let metadata = self.metadata(&none)?;
        let (mut all, mut record) = (Vec::new(), Vec::new());
        for &flag in &metadata.shared.flags {
            if let [_behaviour, key, value] = metadata.tuple(flag, &mut record)?[..]
                && let Some(name) = metadata.string(key)
            {
                let name = String::from_utf8_lossy(name).into_owned();
                all.push((name, metadata.integer(value, &mut record)?, metadata.string(value)));
            }
        }
        Ok(all)
    }
}
