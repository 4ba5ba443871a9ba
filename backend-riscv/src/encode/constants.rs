//! The instructions that make a constant in one register.
//!
//! A number of 32 bits is `lui` and `addi`. A longer one is a shorter one, shifted left, plus its low
//! twelve bits. Zeros at either end may also be shifted in last:
//!
//! ```text
//! 0x1234_5678_0001     lui 0x2469; addiw -0x531; slli 19; addi 1
//! 0xffff_ffff          li -1; srli 32
//! ```

use smallvec::{SmallVec, smallvec};

use crate::inst::{Opcode, is_immediate, is_small, low_part};

/// Each instruction reads the result of the one before, and the first reads zero.
pub type Steps = SmallVec<[(Opcode, i32); 8]>;

/// The fewest instructions that were found, and of those the shortest. On RV32, `value` is a word
/// with its sign.
pub fn steps(value: i64, is_64: bool) -> Steps {
    let mut best = plain(value, is_64);
    if best.len() == 1 {
        return best;
    }
    let mut consider = |start: i64, shift: Opcode, count: u32| {
        let mut steps = plain(start, is_64);
        steps.push((shift, count as i32));
        if (steps.len(), compressed_bytes(&steps)) < (best.len(), compressed_bytes(&best)) {
            best = steps;
        }
    };
    if value % 2 == 0 {
        consider(value >> value.trailing_zeros(), Opcode::Slli, value.trailing_zeros());
    }
    if value > 0 {
        let unused = if is_64 { 0 } else { 32 };
        let count = value.leading_zeros() - unused;
        let raised = value << value.leading_zeros() >> unused;
        consider(raised | ((1 << count) - 1), Opcode::Srli, count);
        consider(raised, Opcode::Srli, count);
    }
    best
}

fn plain(value: i64, is_64: bool) -> Steps {
    if is_immediate(value) {
        return smallvec![(Opcode::Addi, value as i32)];
    }
    let (low, high) = (low_part(value), value.wrapping_sub(low_part(value)));
    let is_word = |value| i32::try_from(value).is_ok();
    let mut steps = if is_word(value) {
        smallvec![(Opcode::Lui, high as i32 >> 12)]
    } else {
        let mut count = high.trailing_zeros();
        // `lui` brings twelve zeros of its own.
        if !is_immediate(high >> count) && is_word(high >> (count - 12)) {
            count -= 12;
        }
        let mut steps = plain(high >> count, is_64);
        steps.push((Opcode::Slli, count as i32));
        steps
    };
    // Just below 2^31 the upper part has wrapped, and the sum must wrap back.
    let add = if is_64 && is_word(value) && !is_word(high) { Opcode::Addiw } else { Opcode::Addi };
    steps.extend((low != 0).then_some((add, low as i32)));
    steps
}

/// Their size where instructions are compressed.
pub fn compressed_bytes(steps: &Steps) -> u32 {
    let is_short = |&(opcode, number): &(Opcode, i32)| {
        matches!(opcode, Opcode::Slli | Opcode::Srli) || is_small(number.into())
    };
    steps.iter().map(|step| if is_short(step) { 2 } else { 4 }).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(steps: &Steps, is_64: bool) -> i64 {
        let word = |value: i64| if is_64 { value } else { i64::from(value as i32) };
        steps.iter().fold(0, |x: i64, &(opcode, number)| {
            word(match opcode {
                Opcode::Lui => (number << 12).into(),
                Opcode::Addi => x.wrapping_add(number.into()),
                Opcode::Addiw => (x as i32).wrapping_add(number).into(),
                Opcode::Slli => x << number,
                _ if is_64 => (x as u64 >> number) as i64,
                _ => (x as u32 >> number).into(),
            })
        })
    }

    #[test]
    fn the_steps_give_the_value() {
        let seeds = [1, -1, 0x7ff, 0x800, 0x7fff_f800, 0x1234_5678_9abc_def1, 0xfff_f801, i64::MAX];
        for (seed, shift, step) in seeds.into_iter().flat_map(|seed| {
            (0..64).flat_map(move |shift| [-2049, -1, 0, 1, 2047].map(|step| (seed, shift, step)))
        }) {
            for value in [seed << shift, seed >> shift].map(|value: i64| value.wrapping_add(step)) {
                assert_eq!(run(&steps(value, true), true), value);
                let word = i64::from(value as i32);
                assert_eq!(run(&steps(word, false), false), word);
                assert!(steps(word, false).len() <= 2);
            }
        }
        assert_eq!(steps(0xffff_ffff, true)[..], [(Opcode::Addi, -1), (Opcode::Srli, 32)]);
    }
}
