//! `--wrap=f`: references to `f` mean `__wrap_f`, and those to `__real_f` mean `f`.
//!
//! As in lld, that holds in the object that defines `f` too, and members are extracted for the
//! names as they are written.

use super::Resolver;
use crate::options::Wrap;

impl<'a> Resolver<'a> {
    /// The globals for `f`, `__wrap_f` and `__real_f`.
    fn wrap_ids(&mut self, wrap: &'a Wrap) -> [u32; 3] {
        [&wrap.plain, &wrap.wrapper, &wrap.real].map(|name| self.globals.intern(name.as_bytes()))
    }

    /// Asks for the wrapper, if any input knows the wrapped name.
    pub(super) fn want_wrapper(&mut self, wrap: &'a Wrap) {
        let [plain, wrapper, _] = self.wrap_ids(wrap);
        // The compiler cannot see that these are reached under other names.
        self.globals[plain].used_natively = true;
        self.globals[wrapper].used_natively = true;
        if self.globals[plain].is_known() && !self.globals[plain].is_only_weakly_wanted() {
            self.want(wrapper);
        }
    }

    /// Asks for the wrapped definition, if the wrapper needs it.
    pub(super) fn want_wrapped(&mut self, wrap: &'a Wrap) {
        let [plain, _, real] = self.wrap_ids(wrap);
        let global = &self.globals[plain];
        if self.globals[real].is_known()
            && !global.is_only_weakly_wanted()
            && global.import().is_none()
        {
            self.pending.push(plain);
        }
    }

    /// Moves the uses of each name to the global that they mean.
    pub(super) fn redirect_wrapped(&mut self) {
        for wrap in &self.options.symbols.wrapped {
            let [plain, wrapper, real] = self.wrap_ids(wrap);
            if !self.globals[plain].is_known() || self.redirects.contains(&(plain, wrapper)) {
                continue;
            }
            self.redirects.extend([(plain, wrapper), (real, plain)]);
            self.globals[wrapper].in_objects |= self.globals[plain].in_objects;
            self.globals[plain].in_objects = std::mem::take(&mut self.globals[real].in_objects);
            self.globals[plain].wanted = self.globals[real].wanted;
        }
    }

    /// The global that a reference to `name` means.
    pub(super) fn meaning(&self, name: &str) -> Option<u32> {
        let id = self.globals.id(name.as_bytes())?;
        Some(self.redirects.iter().find(|&&(from, _)| from == id).map_or(id, |&(_, to)| to))
    }
}
