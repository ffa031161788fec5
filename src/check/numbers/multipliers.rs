//! The words that multiply the figure before them, as in `2 million`, `3 万` and `$1.5M`.

/// In lower case, each with its power of ten. One that starts another comes after it.
const WORDS: [(&str, i32); 26] = [
    ("万亿", 12),
    ("千亿", 11),
    ("百亿", 10),
    ("千万", 7),
    ("百万", 6),
    ("万", 4),
    ("萬", 4),
    ("亿", 8),
    ("億", 8),
    ("千", 3),
    ("hundred thousand", 5),
    ("hundred million", 8),
    ("hundred", 2),
    ("thousand", 3),
    ("lakhs", 5),
    ("lakh", 5),
    ("millionen", 6),
    ("millions", 6),
    ("million", 6),
    ("mio", 6),
    ("crores", 7),
    ("crore", 7),
    ("billion", 9),
    ("mrd", 9),
    ("bn", 9),
    ("trillion", 12),
];
/// They multiply only an amount of money. Elsewhere they are units, or part of a name.
const LETTERS: [(char, i32); 4] = [('K', 3), ('m', 6), ('M', 6), ('B', 9)];
/// After `千` they make a unit, such as the kilogram.
const UNITS: &str = "克米瓦卡焦帕赫伏字兆";

/// The power of ten that the text after a figure starts with, and the rest.
pub fn leading(text: &str, is_money: bool) -> Option<(i32, &str)> {
    let spaced = text.strip_prefix(super::SPACES).unwrap_or(text);
    let word = WORDS.iter().find_map(|(word, power)| {
        let (start, rest) = spaced.split_at_checked(word.len())?;
        let is_unit = *word == "千" && rest.starts_with(|next| UNITS.contains(next));
        (start.eq_ignore_ascii_case(word) && !is_unit).then_some((*power, rest))
    });
    let letter = || {
        let mut letters = LETTERS.into_iter().filter(|_| is_money).chain([('k', 3)]);
        letters.find_map(|(letter, power)| Some((power, text.strip_prefix(letter)?)))
    };
    // Those letters also start a unit or an id, as in `5kΩ` and `5k9`.
    let letter =
        || letter().filter(|(_, rest)| !rest.starts_with(|next: char| next.is_ascii_digit() || next == 'Ω'));
    word.or_else(letter).filter(|(_, rest)| !rest.starts_with(|next: char| next.is_ascii_alphabetic()))
}

/// Stands for a power of ten among the parts of a figure. No figure has these digits.
pub fn mark(power: i32) -> String {
    format!("e{power}")
}

/// The mark of each word that a text holds anywhere, as a table's heading may.
pub fn marks_in(text: &str) -> impl Iterator<Item = String> {
    let lower = text.to_ascii_lowercase();
    WORDS.into_iter().filter(move |(word, _)| lower.contains(word)).map(|(_, power)| mark(power))
}
