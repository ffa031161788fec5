use std::sync::Arc;

use super::*;

const ENTRY: &str =
    "    name: '{{ id }}'\n    input: '{{ question }}'\n    expect: [{ contains: '{{ answer }}' }, json]";

pub fn with_rows(file: &str, rows: impl AsRef<[u8]>, entry: &str) -> Result<Suite, String> {
    let project = Project::new();
    project.write(&format!("suites/{file}"), rows);
    load(&project, &format!("cases:\n  - dataset: {file}\n{entry}"))
}

#[test]
fn every_way_of_saving_rows_gives_the_same_cases() {
    let csv = "id,question,answer\n007,\"在哪, {{ answer }}?\",途中\n1.10,Why,x\n";
    let utf16: Vec<u8> = format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let first = r#"{"id": "007", "question": "在哪, {{ answer }}?", "answer": "途中"}"#;
    let second = r#"{"id": 1.10, "question": "Why", "answer": "x"}"#;
    let files: [(&str, Vec<u8>); 9] = [
        ("a.csv", csv.into()),
        ("a.csv", utf16),
        ("a.CSV", format!("\u{feff}{}", csv.replace('\n', "\r\n\r\n")).into()),
        (
            "a.csv",
            "sep=;\nOrders, May\n;;\n ID ;Question;ANSWER;\n007;在哪, {{ answer }}?;途中;\n;;\n1.10;Why;x"
                .into(),
        ),
        (
            "a.tsv",
            "id\tquestion\tanswer\n007\t在哪, {{ answer }}?\t途中\nid\tquestion\tanswer\n1.10\tWhy\tx\n"
                .into(),
        ),
        ("a.json", format!("[{first},\n{second}]").into()),
        ("a.json", format!(r#"{{"version": 1, "data": [{first}, {second}]}}"#).into()),
        ("a.json", format!("{first}\n{second}").into()),
        ("a.jsonl", format!("{first}\r\n\r\n{second}\r\n").into()),
    ];
    for (file, rows) in files {
        let suite = with_rows(file, rows, ENTRY).unwrap();
        assert_eq!(contents(&suite), ["007: 在哪, {{ answer }}?", "1.10: Why"]);
        let [first, second] = [&suite.cases[0].checks, &suite.cases[1].checks];
        assert!(first[0].digest != second[0].digest && Arc::ptr_eq(&first[1], &second[1]));
    }
}

#[test]
fn quotes_and_bars_never_join_or_split_rows() {
    let inputs = |file, rows| {
        let suite = with_rows(file, rows, "    input: '{{ a }}'\n    expect: [json]")?;
        Ok::<_, String>(suite.cases.iter().map(|case| case.task.turns.concat()).collect::<Vec<_>>())
    };
    for (file, rows, expected) in [
        ("a.csv", "q,A\nIs |A| 2?,|A| is\n", &["|A| is"][..]),
        ("a.csv", "a\n|a| or |a|?\n", &["|a| or |a|?"]),
        ("a.csv", "id,a\n1,12\" wide\n2,\"12\"\" tall\" \n", &["12\" wide", "12\" tall"]),
        ("a.csv", "id,a\n1,\"Hello\nWell, bye\"\n", &["Hello\nWell, bye"]),
        ("a.csv", "id,a\n\"1\",\"Sum\n2,3\"\n", &["Sum\n2,3"]),
        ("a.tsv", "a\tsize\n\"Big\t12\"\n", &["\"Big"]),
        ("a.tsv", "id\ta\n1\t\"Dune\" is out\n2\tb\n", &["\"Dune\" is out", "b"]),
    ] {
        assert_eq!(inputs(file, rows).unwrap(), expected, "{rows}");
    }
    for (file, rows, cause) in [
        ("a.tsv", "a\tid\n\"Big\t1\nIs the 12\" in?\t2\n", "line 2: a cell starts with a quote"),
        ("a.csv", "id,a\n1,b\n\n2,\"Dune\" is out\n", "line 4: a cell starts with a quote"),
        ("a.csv", "id,a\n1,\"Big\n2,b\n3,Size 12\"\n", "line 2: a quote opens, and the lines"),
        ("a.csv", "id,a\n1,b\n\"", "line 3: a quote opens and never closes"),
    ] {
        let error = inputs(file, rows).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_expected_number_is_one_figure_with_one_meaning() {
    let entry = "    input: Sum?\n    expect: [{ number: '{{ n }}' }]";
    for (cell, cause) in [
        ("1.234 €", "could mean 1.234 or 1234"),
        ("3 or 4", "expected a number"),
        ("10:30", "expected a number"),
    ] {
        let error = with_rows("a.csv", format!("n\n{cell}\n"), entry).map(|_| ()).unwrap_err();
        assert!(error.contains(cause) && error.contains("line 2"), "{error}");
    }
}

#[test]
fn a_lone_placeholder_may_be_a_number_a_list_or_nothing() {
    let rows = r#"{"chat": {"said": ["a", "b"]}, "n": 3, "past": [{"role": "user", "content": {"file": "x"}}]}
{"chat": {"said": ["a"]}, "n": null, "why": "flaky"}"#;
    let entry = "    turns: '{{ chat.said }}'\n    trials: '{{ n }}'\n    history: '{{ past }}'\n    skip: '{{ why }}'\n    expect: [json]";
    let suite = with_rows("a.jsonl", rows, entry).unwrap();
    assert_eq!(contents(&suite), ["a: a / b", "a (2): a"]);
    let settings: Vec<_> = suite.cases.iter().map(|case| (case.trials, case.skip.as_deref())).collect();
    assert_eq!(settings, [(3, None), (1, Some("flaky"))]);
    assert_eq!(suite.cases[0].task.history[0].text(), r#"{"file": "x"}"#);
}

#[test]
fn a_bad_dataset_is_named_with_its_row() {
    let row = r#"{"q": "hi", "run": "true", "checks": [{"command": ["true"]}]}"#;
    let attempts: [(&str, &[u8], &str); 13] = [
        ("a.csv", b"id,question,reply\n1,a,b\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,a,b\n\n2,c,\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,,b\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,a,b\n1,c,d\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,Well, why,b\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,a,\"b\n2,c,d\n", ENTRY),
        ("a.csv", b"id,question,answer,answer\n1,a,b,c\n", ENTRY),
        ("a.csv", b"id,question,answer\n", ENTRY),
        ("a.csv", b"id,question,answer\n1,\xd4\xda\xc4\xc4,b\n", ENTRY),
        (
            "a.jsonl",
            b"{\"id\": 1, \"question\": \"a\", \"answer\": \"b\"}\n{\"id\": 2, \"question\": \"a\"}",
            ENTRY,
        ),
        ("a.jsonl", b"{\"id\": 1}\n{id: 2}", ENTRY),
        ("a.jsonl", row.as_bytes(), "    input: '{{ q }}'\n    expect: [{ command: ['{{ run }}'] }]"),
        ("a.jsonl", row.as_bytes(), "    input: '{{ q }}'\n    expect: '{{ checks }}'"),
    ];
    let errors =
        attempts.map(|(file, rows, entry)| with_rows(file, rows, entry).map(|_| ()).expect_err(entry));
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_long_file_of_json_lines_keeps_its_rows_and_line_numbers() {
    // Each row spans three lines, so some lie across the pieces that the file is read in.
    let question = "问".repeat(100_000);
    let row =
        |id: usize| format!("{{\"id\": {id},\r\n\"question\": \"{question}\",\r\n\"answer\": \"x\"}}\r\n");
    let rows: String = (0..30).map(row).collect();
    let cases = with_rows("a.jsonl", &rows, ENTRY).unwrap().cases;
    assert!(cases.len() == 30 && cases.iter().all(|case| case.task.turns == [question.as_str()]));
    for (last, problem) in [("{\"id\": 30}", "line 91"), ("\n{oops", "line 92")] {
        let error = with_rows("a.jsonl", format!("{rows}{last}"), ENTRY).err().unwrap();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn yaml_gzip_encodings_and_tables_with_no_header_are_read() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzip, "id,question,answer\n007,在哪,x\n".as_bytes()).unwrap();
    let gbk = b"id,question,answer\n007,\xd4\xda\xc4\xc4,x\n".to_vec();
    for (file, rows, keys) in [
        ("a.csv.gz", gzip.finish().unwrap(), ""),
        ("_a.yaml", "- { id: 007, question: 在哪, answer: x }".into(), ""),
        ("a.csv", gbk, "encoding: gbk"),
        ("a.csv", "ID,Question,Answer\n007,在哪,x".into(), "columns: [id, question, answer]"),
        ("a.csv", "id,question,answer\n007,B=在哪,x".into(), "extract: { question: 'A=(.+)|B=(.+)' }"),
        ("a.csv", "007;在哪;x".into(), "columns: [id, question, answer]"),
        ("a.csv", "id,question,answer\n007,So #### 在哪,x".into(), "extract: { question: '####(.+)' }"),
    ] {
        assert_eq!(contents(&with_rows(file, rows, &format!("{ENTRY}\n    {keys}")).unwrap()), ["007: 在哪"]);
    }
}

#[test]
fn columns_must_fit_the_rows() {
    let entry = "    input: '{{ a }} {{ b }}'\n    expect: [json]\n    columns: [a, b]";
    let error = with_rows("a.csv", "one\ntwo\n", entry).err().unwrap();
    assert!(error.contains("`columns` names 2, and its rows have 1"), "{error}");
}

#[test]
fn a_long_table_keeps_its_rows_and_line_numbers() {
    let question = format!("{0}\n{0}", "问".repeat(50_000));
    let rows: String = (0..30).map(|id| format!("{id},\"{question}\",x\n")).collect();
    let table = |last: &str| with_rows("a.csv", format!("id,question,answer\n{rows}{last}"), ENTRY);
    let cases = table("").unwrap().cases;
    assert!(cases.len() == 30 && cases.iter().all(|case| case.task.turns == [question.as_str()]));
    assert!(table("30,,x").err().unwrap().contains("line 62"));
}
