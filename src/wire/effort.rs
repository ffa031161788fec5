//! How hard a model thinks, on the one scale that vendors share.

pub(super) const EFFORT: &str = "reasoning_effort";
const SCALE: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The closest of `taken`, and the lower of two. `None` for an effort that is not on the scale.
pub(super) fn nearest(asked: &str, taken: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let rank = |effort: &str| SCALE.iter().position(|known| *known == effort);
    let wanted = rank(asked)?;
    // Whoever asks for some thinking does not want none.
    let taken = taken.filter(|effort| *effort != "none" || asked == "none");
    taken.min_by_key(|effort| rank(effort).map(|rank| (rank.abs_diff(wanted), rank)))
}

pub(super) fn of_budget(tokens: u64) -> &'static str {
    match tokens {
        0 => "none",
        1..=4096 => "low",
        4097..=12_288 => "medium",
        _ => "high",
    }
}
