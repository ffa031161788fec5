//! Finds the figures in a text, as people write them and in any script's digits.

/// The zero of each run of ten digits: ASCII, Arabic, Persian, the scripts of India, Thai, Lao,
/// Tibetan, Myanmar, Khmer and full-width.
const ZEROS: [u32; 18] = [
    0x30, 0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xE50, 0xED0, 0xF20,
    0x1040, 0x17E0, 0xFF10,
];
const CURRENCIES: [char; 10] = ['$', '¥', '￥', '€', '£', '฿', '₹', '₽', '₩', '元'];
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];
/// What stands between thousands. Those with a brace or a backslash are LaTeX's.
const GROUP_MARKS: [&str; 14] =
    [",\\!", ",", "{,}", "\\,", "\\ ", ".", " ", "\u{a0}", "\u{202f}", "\u{2009}", "'", "’", "٬", "，"];
/// What joins the numbers of a date, a time, a version, a range or a power.
const JOINTS: [&str; 12] = [".", ":", "/", "-", "–", "~", "^", "^{", "万", "亿", "千", "百"];
/// Words that multiply the figure before them, with their power of ten.
const SCALES: [(&str, i32); 11] = [
    ("万亿", 12),
    ("千万", 7),
    ("百万", 6),
    ("万", 4),
    ("萬", 4),
    ("亿", 8),
    ("億", 8),
    (" thousand", 3),
    (" million", 6),
    (" billion", 9),
    (" trillion", 12),
];
const FRACTION_SIGNS: [(char, &str, &str); 9] = [
    ('½', "1", "2"),
    ('⅓', "1", "3"),
    ('⅔', "2", "3"),
    ('¼', "1", "4"),
    ('¾', "3", "4"),
    ('⅛', "1", "8"),
    ('⅜', "3", "8"),
    ('⅝', "5", "8"),
    ('⅞', "7", "8"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Figure<'a> {
    pub written: &'a str,
    /// In ASCII, with its sign and without separators or needless zeros. It is text because ids are long.
    pub digits: String,
    pub form: Form<'a>,
    /// It only numbers an item of a list.
    pub is_bullet: bool,
}

/// What else a figure is, or may be.
#[derive(Clone, Debug, PartialEq)]
pub enum Form<'a> {
    Plain,
    /// It is as likely to mean this other number, as `1.234 €` is.
    Ambiguous(String),
    /// It could also be these numbers side by side, as `3,50` and `12 500` could.
    Separable(Vec<String>),
    /// It is worked out from these numbers, as `3/4` and `2 million` are.
    Composed(Vec<String>),
    /// It only ends this date, time, version, range or power.
    Tail(&'a str),
}

impl Figure<'_> {
    pub fn value(&self) -> f64 {
        value(&self.digits)
    }

    /// The numbers that it stands for when it is read in another way.
    pub fn others(&self) -> &[String] {
        match &self.form {
            Form::Ambiguous(other) => std::slice::from_ref(other),
            Form::Separable(parts) | Form::Composed(parts) => parts,
            Form::Plain | Form::Tail(_) => &[],
        }
    }

    pub fn ambiguity(&self) -> Option<String> {
        match &self.form {
            Form::Plain | Form::Composed(_) => None,
            Form::Tail(whole) => Some(format!(
                "`{}` is not one number, and {} is only its end",
                crate::chat::excerpt(whole, 60),
                self.written
            )),
            _ => Some(format!(
                "`{}` could mean {} or {}",
                self.written,
                self.digits,
                self.others().join(" and ")
            )),
        }
    }

    /// Whether its value `fits`. An error when that depends on how it is read.
    pub fn fits(&self, fits: impl Fn(f64) -> bool) -> Result<bool, String> {
        let does_fit = fits(self.value());
        let is_in_doubt = match &self.form {
            Form::Ambiguous(other) => fits(value(other)) != does_fit,
            Form::Tail(_) => does_fit,
            _ => false,
        };
        self.ambiguity().filter(|_| is_in_doubt).map_or(Ok(does_fit), Err)
    }
}

