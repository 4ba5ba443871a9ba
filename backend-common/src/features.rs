//! What a back end does with the target features that it does not track.
//!
//! Each list holds names between spaces. A `*` at one end of a name stands for any text.

/// A target's verdicts. Turning on a feature that is in no list is refused. Turning one off is
/// not, since a back end uses no instruction of an extension that it does not track.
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
