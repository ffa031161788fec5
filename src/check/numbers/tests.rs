//! Figures as people write them.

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
        ("3 / 4; 3／4; 8 / 24 / 2026; 1_000; img_1_200", "0.75 0.75 8 24 2026 1000 1 200"),
        ("3 万; 3千; 2 Million; 1.5 lakh; 2,5 Mio.", "30000 3000 2000000 150000 2500000"),
        ("5k; $1.5M; 5km; 5M; a5k; 5kΩ", "5000 1500000 5 5 5 5"),
        ("-$ 5; ‑5; A‑17; - 5; 6 × 10³; 2 x 10⁻²; 2 x 10", "-5 -5 17 5 6000 0.02 2 10"),
        ("pen,3,50\n7,12.50", "3 50 7 12.5"),
    ] {
        let figures = find(text).filter(|figure| !figure.is_bullet).map(|figure| figure.digits);
        assert_eq!(figures.collect::<Vec<_>>().join(" "), expected, "{text}");
    }
}

#[test]
fn any_text_is_read_to_its_end() {
    let pieces = [
        "0", "1", "25", "000", "３", ",", ".", " ", "-", "/", "e", "½", "万", "元", "$", "\\frac{", "}{", "}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..10).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(find(&text).all(|figure| !figure.written.is_empty() && !figure.value().is_nan()), "{text}");
    }
}

#[test]
fn the_last_figure_is_no_fragment() {
    for (text, number, expected) in [
        ("It is 12 m^2.", 12.0, Ok(true)),
        (r"12 \text{ cm}^{2}", 12.0, Ok(true)),
        ("12 m2", 2.0, Ok(false)),
        ("9 minus 5", 5.0, Ok(true)),
        ("It is minus 5", 5.0, Err(())),
        ("Negative $5", -5.0, Err(())),
        ("70.000 Euro", 70.0, Err(())),
        (r"\frac{1.5}{4}", 4.0, Err(())),
        ("4分之3", 3.0, Err(())),
        ("3.5/4", 0.875, Err(())),
        (r"\frac{-3}{4}", -0.75, Err(())),
        ("1万2千", 12000.0, Err(())),
        ("10²", 10.0, Err(())),
        ("10²", 100.0, Err(())),
        ("-USD 5", -5.0, Ok(true)),
        (r"\frac34", 0.75, Ok(true)),
        ("8/24/2026", 7.0, Ok(false)),
    ] {
        assert_eq!(last(text).unwrap().fits(|value| value == number).map_err(drop), expected, "{text}");
    }
}