/// The last figure of a text.
pub fn last(text: &str) -> Option<Figure<'_>> {
    // As programs print it, which allows for forms such as `1e300`.
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => {
            Some(Figure { written: text, digits: number.to_string(), form: Form::Plain, is_bullet: false })
        }
        _ => find(text).last(),
    }
}

/// The value of a text that is one figure, with at most a currency or a percent sign beside it.
pub fn read_number(text: &str) -> Result<f64, String> {
    let plain = text.replace('_', "");
    let is_beside = |letter: char| letter.is_whitespace() || letter == '%' || CURRENCIES.contains(&letter);
    let is_alone = |figure: &Figure<'_>| plain.replacen(figure.written, "", 1).chars().all(is_beside);
    match last(&plain).filter(is_alone).filter(|figure| figure.value().is_finite()) {
        Some(figure @ Figure { form: Form::Ambiguous(_), .. }) => {
            Err(format!("{}; write the one that you mean", figure.ambiguity().unwrap_or_default()))
        }
        Some(figure) => Ok(figure.value()),
        None if text.is_empty() => Err("expected a number, found nothing".into()),
        None => Err(format!("expected a number, found `{}`", crate::chat::excerpt(text, 60))),
    }
}

pub fn find(text: &str) -> impl Iterator<Item = Figure<'_>> {
    // Where the last figure ended, and where the first of those that are joined to it began.
    let (mut position, mut joined_from) = (0, 0);
    std::iter::from_fn(move || {
        let is_start = |(at, letter): &(usize, char)| {
            digit(*letter).is_some() || written_fraction(&text[position + at..]).is_some()
        };
        let start = position + text[position..].char_indices().find(is_start)?.0;
        let (before, gap) = (&text[..start], &text[position..start]);
        let is_tail = position > 0 && (JOINTS.contains(&gap) || gap.is_empty());
        let (mut digits, mut form, rest) = (!is_tail)
            .then(|| fraction(&text[start..]))
            .flatten()
            .or_else(|| {
                written_fraction(&text[start..]).map(|(top, bottom, rest)| quotient("0", &top, &bottom, rest))
            })
            .unwrap_or_else(|| decimal(before, &text[start..], is_tail && gap == "."));
        let point = usize::from(is_bare_point(before));
        let sign = minus_sign(&before[..start - point], (position > 0).then_some(position), rest);
        if sign.is_some() {
            let first_other = match &mut form {
                Form::Ambiguous(other) => Some(other),
                Form::Separable(parts) | Form::Composed(parts) => parts.first_mut(),
                Form::Plain | Form::Tail(_) => None,
            };
            let numbers = first_other.into_iter().chain([&mut digits]);
            numbers.filter(|number| *number != "0").for_each(|number| number.insert(0, '-'));
        }
        position = text.len() - rest.len();
        match is_tail {
            true => form = Form::Tail(&text[joined_from..position]),
            false => joined_from = start,
        }
        let is_bullet = digits.len() <= 2 && numbers_an_item(before, rest);
        Some(Figure { written: &text[sign.unwrap_or(start - point)..position], digits, form, is_bullet })
    })
}

/// A figure's digits without its sign, its form, and the text after it.
type Read<'a> = (String, Form<'a>, &'a str);

fn value(digits: &str) -> f64 {
    digits.parse().unwrap_or(f64::NAN)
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

/// The digits right after `mark`, if `text` starts with both, and the rest.
fn digits_after<'a>(mark: &str, text: &'a str) -> Option<(String, &'a str)> {
    text.strip_prefix(mark).map(leading_digits).filter(|(digits, _)| !digits.is_empty())
}

/// `whole.decimals` times ten to the `power`, without needless zeros.
fn tidy(whole: &str, decimals: &str, power: i32) -> String {
    let zeros = "0".repeat(power.unsigned_abs() as usize);
    let all = format!("{zeros}{whole}{decimals}{zeros}");
    let (whole, decimals) = all.split_at((zeros.len() + whole.len()).saturating_add_signed(power as isize));
    match (whole.trim_start_matches('0'), decimals.trim_end_matches('0')) {
        (whole, "") => format!("{whole:0>1}"),
        (whole, decimals) => format!("{whole:0>1}.{decimals}"),
    }
}

