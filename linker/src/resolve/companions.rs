//! Extracts the members that no name asks for, but that belong with the rest of their archive.

use super::{Loader, Resolver, Unit};
use crate::Result;
use crate::input::{FileKind, Rank};
use std::path::Path;

/// What the compiler says about archives' members. A *companion* is a bitcode member that is loaded
/// as soon as any member of its archive is.
pub struct BitcodeRules<'r, T> {
    /// Whether the archive's objects give way to the bitcode that they embed.
    pub prefers_embedded: fn(&Path) -> bool,
    /// Whether the archive's bitcode members stand for what would otherwise be one object.
    pub is_split: &'r dyn Fn(&Path) -> bool,
    /// Is asked about each of those, once it is read.
    pub is_companion: fn(&T) -> bool,
}

impl<'a> Resolver<'a> {
    /// `input` is the archive's position. What the members want is left pending.
    pub(super) fn extract_companions<T: Send>(
        &mut self,
        input: u32,
        loader: &mut Loader<'_, 'a, T>,
    ) -> Result<()> {
        let archive = &self.archives[&input];
        let Some(&BitcodeRules { is_companion, .. }) =
            loader.rules.as_ref().filter(|it| (it.is_split)(archive.path()))
        else {
            return Ok(());
        };
        let mut ranks = Vec::new();
        for member in archive.all_keys()? {
            let (rank, file) = (Rank { input, member }, archive.member(member, self.files)?);
            if FileKind::of(file.bytes) == Some(FileKind::Bitcode)
                && !self.extracted.contains(&rank)
            {
                ranks.push(rank);
            }
        }
        let mut unread = ranks.clone();
        unread.retain(|rank| !loader.preloaded.contains_key(rank));
        for (&rank, mut unit) in unread.iter().zip(self.read_members(&unread, loader.read_bitcode))
        {
            if let Ok(unit) = &mut unit {
                unit.intern(&mut self.globals, |_, _, _| {});
            }
            loader.preloaded.insert(rank, unit);
        }
        for rank in ranks {
            // A member that cannot be read may be a companion, so its error counts.
            if !matches!(&loader.preloaded[&rank], Ok(Unit::Bitcode { kept, .. }) if !is_companion(kept))
            {
                self.extracted.insert(rank);
                let unit = loader.preloaded.remove(&rank).expect("it has been read")?;
                self.enter(unit, &mut loader.kept)?;
            }
        }
        Ok(())
    }
}
