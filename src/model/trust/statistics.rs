//! Summaries of many numbers.

/// 0 if there are none.
pub fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f32
}

/// The chance that a right guess outscores a wrong one; `None` unless there are both.
pub fn roc_auc(scored: &[(f32, bool)]) -> Option<f32> {
    let scores = |is_right: bool| scored.iter().filter(move |sample| sample.1 == is_right).map(|sample| sample.0);
    let duels =
        scores(true).flat_map(|right| scores(false).map(move |wrong| (right.total_cmp(&wrong) as i64 + 1) as u64));
    let n_duels = scores(true).count() * scores(false).count();
    (n_duels > 0).then(|| duels.sum::<u64>() as f32 / (2 * n_duels) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_area_counts_ties_as_half() {
        assert_eq!(roc_auc(&[(0.9, true), (0.5, true), (0.5, false), (0.1, false)]), Some(0.875));
        assert_eq!(roc_auc(&[(0.9, true)]), None);
    }
}
