//! Datasets in Excel workbooks.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::datasets::with_rows;

/// The number formats that a cell's `s` counts, from 1.
const FORMATS: [&str; 5] = ["0.0%_)", "0&quot;%&quot;", "000", "dd/mm/yyyy", "h:mm"];

/// Its name, its rows and its merged areas. A cell is text, or the XML that follows its place.
type Sheet<'a> = (&'a str, &'a [&'a [&'a str]], &'a [&'a str]);

fn workbook(sheets: &[Sheet<'_>]) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let (mut names, mut relations) = (String::new(), String::new());
    for (id, (name, rows, merged)) in (1..).zip(sheets) {
        names += &format!("<sheet name='{name}' sheetId='{id}' r:id='r{id}'/>");
        relations +=
            &format!("<Relationship Id='r{id}' Type='{RELATION}/worksheet' Target='worksheets/{id}.xml'/>");
        let mut xml = String::from("<worksheet><sheetData>");
        for (row, cells) in (1..).zip(*rows) {
            xml += &format!("<row r='{row}'>");
            for (column, cell) in ('A'..).zip(*cells).filter(|(_, cell)| !cell.is_empty()) {
                xml += &match cell.contains('>') {
                    true => format!("<c r='{column}{row}' {cell}</c>"),
                    false => format!("<c r='{column}{row}' t='inlineStr'><is><t>{cell}</t></is></c>"),
                };
            }
            xml += "</row>";
        }
        xml += "</sheetData><mergeCells>";
        xml.extend(merged.iter().map(|area| format!("<mergeCell ref='{area}'/>")));
        add(&format!("xl/worksheets/{id}.xml"), xml + "</mergeCells></worksheet>");
    }
    let (mut formats, mut styles) = (String::new(), String::from("<xf numFmtId='0'/>"));
    for (id, code) in (164..).zip(FORMATS) {
        formats += &format!("<numFmt numFmtId='{id}' formatCode='{code}'/>");
        styles += &format!("<xf numFmtId='{id}'/>");
    }
    add(
        "xl/styles.xml",
        format!("<styleSheet><numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>"),
    );
    add("xl/workbook.xml", format!("<workbook xmlns:r='{RELATION}'><sheets>{names}</sheets></workbook>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>"));
    let root = format!("<Relationship Id='r1' Type='{RELATION}/officeDocument' Target='xl/workbook.xml'/>");
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    archive.finish().unwrap().into_inner()
}

/// The inputs of its cases, or the error.
fn read(book: &[u8], keys: &str) -> String {
    let entry = format!("    input: '{{{{ q }}}}={{{{ a }}}}'\n    expect: [json]\n    {keys}");
    with_rows("a.xlsx", book, &entry).map_or_else(
        |error| error,
        |suite| suite.cases.iter().map(|case| case.task.turns.concat()).collect::<Vec<_>>().join(" "),
    )
}

fn with_cell(cell: &str) -> String {
    read(&workbook(&[("One", &[&["Refunds, May"], &["Q", "A"], &["x", cell]], &[])]), "")
}

#[test]
fn a_cell_reads_as_what_it_holds() {
    for (cell, expected) in [
        ("在哪", "在哪"),
        ("><v>0.30000000000000004</v>", "0.3"),
        ("s='1'><v>0.125</v>", "12.5%"),
        ("s='2'><v>50</v>", "50"),
        ("s='3'><v>7</v>", "007"),
        ("s='4'><v>46000</v>", "2025-12-09"),
        ("s='5'><v>0.75</v>", "18:00:00"),
        ("><f>1+1</f><v>2</v>", "2"),
    ] {
        assert_eq!(with_cell(cell), format!("x={expected}"));
    }
}

#[test]
fn a_cell_that_does_not_hold_what_it_seems_to_is_refused() {
    for (cell, cause) in [
        ("t='e'><v>#N/A</v>", "holds an error"),
        ("><f>1+1</f><v>0</v>", "holds a formula with no result"),
        ("><v>1234567890123456789</v>", "has more digits"),
    ] {
        let error = with_cell(cell);
        assert!(error.contains(&format!("a.xlsx: row 3: the column `a` {cause}")), "{error}");
    }
}

#[test]
fn merged_cells_fill_their_rows_and_a_tall_header_makes_no_case() {
    let rows: &[&[&str]] = &[&["q", "a", "notes"], &["", "", "by", "on"], &["x", "1"], &["", "2"]];
    assert_eq!(read(&workbook(&[("One", rows, &["A1:A2", "B1:B2", "C1:D1", "A3:A4"])]), ""), "x=1 x=2");
}

#[test]
fn sheets_and_columns_are_named_and_never_guessed() {
    let book = workbook(&[
        ("退款", &[&["Q", "A"], &["x", "1"]], &[]),
        ("Bare", &[&["y", "2"]], &[]),
        ("Shifted", &[&["", "z", "3"]], &[]),
    ]);
    for (keys, expected) in [
        ("sheet: 退款", "x=1"),
        ("sheet: 退款\n    columns: [q, a]", "x=1"),
        ("sheet: bare\n    columns: [q, a]", "y=2"),
    ] {
        assert_eq!(read(&book, keys), expected);
    }
    for (keys, cause) in [
        ("", "choose one with `sheet`: 退款, Bare, Shifted"),
        ("sheet: Shiftd", "did you mean `Shifted`"),
        ("sheet: Shifted\n    columns: [q, a]", "row 1 has a cell past the 2 of `columns`"),
    ] {
        assert!(read(&book, keys).contains(cause), "{}", read(&book, keys));
    }
    assert!(read(b"q,a\n", "").contains("cannot be read as an .xlsx workbook"));
}
