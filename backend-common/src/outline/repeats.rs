//! Chooses the runs of a [`Text`] that are worth a function.
//!
//! The suffixes of the text are sorted. Neighbours that start with the same run then form an interval,
//! as they would a node of a suffix tree (Abouelhoda, Kurtz and Ohlebusch, "Replacing Suffix Trees with
//! Enhanced Suffix Arrays", 2004). Those runs are taken greedily, by the bytes that they save. One that
//! has lost places to an earlier choice is weighed again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::text::{FIXED, Text};

/// The most steps in a run. It bounds the time of each comparison.
const MAX_LENGTH: usize = 48;

/// What the last step of a run is.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Plain,
    Call,
    /// A return or a tail call.
    Exit,
}

pub struct Repeat {
    /// Positions in the text, in order. The runs overlap neither each other nor another repeat's.
    pub starts: Vec<usize>,
    pub length: usize,
    pub ending: Ending,
}

pub fn choose(text: &Text) -> Vec<Repeat> {
    let suffixes = sorted_suffixes(&text.numbers);
    let candidates = intervals(&text.numbers, &suffixes);
    let mut is_taken = vec![false; text.numbers.len()];
    let weigh = |number: usize, is_taken: &[bool]| {
        let (interval, length) = &candidates[number];
        weigh(text, &suffixes[interval.clone()], *length, is_taken)
    };
    let weighed =
        (0..candidates.len()).filter_map(|at| Some((weigh(at, &is_taken)?.0, Reverse(at))));
    let (mut queue, mut chosen): (BinaryHeap<_>, _) = (weighed.collect(), Vec::new());
    while let Some((hoped, Reverse(number))) = queue.pop() {
        match weigh(number, &is_taken) {
            None => {}
            Some((saved, _)) if saved < hoped => queue.push((saved, Reverse(number))),
            Some((_, repeat)) => {
                repeat.starts.iter().for_each(|&at| is_taken[at..at + repeat.length].fill(true));
                chosen.push(repeat);
            }
        }
    }
    chosen
}

/// How many steps the runs at two positions have in common.
fn common_length(numbers: &[u32], a: usize, b: usize) -> usize {
    let pairs = numbers[a..].iter().zip(&numbers[b..]).take(MAX_LENGTH);
    pairs.take_while(|&(a, b)| a == b && *a != FIXED).count()
}

/// The text ends in [`FIXED`].
fn sorted_suffixes(numbers: &[u32]) -> Vec<usize> {
    let mut suffixes: Vec<_> = (0..numbers.len()).filter(|&at| numbers[at] != FIXED).collect();
    suffixes.sort_unstable_by(|&a, &b| {
        let common = common_length(numbers, a, b);
        let next = |at: usize| (common < MAX_LENGTH).then(|| numbers[at + common]);
        (next(a), a).cmp(&(next(b), b))
    });
    suffixes
}

/// Each range of `suffixes` that start alike, with the length of what they have in common.
fn intervals(numbers: &[u32], suffixes: &[usize]) -> Vec<(Range<usize>, usize)> {
    let (mut found, mut open) = (Vec::new(), Vec::<(usize, usize)>::new());
    for end in 1..=suffixes.len() {
        let next = suffixes.get(end);
        let common = next.map_or(0, |&next| common_length(numbers, suffixes[end - 1], next));
        let mut first = end - 1;
        while let Some((start, length)) = open.pop_if(|&mut (_, length)| length > common) {
            found.push((start..end, length));
            first = start;
        }
        if common > open.last().map_or(0, |&(_, length)| length) {
            open.push((first, common));
        }
    }
    found
}

/// The best repeat of at most `length` steps at some of `starts`, with the bytes that it saves.
fn weigh(text: &Text, starts: &[usize], length: usize, is_taken: &[bool]) -> Option<(u32, Repeat)> {
    let ending_after = |length: usize| Some((length, text.places[starts[0] + length - 1].ending?));
    let (length, ending) = (1..=length).rev().find_map(ending_after)?;
    let bytes =
        |start: usize| text.places[start..start + length].iter().map(|it| it.bytes).sum::<u32>();
    let sizes =
        |start: usize| text.transfer_sizes[text.places[start].function].expect("it takes part");
    let transfer =
        |start| if ending == Ending::Exit { sizes(start).jump } else { sizes(start).call };

    let is_usable = |&start: &usize| {
        let place = &text.places[start];
        (if ending == Ending::Exit { place.may_jump } else { place.may_call })
            && bytes(start) > transfer(start)
            && !is_taken[start..start + length].contains(&true)
    };
    let mut starts: Vec<_> = starts.iter().copied().filter(is_usable).collect();
    starts.sort_unstable();
    starts.dedup_by(|later, earlier| *later < *earlier + length);

    let first = *starts.first()?;
    let ret = match ending {
        Ending::Plain => sizes(first).ret,
        Ending::Call => sizes(first).onward,
        Ending::Exit => 0,
    };
    let saved: u32 = starts.iter().map(|&start| bytes(start) - transfer(start)).sum();
    let saved = saved.checked_sub(bytes(first) + ret + sizes(first).overhead)?;
    (saved > 0).then_some((saved, Repeat { starts, length, ending }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_the_repeated_runs() {
        let numbers = [1, 2, 3, FIXED, 1, 2, 4, FIXED, 1, 2, 3, FIXED, 4, FIXED];
        let suffixes = sorted_suffixes(&numbers);
        let run = |(interval, length): (Range<usize>, usize)| {
            (&numbers[suffixes[interval.start]..][..length], interval.len())
        };
        let mut runs: Vec<_> = intervals(&numbers, &suffixes).into_iter().map(run).collect();
        runs.sort_unstable();
        let expected: [(&[u32], _); 6] =
            [(&[1, 2], 3), (&[1, 2, 3], 2), (&[2], 3), (&[2, 3], 2), (&[3], 2), (&[4], 2)];
        assert_eq!(runs, expected);
    }
}
