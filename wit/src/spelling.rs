//! Suggestions for a misspelt name.

/// The candidate that takes the fewest edits to reach.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().min_by_key(|candidate| distance(typed, candidate))
}

/// "; did you mean `x`?" for the nearest candidate, if it is close.
pub(crate) fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let is_close = |other: &&str| distance(typed, other) <= typed.len().div_ceil(3);
    let close = nearest(typed, candidates).filter(is_close);
    close.map(|other| format!("; did you mean `{other}`?")).unwrap_or_default()
}

fn distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
}
