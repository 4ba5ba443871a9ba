//! The ways in which Rust moves structs and enums: through temporaries, copies and packed words,
//! of which only some bytes are initialised.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// Builds a value in a temporary, and moves it to where it belongs.
    pub(super) fn temporary(&mut self, depth: u32) {
        if self.random.one_in(3) {
            return self.counted_loop(&mut |this, _| this.temporary(0));
        }
        let has_result = self.own_interface().pointers[0].passing == " result_address";
        let is_new = self.random.one_in(3) == has_result;
        let own_result = self.scope.pointers.iter().find(|it| it.name.starts_with('%')).cloned();
        let target = match own_result {
            _ if is_new => self.new_slot(),
            Some(first) if has_result => first,
            _ => self.writable_pointer(),
        };
        let temporary = self.slot_for(&target);
        // The target may begin, or be looked at, at any time before the move.
        let mut steps = ["begin", "build", "other"];
        self.random.shuffle(&mut steps[1..]);
        let mut steps = steps.to_vec();
        for step in ["begin the target", "look"] {
            if (is_new || step == "look") && !self.random.one_in(6) {
                let [a, b] = [(); 2].map(|()| self.random.next() as usize % (steps.len() + 1));
                steps.insert(a.max(b), step);
            }
        }
        for step in steps {
            match step {
                "begin" => self.effect("slot_begin", temporary.name.clone()),
                "begin the target" => self.effect("slot_begin", target.name.clone()),
                "build" if self.random.one_in(3) => self.call_to_fill(&temporary),
                "build" => self.initialize(&temporary),
                "look" => self.look_at(&target),
                _ if self.random.one_in(4) => self.compare_addresses(&temporary, &target),
                _ if self.random.one_in(2) => self.block_of_statements(depth),
                _ => {}
            }
        }
        self.perhaps(&mut |this| this.copy(&target, &temporary, OBJECT_SIZE));
        if !self.random.one_in(4) {
            self.effect("slot_end", temporary.name);
        }
        if is_new {
            self.look_at(&target);
            self.scope.pointers.push(target);
        }
    }

    /// A slot that is only copied to, perhaps on one path, and then read.
    pub(super) fn local_copy(&mut self, depth: u32) {
        let constant = self.pointer_where(|it| !it.is_writable).filter(|_| !self.random.one_in(4));
        let (source, slot) = (constant.unwrap_or_else(|| self.pointer()), self.begun_slot());
        let mut copy = |this: &mut Self| this.copy(&slot, &source, OBJECT_SIZE);
        if self.random.one_in(3) {
            let is_some =
                self.hidden(Type::I1, format!("cmp.ne {}, {}", source.name, self.word(0)));
            self.only_if(&is_some, &mut copy);
        } else {
            self.perhaps(&mut copy);
        }
        self.scope.pointers.push(Pointer { is_writable: false, ..slot.clone() });
        self.block_of_statements(depth);
        self.look_at(&slot);
        match self.random.next() % 6 {
            0 | 1 => self.compare_addresses(&slot, &source),
            2 | 3 => self.compare_by_offset(&slot, &source),
            _ => {}
        }
    }

    /// Makes some of an object's bytes observable.
    pub(super) fn look_at(&mut self, object: &Pointer) {
        match self.random.below(4) {
            0 => {
                let target = self.writable_pointer();
                self.copy(&target, object, OBJECT_SIZE);
            }
            1 => {
                let promises = "no_capture(0) read_only(0) ignores_address(0) other(none)";
                self.effect("call", format!("@peek, {} {promises}", object.name));
            }
            _ => {
                let ty = self.any_integer();
                let address = self.address_in(object, ty.bytes().into());
                let value = self.load(&address, ty);
                self.show(&value);
            }
        }
    }

    /// An `Option`, whose payload only one arm writes. It is moved a few times, and then matched.
    pub(super) fn moved_enum(&mut self, _: u32) {
        let (payload, mut home) = (self.any_integer(), self.begun_slot());
        let size = u64::from(payload.bytes());
        let (tag_at, payload_at) = self.random.pick(&[(0, size), (size, 0), (0, 1)]);
        let (is_some, is_copied) = (self.test(), self.random.one_in(3));
        self.either(&is_some, None, &mut |this, is_some| {
            let tag = this.field(&home, tag_at);
            this.store(&tag, &format!("i8 {}", u8::from(is_some)), Type::I8);
            let field = this.field(&home, payload_at);
            if is_some && is_copied {
                let source = this.pointer();
                this.copy(&field, &source, size);
            } else if is_some {
                let value = this.operand(payload);
                this.store(&field, &value, payload);
            }
            None
        });
        for _ in 0..=self.random.below(2) {
            let next =
                if self.random.one_in(3) { self.writable_pointer() } else { self.begun_slot() };
            let whole = Type::int(16 * size as u32).filter(|ty| ty.bits() <= self.word.bits());
            match whole.filter(|_| self.random.one_in(2)) {
                Some(ty) => {
                    let value = self.load(&home, ty);
                    self.store(&next, &value, ty);
                }
                None => self.copy(&next, &home, 2 * size),
            }
            home = next;
        }
        let tag = self.field(&home, tag_at);
        let tag = self.load(&tag, Type::I8);
        let is_some = self.define(Type::I1, format!("trunc nuw {tag}"));
        self.either(&is_some, Some(payload), &mut |this, is_some| {
            let field = this.field(&home, payload_at);
            Some(if is_some { this.load(&field, payload) } else { this.operand(payload) })
        });
    }

    /// Packs two fields into one integer as slot splitting does, and takes them out again.
    pub(super) fn packed_word(&mut self, _: u32) {
        let ty = self.random.pick(&[Type::I16, Type::I32, self.word]);
        let half = self.random.pick(&[Type::I8, Type::int(ty.bits() / 2).expect("a half")]);
        let [low, high] = [(); 2].map(|()| self.packed_field(half, ty));
        let (by, flags) = (half.bits(), self.flags(&[" nuw"]));
        let high = self.define(ty, format!("shl{flags} {high}, {ty} {by}"));
        let mut packed = self.define(ty, format!("or {low}, {high}"));
        if self.random.one_in(3) {
            let (test, old) = (self.test(), packed);
            let arm =
                |this: &mut Self, is_old| Some(if is_old { old.clone() } else { this.operand(ty) });
            packed = self.either(&test, Some(ty), &mut { arm }).expect("both arms have one");
        }
        let high = self.define(ty, format!("lshr {packed}, {ty} {by}"));
        let fields = [&packed, &high].map(|it| self.define(half, format!("trunc {it}")));
        self.show(&format!("{packed}, {}", fields.join(", ")));
    }

    /// Moves two parts of a value by shifts, masks and casts, often equally far, and joins them.
    pub(super) fn rejoined_bytes(&mut self, _: u32) {
        let types = [Type::I16, Type::I32, self.word];
        let (from, ty) = (self.random.pick(&types), self.random.pick(&types));
        let source = self.value(from);
        let [a, b] = [(); 2].map(|()| {
            let step = |this: &mut Self, value: String, ty: Type| {
                let node = match this.random.below(4) {
                    0 => format!("and {value}, {ty} {}", this.random.pick(&[0xff, 0xff00, 0xff0])),
                    1 => format!("shl{} {value}, {ty} 8", this.flags(&[" nuw"])),
                    2 => format!("lshr {value}, {ty} {}", this.random.pick(&[8, 8, 4])),
                    _ => return value,
                };
                this.hidden(ty, node)
            };
            let part = step(self, source.clone(), from);
            let part = self.convert(part, from, ty);
            step(self, part, ty)
        });
        let joined = self.define(ty, format!("or {a}, {b}"));
        self.show(&joined);
    }

    /// A value of type `ty` whose bytes above those of `field` are zero, whatever is poison.
    fn packed_field(&mut self, field: Type, ty: Type) -> String {
        let node = match self.random.below(6) {
            0 => format!("select {}, {}, {field} undef", self.test(), self.operand(field)),
            1 | 2 => format!("trunc{} {}", self.random.pick(&["", " nuw"]), self.value(ty)),
            3 => {
                let node = format!("trunc nuw {}", self.value(ty));
                let flag = self.define(Type::I1, node);
                return self.define(ty, format!("zext {flag}"));
            }
            4 => {
                let node = format!("and {}, {ty} {}", self.value(ty), field.mask());
                return self.define(ty, node);
            }
            _ => self.arithmetic(field),
        };
        let narrow = self.define(field, node);
        self.define(ty, format!("zext {narrow}"))
    }
}
