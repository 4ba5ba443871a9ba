//! What depends on whether functions return: the code after a last call runs only if the callee does.

use super::Gap;
use super::call_graph::Function;
use super::walk::Held;

/// How control leaves a function for good.
#[derive(Default)]
pub struct Ending {
    pub may_return: bool,
    /// Whether it takes off the stack what was there before it.
    pub pops_more: bool,
    pub onward: Vec<Onward>,
}

/// A jump to another function, or control that runs out of the instructions.
#[derive(Clone, Copy)]
pub struct Onward {
    pub held: Held,
    /// `None` if no code is known to be there.
    pub to: Option<usize>,
    /// It happens only if this function returns.
    pub after: Option<usize>,
}

/// Turns each way onward that can be taken into a call or a gap.
pub fn settle(functions: &mut [Function], entry: Option<usize>) {
    let mut returns: Vec<_> = functions.iter().map(|it| it.ending.may_return).collect();
    let is_taken = |way: &Onward, returns: &[bool]| way.after.is_none_or(|callee| returns[callee]);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (at, function) in functions.iter().enumerate() {
            let leads_back =
                |way: &Onward| is_taken(way, &returns) && way.to.is_none_or(|to| returns[to]);
            if !returns[at] && function.ending.onward.iter().any(leads_back) {
                (returns[at], has_changed) = (true, true);
            }
        }
    }
    for at in 0..functions.len() {
        functions[at].ending.onward.retain(|way| is_taken(way, &returns));
        for Onward { held, to, .. } in functions[at].ending.onward.clone() {
            let Some(to) = to else {
                functions[at].gaps.push(Gap::RunsOn);
                continue;
            };
            functions[at].calls.push((held.most, to));
            if held.left > 0 && returns[to] && !functions[to].ending.pops_more {
                functions[at].gaps.push(Gap::LeavesBytes);
            }
            if held.is_redirected && returns[to] && !functions[at].ending.pops_more {
                functions[at].gaps.push(Gap::Redirects);
            }
        }
    }
    // What the entry reaches without a call has no caller, so its return is a jump to somewhere else.
    let mut is_uncalled = vec![false; functions.len()];
    let mut pending = Vec::from_iter(entry);
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut is_uncalled[at], true) {
            pending.extend(functions[at].ending.onward.iter().filter_map(|way| way.to));
        }
    }
    for (function, is_uncalled) in functions.iter_mut().zip(is_uncalled) {
        function.gaps.retain(|&gap| is_uncalled || gap != Gap::Returns);
    }
}
