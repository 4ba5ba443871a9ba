//! Strongly connected components (Tarjan, 1972), without recursion.

/// The components of the graph reachable from `roots`, each after those that it leads to.
/// Within a component, nodes are in the order in which a depth-first search left them.
pub fn components<I: Iterator<Item = u32>>(
    node_count: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> I,
) -> Vec<Vec<u32>> {
    let mut components = Vec::new();
    visit(node_count, roots, successors, |component| components.push(component.to_vec()));
    components
}

/// Shows `found` each of the [`components`] in turn.
pub fn visit<I: Iterator<Item = u32>>(
    node_count: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> I,
    mut found: impl FnMut(&[u32]),
) {
    const UNSEEN: u32 = 0;
    const DONE: u32 = u32::MAX;
    let mut low = vec![UNSEEN; node_count];
    let mut seen = 0;
    let mut left = Vec::new();
    let mut path = Vec::new();
    for root in roots {
        let mut next = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = next.take() {
                seen += 1;
                low[node as usize] = seen;
                path.push((node, seen, left.len(), successors(node)));
            }
            let Some((node, number, start, rest)) = path.last_mut() else { break };
            let node = *node as usize;
            match rest.next() {
                Some(successor) if low[successor as usize] == UNSEEN => next = Some(successor),
                Some(successor) => low[node] = low[node].min(low[successor as usize]),
                None => {
                    left.push(node as u32);
                    if low[node] == *number {
                        found(&left[*start..]);
                        left.drain(*start..).for_each(|member| low[member as usize] = DONE);
                    }
                    path.pop();
                    if let Some(&(parent, ..)) = path.last() {
                        low[parent as usize] = low[parent as usize].min(low[node]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn callees_come_first() {
        let edges: [&[u32]; 6] = [&[1, 4], &[2], &[1, 3], &[], &[4, 3], &[0]];
        let found = super::components(6, [0], |node| edges[node as usize].iter().copied());
        assert_eq!(found, [vec![3], vec![2, 1], vec![4], vec![0]]);
    }
}