fn is_bare_point(before: &str) -> bool {
    before.strip_suffix('.').is_some_and(|more| more.is_empty() || more.ends_with([' ', '$', '-']))
}

/// Where the minus sign that ends `before` starts. `last_end` is where the figure before it ended.
fn minus_sign(before: &str, last_end: Option<usize>, rest: &str) -> Option<usize> {
    let before = before.trim_end_matches(CURRENCIES);
    let mut signs = ["-", "−", "－", "–", "负", "零下"].into_iter();
    let lead = signs.find_map(|sign| before.strip_suffix(sign))?;
    // The dash in `10%-20%` or `3天-5天` makes a range.
    let unit = last_end.and_then(|end| lead.get(end..)).filter(|unit| !unit.ends_with(char::is_whitespace));
    let is_range = unit.is_some_and(|unit| !unit.ends_with([',', ';', '，', '、']) && rest.starts_with(unit));
    let is_hyphen = lead.ends_with(|letter: char| letter.is_ascii_alphanumeric());
    (!is_range && !is_hyphen).then_some(lead.len())
}

fn numbers_an_item(before: &str, rest: &str) -> bool {
    let indent = before.trim_end_matches([' ', '\t', '#', '*', '(', '（']);
    (indent.is_empty() || indent.ends_with('\n'))
        && rest.strip_prefix(['.', ')', '、', '）']).is_some_and(|item| {
            !item.trim_start_matches(' ').starts_with('\n') && !item.trim_start().is_empty()
        })
}

/// The numerator and denominator of `½` or of LaTeX's `\frac{1}{2}`, and the rest.
fn written_fraction(text: &str) -> Option<(String, String, &str)> {
    if let Some(command) = text.strip_prefix('\\') {
        let (top, rest) = digits_after("frac{", command.strip_prefix(['d', 't']).unwrap_or(command))?;
        let (bottom, rest) = digits_after("}{", rest).filter(|(bottom, _)| !bottom.starts_with('0'))?;
        return Some((top, bottom, rest.strip_prefix('}')?));
    }
    let mut signs = FRACTION_SIGNS.iter();
    signs.find_map(|&(sign, top, bottom)| Some((top.into(), bottom.into(), text.strip_prefix(sign)?)))
}

/// The numerator and denominator of `3/4`, and the rest. A date such as `8/24/2026` or `08/24` is none.
fn slashed_fraction(text: &str) -> Option<(String, String, &str)> {
    let (top, rest) = digits_after("", text)?;
    let (bottom, rest) = digits_after("/", rest).or_else(|| digits_after("⁄", rest))?;
    let goes_on = ["/", ".", ","].iter().any(|mark| digits_after(mark, rest).is_some());
    let is_padded = bottom.starts_with('0') || top.len() > 1 && top.starts_with('0');
    (!goes_on && !is_padded).then_some((top, bottom, rest))
}

/// A fraction that starts with a digit: `3/4`, `1 1/2` or `1½`.
fn fraction(text: &str) -> Option<Read<'_>> {
    if let Some((top, bottom, rest)) = slashed_fraction(text) {
        return Some(quotient("0", &top, &bottom, rest));
    }
    let (whole, rest) = digits_after("", text).filter(|(whole, _)| whole.len() <= 3)?;
    let rest = rest.strip_prefix(SPACES).unwrap_or(rest);
    let (top, bottom, rest) = written_fraction(rest).or_else(|| slashed_fraction(rest))?;
    (value(&top) < value(&bottom)).then(|| quotient(&whole, &top, &bottom, rest))
}

fn quotient<'a>(whole: &str, top: &str, bottom: &str, rest: &'a str) -> Read<'a> {
    let parts = [whole, top, bottom].into_iter().skip(usize::from(whole == "0"));
    let size = (value(whole) * value(bottom) + value(top)) / value(bottom);
    (size.to_string(), Form::Composed(parts.map(|part| tidy(part, "", 0)).collect()), rest)
}

