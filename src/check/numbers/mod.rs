//! Finds the figures in a text, as people write them and in any script's digits.

pub mod multipliers;
#[cfg(test)]
mod tests;

/// The zero of each run of ten digits: ASCII, Arabic, Persian, the scripts of India, Thai, Lao,
/// Tibetan, Myanmar, Khmer and full-width.
const ZEROS: [u32; 18] = [
    0x30, 0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xE50, 0xED0, 0xF20,
    0x1040, 0x17E0, 0xFF10,
];
const CURRENCIES: [char; 10] = ['$', '¥', '￥', '€', '£', '฿', '₹', '₽', '₩', '元'];
const CURRENCY_CODES: [&str; 10] = ["USD", "US$", "EUR", "GBP", "CNY", "RMB", "JPY", "INR", "CHF", "HKD"];
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];
/// What stands between thousands. Those with a brace or a backslash are LaTeX's.
const GROUP_MARKS: [&str; 16] = [
    ",\\!", ",", "{,}", "\\,", "\\ ", ".", " ", "\u{a0}", "\u{202f}", "\u{2009}", "'", "’", "٬", "，",
    "\u{2007}", "_",
];
/// What joins the numbers of a date, a time, a version, a range, a power or a fraction that is not read.
const JOINTS: [&str; 18] =
    [".", ":", "/", " / ", "／", "-", "‑", "–", "~", "·", "^", "^{", "}{", "分之", "万", "亿", "千", "百"];
const SLASHES: [&str; 5] = ["/", " / ", "⁄", "∕", "／"];
const RAISED_DIGITS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";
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
    /// It is worked out from these numbers and [multipliers](multipliers::mark), as `3/4` and `2 million` are.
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
            Form::Tail(whole) => does_fit || may_be_one_number(whole),
            _ => false,
        };
        self.ambiguity().filter(|_| is_in_doubt).map_or(Ok(does_fit), Err)
    }
}

/// Whether joined figures may have a value that is not worked out here, as `3.5/4` and `1万2千` have.
fn may_be_one_number(joined: &str) -> bool {
    let is_fraction = joined.matches('/').count() == 1 && joined.contains(['.', ',']);
    is_fraction || ["}{", "分之", "万", "亿", "千", "百"].iter().any(|joint| joined.contains(joint))
}

/// The last figure of a text.
pub fn last(text: &str) -> Option<Figure<'_>> {
    // As programs print it, which allows for forms such as `1e300`.
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => {
            Some(Figure { written: text, digits: number.to_string(), form: Form::Plain, is_bullet: false })
        }
        _ => {
            let before = |figure: &Figure<'_>| &text[..figure.written.as_ptr().addr() - text.as_ptr().addr()];
            find(text).filter(|figure| !is_power_of_unit(before(figure), &figure.digits)).last()
        }
    }
}

/// Whether it is the 2 of `m^2`, `\text{ cm}^{2}` or `km2`.
fn is_power_of_unit(before: &str, digits: &str) -> bool {
    let unit = before.strip_suffix("^{").or(before.strip_suffix('^')).map(|unit| unit.trim_end_matches('}'));
    let is_length = || [" m", " cm", " mm", " km", " ft"].iter().any(|length| before.ends_with(length));
    matches!(digits, "2" | "3")
        && unit.map_or_else(is_length, |unit| unit.ends_with(|last: char| last.is_ascii_alphabetic()))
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
        if form == Form::Plain && sign.is_none() && digits != "0" && follows_minus_word(gap, position > 0) {
            form = Form::Ambiguous(format!("-{digits}"));
        }
        // The raised digits of `10²` are a power, or the mark of a footnote.
        let (raised, rest) = if form == Form::Plain { raised_digits(rest) } else { (String::new(), rest) };
        if !raised.is_empty() {
            form = Form::Ambiguous(
                value(&digits).abs().powf(value(&raised)).copysign(value(&digits)).to_string(),
            );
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
    let spaced = before.strip_suffix(SPACES).filter(|amount| amount.ends_with(CURRENCIES));
    let coded = CURRENCY_CODES.iter().find_map(|code| before.trim_end_matches(SPACES).strip_suffix(code));
    let before = coded.or(spaced).unwrap_or(before).trim_end_matches(CURRENCIES);
    let mut signs = ["-", "‐", "‑", "−", "－", "–", "负", "零下"].into_iter();
    let lead = signs.find_map(|sign| before.strip_suffix(sign))?;
    // The dash in `10%-20%` or `3天-5天` makes a range.
    let unit = last_end.and_then(|end| lead.get(end..)).filter(|unit| !unit.ends_with(char::is_whitespace));
    let is_range = unit.is_some_and(|unit| !unit.ends_with([',', ';', '，', '、']) && rest.starts_with(unit));
    let is_hyphen = lead.ends_with(|letter: char| letter.is_ascii_alphanumeric());
    (!is_range && !is_hyphen).then_some(lead.len())
}

/// Such a word may be a sign, or may not, as in `tested negative 5 times`. In `9 minus 5` it is none.
fn follows_minus_word(gap: &str, follows_figure: bool) -> bool {
    let mut words = gap.trim_end_matches(CURRENCIES).strip_suffix(' ').unwrap_or_default().rsplit(' ');
    let is_minus = |word: &str| ["minus", "negative"].iter().any(|minus| word.eq_ignore_ascii_case(minus));
    words.next().is_some_and(is_minus) && (!follows_figure || words.any(|word| !word.is_empty()))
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
        let terms = command.strip_prefix(['d', 't']).unwrap_or(command).strip_prefix("frac")?;
        // Single digits need no braces.
        if let [b'0'..=b'9', b'1'..=b'9', ..] = terms.as_bytes() {
            return Some((terms[..1].into(), terms[1..2].into(), &terms[2..]));
        }
        let (top, rest) = digits_after("{", terms)?;
        let (bottom, rest) = digits_after("}{", rest).filter(|(bottom, _)| !bottom.starts_with('0'))?;
        return Some((top, bottom, rest.strip_prefix('}')?));
    }
    let mut signs = FRACTION_SIGNS.iter();
    signs.find_map(|&(sign, top, bottom)| Some((top.into(), bottom.into(), text.strip_prefix(sign)?)))
}

