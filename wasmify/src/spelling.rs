//! Suggestions for a misspelt name.

/// The candidate that takes the fewest edits to reach.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |candidate: &&str| strsim::osa_distance(&typed, &candidate.to_lowercase());
    candidates.into_iter().min_by_key(distance)
}