/// The groups of digits that follow `first` as its thousands, with their mark and the rest.
fn thousands<'a>(first: &str, before: &str, text: &'a str) -> Option<(Vec<String>, &'static str, &'a str)> {
    if first.len() > 3 || first.starts_with('0') {
        return None;
    }
    let mark = GROUP_MARKS.into_iter().find(|mark| text.starts_with(mark))?;
    // Between ordinary digits, this comma more often ends a clause.
    if mark == "，" && text[mark.len()..].starts_with(|next: char| ('1'..='9').contains(&next)) {
        return None;
    }
    let (mut groups, mut rest) = (Vec::new(), text);
    // In India, all groups but the last have two digits.
    while let Some((pair, after)) =
        digits_after(mark, rest).filter(|(pair, _)| mark == "," && pair.len() == 2 && groups.len() < 4)
    {
        groups.push(pair);
        rest = after;
    }
    while let Some((group, after)) = digits_after(mark, rest).filter(|(group, _)| group.len() == 3) {
        groups.push(group);
        rest = after;
    }
    let is_grouped = groups.last()?.len() == 3
        && match mark {
            "." => digits_after(".", rest).is_none() && (groups.len() > 1 || comma_decimals(rest).is_some()),
            // The digits of `Q3 250` belong to its name.
            " " => {
                !before.ends_with(|letter: char| letter.is_ascii_alphabetic() || "-:/#".contains(letter))
                    || groups[0].starts_with('0')
                    || before.ends_with(" -")
                    || before == "-"
            }
            _ => true,
        };
    is_grouped.then_some((groups, mark, rest))
}

/// The digits after a decimal comma, and the rest. In `1,2,3` or `[1,2]` the commas make a list.
fn comma_decimals(text: &str) -> Option<(String, &str)> {
    let (decimals, rest) = digits_after(",", text).or_else(|| digits_after("{,}", text))?;
    let has_next =
        rest.strip_prefix(',').is_some_and(|next| next.starts_with(|letter: char| !letter.is_whitespace()));
    (!has_next && !rest.starts_with(']') && digits_after(".", rest).is_none()).then_some((decimals, rest))
}

/// The power of ten in `e-3` or `× 10^3`, and the rest.
fn exponent<'a>(before: &str, text: &'a str) -> Option<(i32, &'a str)> {
    let times_ten = || {
        let spaced = text.trim_start_matches(' ');
        let factor = ["×", "x", "*", "\\times"].iter().find_map(|times| spaced.strip_prefix(times))?;
        factor.trim_start_matches(' ').strip_prefix("10^")
    };
    let power = text.strip_prefix(['e', 'E']).or_else(times_ten)?;
    let (size, rest) = digits_after("", power.trim_start_matches(['{', '+', '-']))?;
    let is_negative = power.trim_start_matches('{').starts_with('-');
    // Hexadecimal ids hold such runs too.
    let is_word = |letter: char| letter.is_ascii_alphanumeric();
    let size = size.parse::<i32>().ok().filter(|size| *size < 100)?;
    (!before.ends_with(is_word) && !rest.starts_with(is_word))
        .then_some((if is_negative { -size } else { size }, rest))
}

