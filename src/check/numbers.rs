//! Finds the figures in a text, in any script's digits.

/// The zero of each run of ten digits: ASCII, Arabic, Persian, the scripts of India, Thai, Lao,
/// Tibetan, Myanmar, Khmer and full-width.
const ZEROS: [u32; 18] = [
    0x30, 0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xE50, 0xED0, 0xF20,
    0x1040, 0x17E0, 0xFF10,
];

#[derive(Clone, Debug, PartialEq)]
pub struct Figure<'a> {
    pub written: &'a str,
    /// In ASCII, without a sign, separators or needless zeros. It is text because ids are long.
    pub digits: String,
    pub is_negative: bool,
    /// It only numbers an item of a list.
    pub is_bullet: bool,
}

impl Figure<'_> {
    pub fn value(&self) -> Option<f64> {
        self.digits.parse().ok().map(|size: f64| if self.is_negative { -size } else { size })
    }
}

fn digit(letter: char) -> Option<char> {
    let zero = ZEROS.iter().find(|&&zero| (zero..zero + 10).contains(&letter.into()))?;
    char::from_digit(u32::from(letter) - zero, 10)
}

/// The digits that `text` starts with, and the rest.
fn leading_digits(text: &str) -> (String, &str) {
    let end = text.find(|letter| digit(letter).is_none()).unwrap_or(text.len());
    (text[..end].chars().filter_map(digit).collect(), &text[end..])
}

pub fn find(text: &str) -> impl Iterator<Item = Figure<'_>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + text[position..].find(|letter| digit(letter).is_some())?;
        let before = &text[..start];
        let (mut whole, mut rest) = leading_digits(&text[start..]);
        let may_group = whole.len() <= 3;
        while let Some((group, after)) =
            rest.strip_prefix(',').map(leading_digits).filter(|(group, _)| may_group && group.len() == 3)
        {
            whole.push_str(&group);
            rest = after;
        }
        // In `2026.08.24` or `1.2.3` no dot is a decimal point.
        let follows_dot = position > 0 && &text[position..start] == ".";
        let decimals = rest.strip_prefix(['.', '．']).map(leading_digits).filter(|(decimals, after)| {
            let goes_on = after
                .strip_prefix('.')
                .is_some_and(|more| more.starts_with(|letter| digit(letter).is_some()));
            !decimals.is_empty() && !goes_on && !follows_dot
        });
        let (mut decimals, rest) = decimals.unwrap_or((String::new(), rest));
        let bare_point =
            before.strip_suffix('.').filter(|more| more.is_empty() || more.ends_with([' ', '$', '-']));
        if bare_point.is_some() && decimals.is_empty() {
            decimals = std::mem::take(&mut whole);
        }
        position = text.len() - rest.len();

        let mut digits =
            Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0").to_owned();
        if let decimals @ [_, ..] = decimals.trim_end_matches('0').as_bytes() {
            digits.push('.');
            digits.extend(decimals.iter().copied().map(char::from));
        }
        let sign = bare_point
            .unwrap_or(before)
            .trim_end_matches(['$', '¥', '￥', '€', '£', '฿'])
            .strip_suffix(['-', '−', '－']);
        let is_negative = sign.is_some_and(|word| {
            !word.ends_with(|letter: char| letter.is_ascii_alphanumeric() || digit(letter).is_some())
        });
        let indent = before.trim_end_matches([' ', '\t', '#', '*', '(', '（']);
        let is_bullet = (indent.is_empty() || indent.ends_with('\n'))
            && digits.len() <= 2
            && rest.strip_prefix(['.', ')', '、', '）']).is_some_and(|item| {
                !item.trim_start_matches(' ').starts_with('\n') && !item.trim_start().is_empty()
            });
        Some(Figure { written: &text[start..position], digits, is_negative, is_bullet })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_figures_as_people_write_them() {
        let values = |text| {
            find(text)
                .filter(|figure| !figure.is_bullet)
                .filter_map(|figure| figure.value())
                .collect::<Vec<_>>()
        };
        assert_eq!(values("It costs $1,234.50, or -$3 less."), [1234.5, -3.0]);
        assert_eq!(values("2026-08-24 and 2026.08.24"), [2026.0, 8.0, 24.0, 2026.0, 8.0, 24.0]);
        assert_eq!(values("共１２．５元，气温-3度"), [12.5, -3.0]);
        assert_eq!(values("ราคา๒๕๐บาท"), [250.0]);
        assert_eq!(values("1. Pack 2 boxes\n2、寄出\n1,2 or .5"), [2.0, 1.0, 2.0, 0.5]);
        assert_eq!(values("42."), [42.0]);
    }
}
