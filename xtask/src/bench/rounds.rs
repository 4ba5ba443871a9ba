//! Repeated measurements, since a busy machine only ever adds time.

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

#[cfg(test)]
mod tests {
    #[test]
    fn subjects_take_turns_and_each_keeps_its_least() {
        let mut times = [5.0, 1.0, 3.0, 2.0, 4.0, 9.0].into_iter();
        let measure = |&name: &char| Ok((name, times.next().unwrap()));
        let best = super::quickest(3, &['a', 'b'], measure, |result| result.1).unwrap();
        assert_eq!(best, [('a', 3.0), ('b', 1.0)]);
    }
}