/// A figure in decimal notation. It `follows_dot` inside the likes of `2026.08.24` or `1.2.3`.
fn decimal<'a>(before: &str, text: &'a str, follows_dot: bool) -> Read<'a> {
    let (first, rest) = leading_digits(text);
    if follows_dot {
        return (tidy(&first, "", 0), Form::Plain, rest);
    }
    let (groups, mark, rest) = thousands(&first, before, rest).unwrap_or((Vec::new(), "", rest));
    let whole = first.clone() + &groups.concat();
    let after_point = [".", "．", "٫"]
        .iter()
        .find_map(|point| digits_after(point, rest))
        .filter(|(_, after)| digits_after(".", after).is_none());
    let after_comma = comma_decimals(rest).filter(|_| !mark.contains(',') || mark == "\\,");
    let after_comma = after_comma.filter(|_| !before.ends_with([',', '[']));
    let has_comma = after_comma.is_some();
    let (decimals, rest) = after_point.or(after_comma).unwrap_or((String::new(), rest));
    if decimals.is_empty() && is_bare_point(before) {
        return (tidy("", &whole, 0), Form::Plain, rest);
    }
    let digits = tidy(&whole, &decimals, 0);
    if let Some((power, rest)) = exponent(before, rest) {
        return (tidy(&whole, &decimals, power), Form::Plain, rest);
    }
    let scale = SCALES.iter().find_map(|(word, power)| Some((*power, rest.strip_prefix(word)?)));
    if let Some((power, rest)) =
        scale.filter(|(_, rest)| !rest.starts_with(|next: char| next.is_ascii_alphabetic()))
    {
        return (tidy(&whole, &decimals, power), Form::Composed(vec![digits]), rest);
    }
    let unit = rest.trim_start_matches(SPACES);
    let is_amount = before.ends_with(CURRENCIES) || unit.starts_with(CURRENCIES) || unit.starts_with('%');
    let is_in_euros =
        before.trim_end_matches(SPACES).ends_with('€') || unit.starts_with('€') || unit.starts_with("EUR");
    let is_padded = |part: &String| part.len() > 1 && part.starts_with('0');
    let form = match mark {
        "" if has_comma && !is_amount && !is_padded(&decimals) => {
            Form::Separable(vec![tidy(&whole, "", 0), decimals])
        }
        "" if !has_comma
            && is_in_euros
            && decimals.len() == 3
            && first.len() <= 3
            && !first.starts_with('0') =>
        {
            Form::Ambiguous(whole + &decimals)
        }
        " " | "," if (mark == " " || groups[0].len() == 2) && !groups.iter().any(is_padded) => {
            let mut parts = [vec![first], groups].concat();
            let last = parts.pop().unwrap_or_default();
            parts.push(tidy(&last, &decimals, 0));
            Form::Separable(parts)
        }
        _ => Form::Plain,
    };
    (digits, form, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_figures_as_people_write_them() {
        for (text, expected) in [
            ("It costs $1,234.50, or -$3 less.", "1234.5 -3"),
            ("2026-08-24, 2026.08.24 and 8/24/2026", "2026 8 24 2026 8 24 8 24 2026"),
            ("共１２．５元，气温-3度，零下5度，１，２００个，第1，200个", "12.5 -3 -5 1200 1 200"),
            ("ราคา๒๕๐บาท", "250"),
            ("1. Pack 2 boxes\n2、寄出\n1,2,3 or [4,5] or .5 or -.5", "2 1 2 3 4 5 0.5 -0.5"),
            ("42.", "42"),
            ("3,50 €; 1.234,56 €; 0,125; 1.234.567; 1.234; 2,125", "3.5 1234.56 0.125 1234567 1.234 2125"),
            (
                "70 000; 70\u{202f}000,5; 1'234.50; 1,00,000; Q3 250; in 2024 100",
                "70000 70000.5 1234.5 100000 3 250 2024 100",
            ),
            (r"\boxed{70{,}000}; 70\,000; 10,\!000; -\frac{3}{4}", "70000 70000 10000 -0.75"),
            ("3/4; 1 1/2; 2½; ¼; 1/0", "0.75 1.5 2.5 0.25 1 0"),
            ("1.5e3; 2E-2; 6 × 10^3; a1e5f", "1500 0.02 6000 1 5"),
            ("3万元; 1.5亿; 2 million; 3 millionaires; 5千克", "30000 150000000 2000000 3 5"),
            ("10%-20%; 3天-5天; 5度到-3度; A-17; 1,-2,-3", "10 20 3 5 5 -3 17 1 -2 -3"),
            ("pen,3,50\n7,12.50", "3 50 7 12.5"),
        ] {
            let figures = find(text).filter(|figure| !figure.is_bullet).map(|figure| figure.digits);
            assert_eq!(figures.collect::<Vec<_>>().join(" "), expected, "{text}");
        }
    }

    #[test]
    fn any_text_is_read_to_its_end() {
        let pieces = [
            "0", "1", "25", "000", "３", ",", ".", " ", "-", "/", "e", "½", "万", "元", "$", "\\frac{", "}{",
            "}",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..10).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(
                find(&text).all(|figure| !figure.written.is_empty() && !figure.value().is_nan()),
                "{text}"
            );
        }
    }
}
