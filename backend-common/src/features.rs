//! Target features: the table of those that a back end tracks, and its verdicts on the others.

/// Defines the enum `Feature` and the [`Table`] `FEATURES` from a row for each feature: its variant,
/// LLVM's name for it, and the features that it directly implies, which stand in earlier rows.
#[macro_export]
macro_rules! feature_table {
    ($($(#[$doc:meta])* $variant:ident $name:literal [$($implied:ident)*],)*) => {
        /// An extension that changes the code. Its number is its bit in a set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature { $($(#[$doc])* $variant,)* }

        impl Feature {
            const fn bit(self) -> u128 {
                1 << self as u32
            }
        }

        const FEATURES: $crate::features::Table =
            $crate::features::Table(&[$(($name, 0 $(| Feature::$implied.bit())*),)*]);
    };
}

/// Each tracked feature's name, with the set of those that it directly implies. Its methods keep sets
/// closed under implication.
pub struct Table(pub &'static [(&'static str, u128)]);

impl Table {
    /// `set` with all that its members imply.
    pub fn closure(&self, set: u128) -> u128 {
        let rows = self.0.iter().enumerate().rev();
        rows.fold(set, |set, (bit, row)| if set >> bit & 1 == 1 { set | row.1 } else { set })
    }

    /// `set` after a change such as `+avx2` or `-sse4.2`, if the table has that feature. Removing a
    /// feature removes all that imply it.
    pub fn apply(&self, set: u128, change: &str) -> Option<u128> {
        let feature = 1 << self.0.iter().position(|row| row.0 == &change[1..])?;
        if change.starts_with('+') {
            return Some(self.closure(set | feature));
        }
        let drop_if_unmet = |set: u128, (bit, row): (usize, &(_, u128))| {
            if row.1 & !set == 0 { set } else { set & !(1 << bit) }
        };
        Some(self.0.iter().enumerate().fold(set & !feature, drop_if_unmet))
    }
}

/// A target's verdicts on the features that it does not track. Turning on a feature that is in no list is refused. Turning one off is
/// not, since a back end uses no instruction of an extension that it does not track.
///
/// Each list holds names between spaces. A `*` at one end of a name stands for any text.
pub struct Untracked {
    /// Changes, with their signs, that ask for code which the back end cannot make. Each list has
    /// the option of rustc that causes it.
    pub refused: &'static [(&'static str, &'static str)],
    /// Features that may be ignored. Each list has the reason.
    pub harmless: &'static [(&'static str, &'static str)],
}

impl Untracked {
    /// Fails, with the reason, unless a change such as `+xsave` may be ignored.
    pub fn check(&self, change: &str) -> Result<(), String> {
        if let Some((_, option)) = self.refused.iter().find(|row| is_listed(row.0, change)) {
            return Err(format!("the target feature `{change}`, which comes from `{option}`"));
        }
        match change.strip_prefix('+') {
            Some(name) if !self.harmless.iter().any(|row| is_listed(row.0, name)) => Err(format!(
                "the target feature `{change}`, which it does not know; look for it in \
                 `-Ctarget-feature`, `-Ctarget-cpu=native` and `#[target_feature]`"
            )),
            _ => Ok(()),
        }
    }
}

/// The entries of a list such as `+avx2,-bmi2`.
pub fn changes(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|change| change.starts_with(['+', '-']))
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|entry| match (entry.strip_suffix('*'), entry.strip_prefix('*')) {
        (Some(start), _) => name.starts_with(start),
        (_, Some(end)) => name.ends_with(end),
        _ => name == entry,
    })
}
