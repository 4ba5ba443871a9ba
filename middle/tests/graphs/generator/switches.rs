//! Random Switches with many arms: those that choose constants, and those of state machines.

use super::Generator;
use brine_middle::Type;

/// Writes an arm, given its number, and returns what it passes on.
type Arm<'a> = &'a mut dyn FnMut(&mut Generator, u64) -> Vec<String>;

impl Generator {
    /// A Switch on neighbouring values, whose arms join again. Returns the phis.
    fn dense_switch(&mut self, types: &[Type], arm: Arm) -> Vec<String> {
        let ty = self.random.pick(&[Type::I8, self.main_type]);
        let (low, mask) =
            (self.random.pick(&[0, 0, 1, -2, 60, 125i64]), self.random.pick(&[3, 7, 15]));
        let mut value = self.value(ty);
        if !self.random.one_in(5) {
            value = self.hidden(ty, format!("and {value}, {ty} {mask}"));
            value = self.hidden(ty, format!("add {value}, {ty} {low}"));
        }
        let mut lists = vec![Vec::new(); 2 + self.random.next() as usize % 5];
        let (arms, has_default) = (lists.len(), !self.random.one_in(4));
        for case in 0..=mask.max(arms as i64) {
            let is_first = case < arms as i64;
            if is_first || !has_default || self.random.one_in(3) {
                let list =
                    if is_first { case as usize } else { self.random.next() as usize % arms };
                lists[list].push(((low + case) as u64 & ty.mask()).to_string());
            }
        }
        lists.extend(has_default.then(|| vec!["default".to_owned()]));
        let blocks: Vec<String> = lists.iter().map(|_| self.fresh("b")).collect();
        let table =
            blocks.iter().zip(&lists).map(|(block, list)| format!("{block}({})", list.join(", ")));
        self.line(format!("switch {value} -> {}", table.collect::<Vec<_>>().join(", ")));

        let (before, join) = (self.scope.clone(), self.fresh("b"));
        let (mut ends, mut passed) = (Vec::new(), Vec::new());
        for (number, block) in (0..).zip(blocks) {
            self.begin(block, &[]);
            passed.push(arm(self, number));
            self.line(format!("jump -> {join}"));
            ends.push(std::mem::replace(&mut self.scope, before.clone()));
        }
        self.join(before, join, &ends);
        let phi = |(at, &ty): (usize, &Type)| {
            let inputs: Vec<&str> = passed.iter().map(|values| &*values[at]).collect();
            self.hidden(ty, format!("phi {}", inputs.join(", ")))
        };
        types.iter().enumerate().map(phi).collect()
    }

    /// A Switch that mostly chooses constants: numbers, floats, booleans and addresses.
    pub(super) fn table_switch(&mut self, _: u32) {
        let (ty, word) = (self.any_integer(), self.word);
        let (is_linear, step, same) = (self.random.one_in(3), self.number(ty), self.value(word));
        let addresses =
            ["@data".to_owned(), "@table".to_owned(), self.word(crate::interpreter::FIXED_ADDRESS)];
        let kinds = self.random.pick(&[1, 2, 3]);
        let types = [ty, Type::I1, Type::F32, word, word];
        let phis = self.dense_switch(&types, &mut |this, number| {
            if this.random.one_in(10) {
                this.statements(1, 0);
            }
            let first = match is_linear {
                _ if this.random.one_in(20) => this.value(ty),
                true => format!("{ty} {}", step.wrapping_mul(number).wrapping_add(3) & ty.mask()),
                false => this.constant(ty),
            };
            let (boolean, float) = (this.random.next() % 2, (number as f32).to_bits());
            let address = this.random.pick(&addresses[..kinds]);
            vec![first, format!("i1 {boolean}"), format!("f32 {float:#x}"), address, same.clone()]
        });
        let byte = self.hidden(Type::I8, format!("load.1 {}, {}", self.scope.memory, phis[3]));
        let shown = [&phis[0], &phis[1], &phis[2], &byte, &phis[4]];
        let shown: Vec<&str> = shown.into_iter().map(|it| &**it).collect();
        let count = 1 + self.random.next() as usize % shown.len();
        self.show(&shown[..count].join(", "));
        self.scope.values.push((phis[0].clone(), ty));
    }

    /// An `if` and its `else if`s, which mostly compare one value with constants.
    pub(super) fn chain_of_tests(&mut self, depth: u32) {
        fn link(this: &mut Generator, value: &str, left: u64, depth: u32) -> Option<String> {
            let ty = this.main_type;
            if left == 0 {
                return Some(this.operand(ty));
            }
            let (constant, is_equal) = (this.random.next() % 8, !this.random.one_in(3));
            let cond = if is_equal { "eq" } else { "ne" };
            let test = this.hidden(Type::I1, format!("cmp.{cond} {value}, {ty} {constant}"));
            this.either(&test, Some(ty), &mut |this, holds| {
                if this.random.one_in(6) {
                    this.block_of_statements(depth);
                }
                link(this, value, if holds == is_equal { 0 } else { left - 1 }, depth)
            })
        }
        let (ty, length) = (self.main_type, 3 + self.random.below(3));
        let value = self.value(ty);
        let value = self.define(ty, format!("and {value}, {ty} 7"));
        link(self, &value, length, depth);
        self.show_from(self.scope.values.len() - 1, 8);
    }

    /// A loop around a Switch, whose arms have expressions in common.
    pub(super) fn state_machine(&mut self, depth: u32) {
        let ty = self.main_type;
        self.counted_loop(&mut |this, _| {
            let (x, object) = (this.value(ty), this.writable_pointer());
            let shared = [(); 3].map(|()| this.expression(ty));
            let address = this.address_in(&object, ty.bytes().into());
            let phis = this.dense_switch(&[ty], &mut |this, _| {
                let value = this.random.pick(&shared);
                match this.random.below(4) {
                    0 => this.store(&address, &value, ty),
                    1 => return vec![this.load(&address, ty)],
                    2 => this.block_of_statements(depth),
                    _ => {}
                }
                vec![this.hidden(ty, format!("xor {value}, {x}"))]
            });
            this.show(&phis[0]);
        });
    }
}
