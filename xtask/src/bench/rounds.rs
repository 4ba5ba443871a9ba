//! Repeated measurements, on a machine whose speed varies.

use crate::Result;

/// Measures the subjects in turn, `rounds` times over, and keeps the quickest result of each.
pub fn quickest<S, T>(
    rounds: usize,
    subjects: &[S],
    mut measure: impl FnMut(&S) -> Result<T>,
    seconds: impl Fn(&T) -> f64,
) -> Result<Vec<T>> {
    let mut best = subjects.iter().map(&mut measure).collect::<Result<Vec<_>>>()?;
    for _ in 1..rounds {
        for (subject, best) in subjects.iter().zip(&mut best) {
            let next = measure(subject)?;
            if seconds(&next) < seconds(best) {
                *best = next;
            }
        }
    }
    Ok(best)
}

/// Measures the two subjects back to back, `rounds` times over, and keeps the pair whose ratio is
/// the median. Where one needs more cores than the other, their quickest results would not be a
/// fair pair: it is rarer for a shared machine to have all its cores quiet than one.
pub fn median_pair<S, T>(
    rounds: usize,
    [first, second]: [S; 2],
    mut measure: impl FnMut(&S) -> Result<T>,
    seconds: impl Fn(&T) -> f64,
) -> Result<[T; 2]> {
    let pairs = (0..rounds.max(1)).map(|_| Ok([measure(&first)?, measure(&second)?]));
    let mut pairs = pairs.collect::<Result<Vec<_>>>()?;
    let ratio = |[first, second]: &[T; 2]| seconds(first) / seconds(second);
    pairs.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    Ok(pairs.swap_remove((pairs.len() - 1) / 2))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pair_with_the_middle_ratio_is_kept() {
        let mut times = [9.0, 3.0, 1.0, 1.0, 8.0, 4.0].into_iter();
        let pair = super::median_pair(3, [(), ()], |_| Ok(times.next().unwrap()), |&time| time);
        assert_eq!(pair.unwrap(), [8.0, 4.0]);
    }

    #[test]
    fn subjects_take_turns_and_each_keeps_its_least() {
        let mut times = [5.0, 1.0, 3.0, 2.0, 4.0, 9.0].into_iter();
        let measure = |&name: &char| Ok((name, times.next().unwrap()));
        let best = super::quickest(3, &['a', 'b'], measure, |result| result.1).unwrap();
        assert_eq!(best, [('a', 3.0), ('b', 1.0)]);
    }
}