/// The numerator and denominator of `3/4`, and the rest. A date such as `8/24/2026` or `08/24` is none.
fn slashed_fraction(text: &str) -> Option<(String, String, &str)> {
    let (top, rest) = digits_after("", text)?;
    let (bottom, rest) = SLASHES.iter().find_map(|slash| digits_after(slash, rest))?;
    let goes_on = SLASHES.iter().chain(&[".", ","]).any(|mark| digits_after(mark, rest).is_some());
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
            "_" => !before.ends_with(|letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter)),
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

/// The power of ten in `e-3`, `× 10^3` or `× 10³`, and the rest.
fn exponent<'a>(before: &str, text: &'a str) -> Option<(i32, &'a str)> {
    let times_ten = || {
        let spaced = text.trim_start_matches(' ');
        let factor = ["×", "x", "*", "\\times"].iter().find_map(|times| spaced.strip_prefix(times))?;
        factor.trim_start_matches(' ').strip_prefix("10")
    };
    let (power, (size, rest)) = match text.strip_prefix(['e', 'E']).or_else(|| times_ten()?.strip_prefix('^'))
    {
        Some(power) => (power, digits_after("", power.trim_start_matches(['{', '+', '-']))?),
        None => times_ten().map(|power| (power, raised_digits(power.trim_start_matches('⁻'))))?,
    };
    let is_negative = power.trim_start_matches('{').starts_with(['-', '⁻']);
    // Hexadecimal ids hold such runs too.
    let is_word = |letter: char| letter.is_ascii_alphanumeric();
    let size = size.parse::<i32>().ok().filter(|size| *size < 100)?;
    (!before.ends_with(is_word) && !rest.starts_with(is_word))
        .then_some((if is_negative { -size } else { size }, rest))
}

/// The raised digits that `text` starts with, and the rest.
fn raised_digits(text: &str) -> (String, &str) {
    let rest = text.trim_start_matches(|letter| RAISED_DIGITS.contains(letter));
    let plain =
        |raised| RAISED_DIGITS.chars().zip('0'..='9').find(|pair| pair.0 == raised).map(|pair| pair.1);
    (text.chars().map_while(plain).collect(), rest)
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
    // The digits of `a5k` belong to an id.
    let is_in_word = before.ends_with(|letter: char| letter.is_ascii_alphabetic()) && rest.starts_with('k');
    if let Some((power, rest)) =
        multipliers::leading(rest, before.ends_with(CURRENCIES)).filter(|_| !is_in_word)
    {
        return (
            tidy(&whole, &decimals, power),
            Form::Composed(vec![digits, multipliers::mark(power)]),
            rest,
        );
    }
    let unit = rest.trim_start_matches(SPACES);
    let is_amount = before.ends_with(CURRENCIES) || unit.starts_with(CURRENCIES) || unit.starts_with('%');
    // Those who count in these write a point between thousands.
    let may_group_by_point =
        ["€", "R$", "Rp"].iter().any(|sign| before.trim_end_matches(SPACES).ends_with(sign))
            || ["€", "EUR", "Euro", "euro", "₫"].iter().any(|sign| unit.starts_with(sign));
    let is_padded = |part: &String| part.len() > 1 && part.starts_with('0');
    let form = match mark {
        "" if has_comma && !is_amount && !is_padded(&decimals) => {
            Form::Separable(vec![tidy(&whole, "", 0), decimals])
        }
        "" if !has_comma
            && may_group_by_point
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
